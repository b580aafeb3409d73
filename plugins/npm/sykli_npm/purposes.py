"""Tells from a script's name and text what it is for."""

import re
from collections.abc import Sequence

from .manifests import Package

#: The rest of one simple command.
_REST = r"[^&|;\n]*"
_END = r"(?![\w=:-])"
_MANAGER = r"\b(?:p?npm|yarn|bun)"
FIXES, INSTALLS, PUBLISHES = "fixes files", "installs packages", "publishes"
ASKS_REGISTRY = "asks the registry"
_WATCHES = "keeps running"
#: Why a script is no check; the names that say so; and the commands that do.
_NO_CHECKS = (
    (
        PUBLISHES,
        r"(?:^|:)(?:publish|release|deploy|upload|version)(?:$|:(?!check|dry))",
        rf"(?:{_MANAGER}|lerna|changeset|jsr|vsce|pkg-pr-new)(?: -\S+)* (?:publish|version){_END}"
        rf"(?!{_REST}--dry-run)|\b(?:semantic-release|release-it|bumpp|gh-pages|git push){_END}"
        rf"|\w deploy{_END}(?!{_REST}--dry-run)|(?:^|[&|;] *)(?:codecov|coveralls){_END}",
    ),
    (
        INSTALLS,
        r"^(?:pre|post)?install$",
        rf"(?:{_MANAGER}|playwright|cypress) (?:ci|install|i|add|dlx){_END}|\bpnpx "
        r"|\bnpx (?:-y|--yes) ",
    ),
    (
        _WATCHES,
        r"(?:^|[:_-])watch(?:$|[:_-])|^(?:dev|start|serve|preview|storybook)(?:$|:(?!build|test))",
        rf" --watch(?:All)?(?:=true)?{_END}(?! false)"
        rf"|\b(?:nodemon|(?:vitest|turbo|tsx) watch){_END}"
        rf"|\b(?:tsc|rollup|webpack|mocha|vitest|ava|babel)\b{_REST} -w{_END}"
        rf"|\b(?:next|nuxt|nuxi|astro|vite|wrangler|storybook) (?:dev|start|preview){_END}"
        rf"|\bcypress open\b|\bplaywright test{_REST} --ui{_END}",
    ),
    (
        FIXES,
        r"(?:^|[:_-])(?:fix|write|update)(?:$|[:_-])",
        rf" --(?:fix|write|apply|apply-unsafe|update-?[sS]napshots?){_END}"
        rf"|\bprettier\b{_REST} -w{_END}"
        rf"|\b(?:jest|vitest|ava|playwright)\b{_REST} (?:-u|--update){_END}"
        rf"|\b(?:dprint fmt|deno fmt|oxfmt)\b(?!{_REST} --(?:check|list-different))",
    ),
    (ASKS_REGISTRY, r"(?!)", rf"{_MANAGER}(?:@{_REST})? (?:npm )?audit{_END}|\baud{_END}"),
    ("measures speed", r"(?:^|[:_-])(?:bench(?:marks?)?|perf)(?:$|[:_-])", r"(?!)"),
    (
        "reports on what another script gathers",
        r"(?!)",
        r"\A(?:(?:npx |\w+ exec )?(?:c8|nyc) (?:report|check-coverage)[^&|;\n]*\n?)+\Z",
    ),
    ("cleans", r"^(?:clean|reset|nuke)(?:$|[:_-])|:clean$", r"(?!)"),
)
_CHECK = re.compile(
    r"test|lint|type|tsc|tsd\b|check|format|fmt|prettier|biome|style|spec|e2e|unit|cov|jest|mocha"
    r"|playwright|cypress|size|knip|attw|verify|validate|deps|spell|^ci$"
    r"|^(?:ava|uvu|tape?|jasmine|xo|standard|flow|sherif|syncpack|ultracite|madge)$"
)
_BUNDLER = re.compile(r"tsup|tsdown|rollup|rolldown|webpack|esbuild|vite|bunchee|babel|swc|gulp")
_TEST_RUNNER = re.compile(
    r"\b(?:vitest|jest|_?mocha|ava|uvu|tape?|jasmine|karma|borp)(?![\w.-])| --test\b"
    r"|\b(?:p?npm|yarn|bun|turbo|lerna|nx)\b[^&|;\n]* test(?![\w:/.-])"
)
_GENERATOR = re.compile(r"(?:^|[:_-])(?:gen|generate|codegen|typegen|prepare|sync)(?:$|[:_-])")


def why_no_check(package: Package, script: str, arguments: Sequence[str] = ()) -> str | None:
    text = f"{package.text_of(script)}\n{package.scripts[script]} {' '.join(arguments)}"
    return why_unsafe(text, script)


def why_unsafe(text: str, script: str = "") -> str | None:
    for reason, names, commands in _NO_CHECKS:
        if re.search(names, script):
            return reason
        # A build may format what it has made, and a later option may turn watching off.
        is_excused = (reason == FIXES and is_build(script)) or (
            reason == _WATCHES and re.search(r"--(?:watch(?:All)?[= ]false|no-watch)", text)
        )
        if not is_excused and re.search(commands, text, re.MULTILINE):
            return reason
    return None


def is_build(script: str) -> bool:
    return is_generator(script) or bool(
        re.search(r"(?:^|:)(?:build|compile|bundle)(?:$|[:_-])", script)
    )


def is_known_tool(name: str) -> bool:
    """Whether a program or a file's path says that it checks or builds."""
    words = re.split(r"[/_.-]", name)
    return bool(_BUNDLER.fullmatch(name)) or any(is_check(w) or is_build(w) for w in words)


def runs_tests(name: str, text: str) -> bool:
    is_named = re.search(r"(?:^|[:_-])(?:tests?|specs?|unit)(?:$|[:_-])", name)
    is_other = re.search(r"type|lint|format|size|build", name)
    return bool(_TEST_RUNNER.search(text) or (is_named and not is_other))


def is_generator(script: str) -> bool:
    return bool(_GENERATOR.search(script))


def is_check(script: str) -> bool:
    """Whether other scripts can be taken not to need what it writes."""
    return bool(_CHECK.search(script)) and not is_build(script)


def reads_only_sources(script: str) -> bool:
    return bool(re.search(r"format|fmt|prettier|spell", script))

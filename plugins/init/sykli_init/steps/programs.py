"""What the words of one command say of it: whether it is set-up, a check, or unsafe to run."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

INSTALLS, FIXES, PUBLISHES = "installs or downloads", "rewrites files", "publishes or deploys"
COMMITS = "commits what its job has changed"
NEEDS_SECRET, _NEEDS_TOOLCHAIN = "needs a secret", "needs another toolchain"


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


SHELL_WORDS = _set(
    ": . [ alias break builtin cd command continue declare echo eval exec exit export false "
    "getopts hash kill let local mapfile popd printf pushd pwd read readarray readonly return "
    "set shift shopt source test trap true type ulimit umask unset wait"
)
_UTILITIES = _set(
    "awk basename cat chmod chown cp cut date df dirname du env file find free git head hostname "
    "id jq ln locale ls lscpu mkdir mktemp mv nproc printenv readlink realpath rm sed seq "
    "sleep sort tail tar tee touch tr tree uname uniq unzip wc which whoami zip ccache sccache"
)
_SHELLS = _set("sh bash")
_ASSERTIONS = _set("test [ grep diff cmp")
_INSTALLERS = _set(
    "apt apt-get apk dnf yum pacman brew choco sudo curl wget rustup corepack nvm pyenv asdf conda "
    "mamba micromamba virtualenv venv ensurepip pip pip3 pip-sync gem cpanm apt-key "
    "add-apt-repository apt-add-repository dpkg snap update-alternatives locale-gen sysctl"
)
#: These fetch a tool, or make an environment, and then run what may be a check.
_FETCHERS = _set("uvx pipx pnpx nox hatch tox pre-commit pre_commit prek cibuildwheel")
#: These install the build backend in an environment of their own.
_BUILDS_DISTRIBUTION = re.compile(r"(uv|\S*python[\d.]* -m) build( |$)")
_PUBLISHERS = _set(
    "gh aws az gcloud gsutil kubectl ssh scp codecov coveralls goveralls semantic-release "
    "goreleaser netlify vercel wrangler flyctl heroku pkg-pr-new chromatic release-it gh-pages np"
)
_MANAGERS = _set("npm pnpm yarn bun uv poetry pdm pipenv bundle composer go cargo deno mix dotnet")
_INSTALLING = _set("install i ci add sync get fetch venv restore binstall deps.get prune rebuild")
_UPDATING = _set("update upgrade up remove dedupe generate-lockfile lock fix")
#: Every word that they are given names a job.
_RUNNERS = _set("make gmake just gradle gradlew mvn mvnw rake ninja task turbo")
#: Formatters that write unless they are told only to check.
_FORMATTERS = re.compile(
    r"(black|isort|rustfmt|stylua|pyupgrade|ruff format|(dotnet|mix|dart) format"
    r"|(cargo|go|deno|zig|terraform|tofu|taplo|dprint|buf) fmt|go generate|go mod (tidy|vendor))\b"
)
_ONLY_CHECKING = re.compile(r"--?(check|diff|version|verify-no-changes|dry-run|output=none)|-c$")
_WRITING = re.compile(
    r"--(fix(-only|=true)?|write|apply|in-place|bless|update-?[sS]napshots?|snapshot-update"
    r"|auto-?correct(-all)?)|spotlessApply|spotless:apply|ktlintFormat"
)
_SHORT_WRITING = {
    **dict.fromkeys(
        ("gofmt", "gofumpt", "goimports", "prettier", "shfmt", "codespell"), "-[lsd]*w"
    ),
    **dict.fromkeys(("sed", "clang-format", "autopep8", "autoflake", "yapf"), r"-E?i(\..*)?"),
    **dict.fromkeys(("jest", "vitest"), "-u|--update"),
    "perl": r"-[0-9a-z]*i\S*",
    "rubocop": "-[aAx]",
    "typos": "-w|--write-changes",
}
_CMAKE_MODES = _set("--build --install -E -P --workflow")
_GIT_WRITING = _set(
    "add am apply checkout clean commit merge rebase reset restore stash switch tag"
)
_LAUNCHER = re.compile(
    r"(env|time|nice|nohup|exec|command|xargs|xvfb-run|timeout|cross-env|npx|bunx|c8|nyc) "
    r"|(uv|poetry|pdm|pipenv|coverage) run |(bundle|pnpm|yarn|npm) exec |python[\d.]* (-\S+ )*?-m "
)
_TAKES_VALUE = _set(
    "-C -f -n -p -P -I -u -w -F -W -X --with --group --extra --python --package --project "
    "--only-group --directory --filter --prefix --workspace --dir --cwd --source "
    "--rcfile --manifest-path --ignore --deselect"
)
#: Commands whose verdict rests on more than the code, by the words in them.
_UNREPEATABLE = {
    "measures speed": r"bench(es|marks?)?|perf|performance|codspeed",
    "asks a service on the network": r"linkcheck|lychee|govulncheck|audit|safety|outdated",
}
#: What a command is for, by the words in it. The first that fits counts.
_KINDS = {
    "format": r"fmt|format|prettier|black|isort|gofmt|gofumpt|rustfmt|shfmt|stylua|spotless",
    "types": r"types?|typecheck|typing|mypy|pyright|tsc|srb|steep",
    "lint": r"\w*lint\w*|vet|clippy|ruff|flake8|rubocop|standardrb|\w+check|checkstyle|codespell"
    r"|typos|style|tidy|phpstan|detekt",
    "test": r"\w*tests?|specs?|rspec|prove|bats|jest|mocha|phpunit|cover(age)?|cucumber",
    "check": r"checks?|verify|validate|ci",
    "docs": r"docs?|sphinx|mkdocs|doxygen|javadoc",
    "build": r"build|compile|assemble|all|configure|autogen|autoreconf|codegen|generate",
}


def name_of(word: str) -> str:
    return word.rpartition("/")[2]


def _program(words: Sequence[str]) -> str:
    """A project's `script/test` is not the shell's `test`."""
    name = name_of(words[0])
    is_own = "/" in words[0] and not words[0].startswith(("/usr/", "/bin/"))
    return f"{name}.sh" if is_own and name in SHELL_WORDS | _UTILITIES | _ASSERTIONS else name


def unwrapped(words: Sequence[str]) -> Sequence[str]:
    """The command that launchers such as `uv run` and `python -m` start."""
    while found := _LAUNCHER.match(" ".join([name_of(words[0]), *words[1:]])):
        rest = list(words[len(found[0].split()) :])
        if words[0] == "command" and rest[0].startswith("-"):
            break
        while rest and re.match(r"-|\w+=|\d+[smh]?$", rest[0]):
            del rest[: 2 if rest[0] in _TAKES_VALUE else 1]
        if not rest:
            break
        words = rest
    return words


def operands(words: Sequence[str]) -> list[str]:
    """The arguments before `--` that are no options, variables or well-known options' values."""
    own = words[: words.index("--")] if "--" in words else words
    return [
        word
        for before, word in pairwise(own)
        if not re.match(r"[-+]|\w+=|\d+$", word)
        and (before not in _TAKES_VALUE or (words[0], before) == ("pnpm", "-w"))
    ]


def hazard(words: Sequence[str]) -> str:
    """Why this one command must not be in a task, if it must not."""
    # What follows the program's name is its own: the `-p` of `npx tsc -p` names no package.
    launching = words[1 : 2 + len(list(takewhile(lambda word: word[:1] == "-", words[1:])))]
    fetches = words[0] in ("npx", "bunx") and any(
        word in ("-y", "--yes", "-p", "--package") or re.fullmatch(r"@?[\w/-]+@[\w.^~]+", word)
        for word in launching
    )
    if ("--with" in words and words[0] == "uv") or _BUILDS_DISTRIBUTION.match(" ".join(words)):
        return INSTALLS
    words = unwrapped(words)
    program, given = _program(words), operands(words)
    verb, line = "".join(given[:1]), " ".join([program, *given])
    if program in SHELL_WORDS or program in _ASSERTIONS:
        return ""
    jobs = given if program in _RUNNERS else given[: 2 if verb in ("run", "task") else 1]
    if program in _UTILITIES and program != "git":
        jobs = []
    elif "/" in words[0] or program.endswith(".sh"):
        jobs = [program, *jobs]
    parts = {part for job in jobs if not _names_check(job) for part in _parts(name_of(job))}
    if program == "git" and verb == "commit":
        return COMMITS
    if program in _PUBLISHERS or parts & {"publish", "deploy", "upload", "push"}:
        return PUBLISHES
    if program not in _UTILITIES and {"publish", "deploy"} & set(words):
        return PUBLISHES
    if any(re.fullmatch(r"release(\.\w+|:\w+)?", name_of(job)) for job in jobs):
        return PUBLISHES
    if program in ("docker", "podman", "docker-compose", "cross"):
        return "needs a container"
    if fetches or program in _FETCHERS or _installs(program, given, words) or "install" in parts:
        return INSTALLS
    if (
        any(map(_WRITING.fullmatch, words))
        or any(re.fullmatch(_SHORT_WRITING.get(program, "(?!)"), word) for word in words)
        or (program == "git" and verb in _GIT_WRITING)
        or (
            (_FORMATTERS.match(line) or (program in _MANAGERS and verb in _UPDATING))
            and not any(map(_ONLY_CHECKING.match, words))
        )
    ):
        return FIXES
    if any(job in ("serve", "start", "watch", "dev") for job in jobs) or "--watch" in words:
        return "does not end by itself"
    if program == "cargo" and re.search(r" (\+(?!stable)|--target[= ]|-Z)", " ".join(words)):
        return _NEEDS_TOOLCHAIN
    return ""


def can_be_tamed(words: Sequence[str], reason: str) -> bool:
    """Whether its ecosystem knows better: `mvn install` has a harmless form, `mvn verify`."""
    is_maven = name_of(words[0]) in ("mvn", "mvnw")
    return reason == _NEEDS_TOOLCHAIN or (is_maven and reason == INSTALLS)


def is_set_up(words: Sequence[str]) -> bool:
    """Whether it only prepares the machine, or prints something about it."""
    words = unwrapped(words[1:] if words[0] == "sudo" and words[1:] else words)
    program, given = _program(words), operands(words)
    verb = "".join(given[:1])
    # What is fetched and then run, as by `pnpm dlx` or `rustup run`, may be a check.
    if {"run", "dlx"} & set(given[:2]):
        return False
    if program == "git" and {"--exit-code", "--quiet", "--check"} & set(words) and verb == "diff":
        return False
    # These say what the steps around them are for.
    if (program, verb) == ("git", "commit") or installs_build(words):
        return False
    return (
        program in (SHELL_WORDS | _UTILITIES) - _ASSERTIONS
        or program in ("codecov", "coveralls", "goveralls")
        or _installs(program, given, words)
        or (program not in _RUNNERS and verb in ("install", "version", "config", "env", "info"))
        or (program in _MANAGERS and verb in ("ls", "list", "cache", "store", "python", "tree"))
        or (program == "coverage" and verb in ("xml", "html", "lcov", "json", "combine", "erase"))
        or ("/" in words[0] and bool({"install", "setup"} & _parts(program) and not kind(words)))
        or bool({"--version", "--help"} & set(words[1:3]))
        or (program != "ctest" and " ".join(words[1:]) in ("-V", "-vV", "-VV", "-version"))
        or (program in _MANAGERS | {"node", "ruby"} and tuple(words[1:]) == ("-v",))
        or tuple(words[:2]) == ("cmake", "-E")
        or (program in _RUNNERS and bool(given) and {*given} <= {"clean", "distclean"})
    )


def is_assertion(words: Sequence[str]) -> bool:
    return words[0] in _ASSERTIONS


def installs_build(words: Sequence[str]) -> bool:
    """Whether it installs what a build folder holds."""
    is_builder = bool(words) and name_of(words[0]) in ("cmake", "make", "ninja", "meson")
    return is_builder and not {"--install", "install"}.isdisjoint(words)


def configures(words: Sequence[str]) -> bool:
    program = name_of(words[0])
    is_cmake = program == "cmake" and _CMAKE_MODES.isdisjoint(words)
    is_cmake = is_cmake or (program == "ctest" and "--build-and-test" in words)
    return is_cmake or program == "configure" or tuple(words[:2]) == ("meson", "setup")


def kind(words: Sequence[str]) -> str:
    """What the command is for, as a task's name; empty if it is not known to check or build."""
    words = unwrapped(words)
    program, given = _program(words), operands(words)
    if configures(words):
        return "configure"
    if program in SHELL_WORDS | _UTILITIES | _ASSERTIONS or "--install" in words[1:2]:
        return ""
    # Inline code and addresses are no names, whatever words they hold.
    given = [word for word in given if not re.search(r"[\s(;]|:.*/", word) or program in _SHELLS]
    if program == "cmake":
        given = list(words[words.index("--target") + 1 :]) if "--target" in words else []
    jobs = _jobs(program, given)
    for text in ([program, *jobs[:1]] if program == "ruff" else [program], jobs):
        parts = {part for word in text for part in _parts(name_of(word))}
        for name, pattern in _KINDS.items():
            if any(re.fullmatch(pattern, part) for part in parts):
                return "docs" if name == "build" and "sphinx" in parts else name
    if program == "cmake" or (program in ("make", "gmake", "ninja") and not given):
        return "build"
    return "test" if program in ("rake", "just") and not given else ""


def why_unrepeatable(words: Sequence[str]) -> str:
    words = unwrapped(words)
    program = _program(words)
    jobs = [job for job in _jobs(program, operands(words)) if job not in ("run", "task")]
    jobs = ["linkcheck"] if "linkcheck" in words else jobs  # Sphinx takes it among its options.
    for reason, pattern in _UNREPEATABLE.items():
        own, *others = (
            any(re.fullmatch(pattern, part) for part in _parts(name)) for name in (program, *jobs)
        )
        if own or (others and all(others)):
            return reason
    return ""


def _jobs(program: str, given: Sequence[str]) -> Sequence[str]:
    """The operands that name what the program is to do."""
    return given if program in _RUNNERS else given[: 2 if given[:1] in (["run"], ["task"]) else 1]


def _installs(program: str, given: Sequence[str], words: Sequence[str]) -> bool:
    verb = "".join(given[:1])
    return (
        program in _INSTALLERS
        or (program in _MANAGERS and verb in {*_INSTALLING, "pip", "dlx", "tool"} - _own(program))
        or (program in ("yarn", "bundle") and not given)
        or (program == "go" and (given[:2] == ["mod", "download"] or "@" in "".join(given[1:2])))
        or (program == "git" and verb in ("clone", "fetch", "pull", "submodule"))
        or (program == "cmake" and installs_build(words))
    )


def _own(program: str) -> set[str]:
    """Verbs that install for other managers, and not for this one."""
    return {"go": {"tool"}, "yarn": {"ci"}}.get(program, set())


def _parts(name: str) -> set[str]:
    return {part.lower() for part in re.findall(r"[A-Z]?[a-z\d]+", name)}


def _names_check(job: str) -> bool:
    """Whether a word such as `test_upload.py` names a test of something, and not that thing."""
    return bool(re.search(r"^(tests?|check|lint)[-_:/]|[-_.](test|spec)\b", job))

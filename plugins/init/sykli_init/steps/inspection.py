"""Follows a command into the scripts and recipes that it runs, to tell whether it is safe."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from sykli_core import join
from sykli_core.ecosystems import Layout, Step, ancestors

from . import programs
from .justfile import Justfile
from .model import ROOT, Script, mapping, shown, string
from .shell import Call, calls, functions, moved

_SECRET = re.compile(r"\$\{?\w*(TOKEN|SECRET|PASSWORD|API_KEY|CREDENTIALS)")
SEES_EDITS = re.compile(
    r"git (status (--porcelain|-s)|diff(-index|-files)? [\w -]*--(exit-code|quiet))"
)
NEEDS_CLEAN_TREE = "fails on any uncommitted edit"
_COMPILER = re.compile(r"""(?:\bCC|\bCXX|_COMPILER)=["']?([\w/][\w./+-]*)""")
_SHELLS = ("sh", "bash", "dash", "zsh", ".", "source")
#: Cargo looks for any other subcommand as a program, `cargo-NAME`.
_CARGO_OWN = re.compile(
    r"[bcdrt]|bench|build|check|clean|doc|metadata|package|run|rust\w+|test|tree"
)
_PLAIN_LAUNCHERS = ("env", "time", "nice", "exec", "xargs", "xvfb-run", "timeout")
_IN_ENVIRONMENT = re.compile(r"(^|/)\.?v?env/bin/")
_PYTHON_TOOLS = re.compile("pytest|coverage|mypy|pyright|ruff|flake8|pylint|black|isort")
_SCRIPT_LISTS = ("run-s", "run-p", "npm-run-all")


class Inspection:
    """`scripts_of` asks the ecosystem plugins what a command runs, as make does a recipe."""

    def __init__(
        self, layout: Layout, scripts_of: Callable[[Step], Sequence[Step] | None], script: Script
    ):
        self._layout, self._scripts_of, self._env = layout, scripts_of, script.env
        self._followed: set[tuple[str, str]] = set()
        self._functions: set[str] = set()
        #: The package scripts that led to the command in hand.
        self._open: set[tuple[str, str]] = set()
        #: Why it must not run, if it must not.
        self.hazard = ""
        #: The programs that it is sure to call and that are not installed.
        self.missing: list[str] = []
        #: What it starts that is not there to read, unless a build makes it.
        self.unbuilt: list[str] = []
        self.programs: set[str] = set()
        #: Every command that it may run, less launchers.
        self.steps: list[Step] = []
        self._follow(script.text, script.folder, is_top=True)
        settings = " ".join([script.text, *(f"{name}={v}" for name, v in script.env.items())])
        self.missing += (name for name in _COMPILER.findall(settings) if not shutil.which(name))

    def _follow(self, text: str, folder: str, *, is_top: bool = False, maybe: bool = False) -> None:
        if (text, folder) in self._followed or self.hazard:
            return
        self._followed.add((text, folder))
        self._functions |= functions(text)
        for call in calls(text, folder, self._env):
            if call.words[0] in self._functions:
                # What a function is given may be a command, as in `retry npm publish`.
                is_command = call.words[1:] and call.words[1][:1].isalpha()
                call = Call(call.words[1:] if is_command else (":", *call.words), call.folder, True)
            reason = programs.hazard(call.words) or self._inspect(call, maybe, is_top)
            if any(map(_SECRET.search, call.words)):
                reason = reason or programs.NEEDS_SECRET
            if reason and not self.hazard:
                self.hazard = reason if is_top else f"{reason}, in {shown(' '.join(call.words))}"

    def _inspect(self, call: Call, maybe: bool, is_top: bool) -> str:
        words, maybe = programs.unwrapped(call.words), maybe or call.is_conditional
        program, folder = programs.name_of(words[0]), call.folder
        self.programs |= {program, programs.name_of(call.words[0])}
        self.steps.append(Step(shlex.join([program, *words[1:]]), "", folder))
        if re.search(r"[$`]", program):
            return "" if re.fullmatch(r"\$\{?[@*\d]\}?", program) else "runs an unknown program"
        if not maybe:
            # Other launchers find the program in an environment of their own.
            for each in [call.words, words][: 1 + (call.words[0] in _PLAIN_LAUNCHERS)]:
                self._look_for(each, folder, is_top)
            if not is_top and _PYTHON_TOOLS.fullmatch(program) and self._lacks(program, call):
                self.missing += [program] * (program not in self.missing)
        if call.words[0] in ("npx", "bunx") and not self._is_dependency(words[0], folder):
            return programs.INSTALLS
        if is_top and self._demands_clean_tree(words, folder):
            return NEEDS_CLEAN_TREE
        if program in _SHELLS and len(words) > 1:
            flag = next((i for i, w in enumerate(words) if re.fullmatch(r"-[a-z]*c", w)), 0)
            files = [] if flag else [w for w in words[1:] if w[:1] != "-" and w != "pipefail"][:1]
            inner = [Step(text, "", folder) for text in words[flag + 1 : flag + 2] if flag]
            inner += [Step(self._text_of(path, folder), "", folder) for path in files]
        elif "/" in words[0] and not program.endswith(("gradlew", "mvnw", "configure")):
            text = self._text_of(words[0], folder)
            is_shell = re.match(r"#!.*\b(ba|da|z)?sh\b|(?!#!)", text) and "\0" not in text
            # As `uv run` and `bun` start them.
            is_shell = is_shell and not re.search(r"\.(py|[cm]?[jt]s)$", program)
            inner = [Step(text, "", folder)] if is_shell else []
        elif program == "just":
            if (recipes := Justfile(self._layout, folder).scripts(words[1:])) is None:
                return "runs a recipe that cannot be read"
            inner = recipes
        elif program in ("npm", "pnpm", "yarn", "bun", "deno", "turbo", "nr", *_SCRIPT_LISTS):
            for step in self._package_scripts(words, folder):
                # Their programs come with the packages, which may be installed later.
                self._follow(step.command, step.folder, maybe=True)
            return ""
        elif (found := self._scripts_of(Step(shlex.join(words), "", folder))) is not None:
            inner = list(found)
        elif program not in ("make", "gmake"):
            return ""
        elif self._layout.holds(join(folder, "Makefile")) and "-C" not in words:
            return "runs a recipe that cannot be read"
        else:
            self.unbuilt += ["a Makefile"] * is_top
            return ""
        for step in inner:
            self._follow(step.command, step.folder, maybe=maybe)
        return ""

    def _lacks(self, tool: str, call: Call) -> bool:
        """Whether `python -m` or `uv run` will not find a tool, going by its program."""
        if shutil.which(tool):
            return False
        if call.words[0] in ("uv", "poetry", "pdm"):
            venv = join(call.folder, ".venv")
            return self._layout.exists(venv) and not self._layout.exists(f"{venv}/bin/{tool}")
        return call.words[0].startswith("python")

    def _demands_clean_tree(self, words: Sequence[str], folder: str) -> bool:
        is_script = len(words) == 2 and re.fullmatch(r"node|python[\d.]*", words[0])
        if is_script and programs.kind(words) not in ("build", "test"):
            return bool(SEES_EDITS.search(self._text_of(words[1], folder)))
        return " ".join(words) in ("git diff --exit-code", "git diff --quiet")

    def _is_dependency(self, program: str, folder: str) -> bool:
        """Whether npx will find a program among the project's packages, and not download it."""
        name = re.escape({"tsc": "typescript"}.get(program, program))
        return any(
            self._layout.exists(join(place, f"node_modules/.bin/{program}"))
            or re.search(
                rf'"(@?[\w-]+/)?@?{name}([/-][\w-]+)?"\s*:',
                self._layout.text(join(place, "package.json")),
            )
            for place in (folder, *ancestors(folder))
        )

    def _text_of(self, path: str, folder: str) -> str:
        """A script of the project's. One beside its caller is often named through a variable."""
        if re.search(r"[$`]", path):
            tail = re.split(r"[)}`]|\$\w+", path)[-1]
            found = (each for each in self._layout.files if f"/{each}".endswith(tail) and tail)
            return "\n".join(map(self._layout.text, found))
        place = moved(folder, path)
        return self._layout.text(place) if self._layout.holds(place) else ""

    def _look_for(self, words: Sequence[str], folder: str, is_top: bool) -> None:
        program, verb = words[0], "".join(programs.operands(words)[:1])
        if program.endswith("gradlew") and (release := self._absent_gradle(program, folder)):
            program = release
        elif program.endswith(("gradlew", "mvnw")) and not os.environ.get("JAVA_HOME"):
            program = "java"
        elif program == "cargo" and shutil.which(program) and verb:
            settings = (self._layout.text(f".cargo/config{end}") for end in ("", ".toml"))
            is_alias = any(re.search(rf"(?m)^{re.escape(verb)}\s*=", text) for text in settings)
            program = program if _CARGO_OWN.fullmatch(verb) or is_alias else f"cargo-{verb}"
        if "/" in program and (program.startswith(ROOT) or program[0] != "/"):
            if self._layout.exists(moved(folder, program)):
                return
            if _IN_ENVIRONMENT.search(program):
                self.missing += [program] * (program not in self.missing)
            elif is_top:
                self.unbuilt.append(program)
        elif program not in programs.SHELL_WORDS and not shutil.which(program):
            self.missing += [program] * (program not in self.missing)

    def _absent_gradle(self, wrapper: str, folder: str) -> str:
        """The release that a wrapper would have to download first."""
        path = join(moved(folder, wrapper), "../gradle/wrapper/gradle-wrapper.properties")
        found = re.search(r"(?m)^distributionUrl\s*=.*/(\S+)\.zip", self._layout.text(path))
        home = os.environ.get("GRADLE_USER_HOME") or os.path.expanduser("~/.gradle")
        return found[1] if found and not os.path.isdir(f"{home}/wrapper/dists/{found[1]}") else ""

    def _package_scripts(self, words: Sequence[str], folder: str) -> Iterator[Step]:
        """The scripts that a command may mean, with their `pre` and `post` scripts."""
        names = ["test" if word == "t" else word for word in programs.operands(words)]
        wanted = [re.escape(name).replace(r"\*", ".*") for name in names]
        pattern = re.compile(f"(pre|post)?({'|'.join(wanted)})")
        manifest = "deno.json" if words[0] == "deno" else "package.json"
        is_wide = words[0] == "turbo" or any(
            re.match(r"-[rwFC]$|--(recursive|filter|workspace|prefix|dir|cwd|ws)|workspace", word)
            for word in words
        )
        places = self._layout.projects(manifest)
        nearest = [each for each in (folder, *ancestors(folder)) if each in places][:1]
        found = False
        for place in places if is_wide else nearest:
            with suppress(ValueError, RecursionError):
                document = mapping(json.loads(self._layout.text(join(place, manifest))))
                for name, text in mapping(document.get("scripts", document.get("tasks"))).items():
                    if pattern.fullmatch(name):
                        found = True
                        if (place, name) in self._open:  # As when a root's `build` runs every one.
                            continue
                        self._open.add((place, name))
                        extra = words[words.index(name) + 1 :] if name in words else ()
                        command = string(mapping(text).get("command", text))
                        options = shlex.join(word for word in extra if re.match(r"--?\w", word))
                        yield Step(f"{command} {options}", manifest, place)
                        self._open.remove((place, name))
        # `pnpm prettier --write .` starts a package's program.
        if not found and names and words[0] in ("pnpm", "yarn", "bun"):
            yield Step(shlex.join(words[words.index(programs.operands(words)[0]) :]), "", folder)

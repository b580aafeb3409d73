"""Turns the Cargo commands that a project runs into tasks that only check."""

import os
import re
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import suppress

from sykli_core import SykliError, Task, join
from sykli_core.ecosystems import Layout, Step, ancestors, in_folder, tool_output

from .merging import merged

_COMMAND = re.compile(
    r"cargo(?: +\+(?P<toolchain>\S+))?(?P<options>(?: +(?:-Z +\S+|--color +\w+|-\S+))*)"
    r" +(?P<verb>nextest +run|miri +test|[\w-]+)(?P<rest>.*)",
    re.DOTALL,
)
#: The subcommands that check, each with its task's name. These take `--locked`.
_BUILDS = {
    **dict.fromkeys(("test", "t", "nextest run", "llvm-cov", "tarpaulin"), "test"),
    "check": "check",
    "c": "check",
    "build": "build",
    "b": "build",
    "doc": "docs",
    "clippy": "lint",
    "miri test": "miri",
    "hack": "features",
    "udeps": "udeps",
}
_OTHERS = {"fmt": "format", "machete": "machete", "shear": "shear"}
_WITH_CARGO = ("test", "t", "check", "c", "build", "b", "doc", "clippy", "fmt")
_SET_UP = (
    *("install", "binstall", "fetch", "update", "generate-lockfile", "vendor", "clean"),
    *("version", "tree", "metadata"),
)
#: With these a check would edit sources or manifests, or open a browser.
_SIDE_EFFECTS = r"(?:^|\s)--(?:fix|open|bless|(?:no|remove)-dev-deps|no-private)(?!\S)"
#: With these, `cargo test` does not stand for a package's ordinary tests.
_SOME_TESTS = r"(?<!\S)--(?:no-run|doc|test|bench(?:es)?|examples?|cfg[ =]?loom)(?![\w-])"


class Steps:
    def __init__(self) -> None:
        self.notes: list[str] = []
        #: The name of each check that was adopted, and the folder of its manifest.
        self.adopted: set[tuple[str, str]] = set()
        self._answers: dict[str, list[Task] | None] = {}

    def adopt(self, layout: Layout, step: Step) -> list[Task] | None:
        if not (own := self._answer(layout, step)):
            return own
        plain = (each for each in layout.steps if not re.search(r"[;&|<>`$\n]", each.command))
        tasks = [task for each in plain for task in self._answer(layout, each) or ()]
        return [merged(layout, task, tasks) if task in tasks else task for task in own]

    def _answer(self, layout: Layout, step: Step) -> list[Task] | None:
        if (key := repr(step)) not in self._answers:
            self._answers[key] = self._translate(layout, step)
        return self._answers[key]

    def _translate(self, layout: Layout, step: Step) -> list[Task] | None:
        if not (found := _COMMAND.fullmatch(step.command.strip())):
            return None
        verb, toolchain, rest = " ".join(found["verb"].split()), found["toolchain"], found["rest"]
        own = re.split(r"\s--(?!\S)", found["options"] + rest)[0]
        name = _BUILDS.get(verb) or _OTHERS.get(verb)
        if _is_alias(layout, step.folder, verb) and not name:
            name = verb
        if not name or re.search(_SIDE_EFFECTS, rest):
            if verb not in _SET_UP:
                why = "it may change files, or rest on more than the code"
                self.notes.append(f"no task for `{step.command}`: {why}")
            return []
        if verb == "test" and {*own.split()} - {"--workspace", "--all", "--locked"} == {"--no-run"}:
            return []  # The task that runs the tests builds them.
        machine = _Machine(toolchain, _pinned_channel(layout, step.folder))
        if is_dropped := bool(toolchain and not machine.has_toolchain(toolchain)):
            machine.toolchain = None
        flags = " ".join((own, *step.env.values()))
        if need := machine.missing_for(verb, flags):
            self.notes.append(f"no task for `{step.command}`, which needs {need}")
            return []
        if is_dropped:
            self.notes.append(
                f"the toolchain {toolchain} is not installed, so `cargo {verb}` uses the default"
            )
        folder = _manifest_folder(step.folder, own)
        if verb == "fmt" and "--check" not in rest.split():
            rest = f" --check{rest}"
        elif verb in _BUILDS and not re.search(r"--(?:locked|frozen)\b", own):
            rest = " --locked" * has_lockfile(layout, folder) + rest
        chosen = f" +{machine.toolchain}" if machine.toolchain else ""
        is_partial = name == "test" and re.search(_SOME_TESTS, flags)
        self.adopted.add(("build" if is_partial else name, folder))
        return [
            Task(
                name,
                f"cargo{chosen}{found['options']} {verb}{rest}",
                workdir=step.folder or None,
                env=dict(step.env),
                ecosystem="cargo",
                # The ecosystem's own `tools` name only the default toolchain.
                tools=(in_folder(step.folder, f"rustc{chosen} -vV"),) if chosen else (),
            )
        ]


def wrapped_checks(layout: Layout) -> Iterator[tuple[str, str]]:
    """The name and folder of each check that a recipe or script with a task runs."""
    for step in layout.wrapped:
        found = _COMMAND.fullmatch(step.command)
        name = (_BUILDS | _OTHERS).get(found["verb"]) if found else None
        if found and name and "--no-run" not in found["rest"]:
            yield name, _manifest_folder(step.folder, found["rest"])


def _manifest_folder(folder: str, arguments: str) -> str:
    manifest = re.search(r"""--manifest-path[ =]+["']?([^\s"']*)Cargo\.toml""", arguments)
    return join(folder, manifest[1]) if manifest else folder


class _Machine:
    """What is installed here. Asking installs nothing, and runs none of the project's code."""

    def __init__(self, toolchain: str | None, pinned: str | None):
        self.toolchain, self._pinned = toolchain, pinned

    def has_toolchain(self, toolchain: str) -> bool:
        # `nightly-2025-01-01-HOST` is not `nightly-HOST`.
        name = rf"(?m)^{re.escape(toolchain)}(?:-[a-z]|\s|$)"
        return bool(re.search(name, self._ask("rustup", "toolchain", "list")))

    def missing_for(self, verb: str, flags: str) -> str | None:
        program = f"cargo-{verb.split()[0]}"
        if verb in _BUILDS | _OTHERS and verb not in _WITH_CARGO and not shutil.which(program):
            return program
        is_unstable = verb in ("miri test", "udeps") or re.search(r"(?<!\S)-Z|--cfg.docsrs", flags)
        if is_unstable and not re.search("nightly|dev", self._rustc("-V")):
            return "a nightly toolchain"
        toolchain = [f"+{self.toolchain}"] * bool(self.toolchain)
        if verb == "miri test" and not self._ask("cargo", *toolchain, "miri", "--version"):
            return "Miri"
        if (
            verb in ("fmt", "clippy")
            and toolchain
            and not self._ask("cargo", *toolchain, verb, "--version")
        ):
            return f"`cargo {verb}` in that toolchain"
        if target := re.search(r"""--target[ =]+["']?([\w.-]+)""", flags):
            folder = self._rustc("--print", "target-libdir", "--target", target[1]).strip()
            if not os.path.isdir(folder):
                return f"the target {target[1]}"
        return None

    def _rustc(self, *arguments: str) -> str:
        toolchain = self.toolchain or (shutil.which("rustup") and self._pinned)
        if toolchain and not self.has_toolchain(toolchain):
            return ""
        return self._ask("rustc", *[f"+{toolchain}"] * bool(toolchain), *arguments)

    def _ask(self, *command: str) -> str:
        # Not in the project, whose rust-toolchain file could name a program of its own.
        with suppress(SykliError):
            return tool_output(command, os.sep, {"RUSTUP_AUTO_INSTALL": "0"}).decode("latin-1")
        return ""


def _pinned_channel(layout: Layout, folder: str) -> str | None:
    for place in (folder, *ancestors(folder)):
        for name in ("rust-toolchain", "rust-toolchain.toml"):
            text = layout.text(join(place, name))
            if found := re.search(
                r"""(?m)^\s*(?:channel\s*=\s*["']|\A(?=\S+\s*\Z))([\w.-]+)""", text
            ):
                return found[1]
    return None


def has_lockfile(layout: Layout, folder: str) -> bool:
    for place in (folder, *ancestors(folder)):
        if layout.holds(join(place, "Cargo.lock")):
            return True
        if re.search(r"(?m)^\s*\[workspace[].]", layout.text(join(place, "Cargo.toml"))):
            break
    return False


def _is_alias(layout: Layout, folder: str, verb: str) -> bool:
    for place in (folder, *ancestors(folder)):
        for name in (".cargo/config", ".cargo/config.toml"):
            with suppress(ValueError, TypeError):
                if verb in tomllib.loads(layout.text(join(place, name))).get("alias", ()):
                    return True
    return False

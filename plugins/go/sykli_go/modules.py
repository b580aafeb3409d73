"""Reads `go.mod`, `go.work` and the directives in source files, without needing Go."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from sykli_core import SykliError, enclosing, join
from sykli_core.ecosystems import Layout

_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"|`([^`]*)`|(//.*)|([()]|[^\s()]+)')
_EMBED = re.compile(r"(?m)^[ \t]*//go:embed[ \t](.*)")
_IMPORTS = re.compile(r"(?m)^import\b\s*(\([^)]*\)|.*)")
_NEVER_BUILT = re.compile(r"(?m)^//go:build (?:ignore|tools)\s*$")


class Module(Struct):
    folder: str
    path: str
    #: The paths of the modules that it requires and of the packages that it imports.
    uses: set[str]
    #: The folders that its `replace` directives name.
    replacements: set[str]
    #: Its `go:embed` patterns, from the layout's folder.
    embeds: set[str]
    has_packages: bool
    uses_cgo: bool


class Workspace(Struct, frozen=True):
    """A `go.work`."""

    folder: str
    modules: set[str]
    replacements: set[str]


def read_module(layout: Layout, folder: str, files: Sequence[str]) -> Module:
    manifest = join(folder, "go.mod")
    directives = list(_directives(layout.text(manifest)))
    path = next((words[0] for verb, words in directives if verb == "module"), None)
    if path is None:
        hint = "correct it and save it as UTF-8; `go mod edit -json` says more"
        raise SykliError("invalid-manifest", f"{manifest} has no `module` line", hint)
    required = {words[0] for verb, words in directives if verb == "require"}
    module = Module(folder, path, required, _replacements(directives, folder), set(), False, False)
    for file in files:
        if file.endswith(".go") and not is_skipped(file[len(folder) :]):
            text = layout.text(file)
            module.has_packages |= not _NEVER_BUILT.search(text)
            module.uses.update(re.findall(r'"([^"\n]+)"', "\n".join(_IMPORTS.findall(text))))
            module.embeds.update(
                join(file.rpartition("/")[0], pattern.removeprefix("all:"))
                for line in _EMBED.findall(text)
                for pattern in _words(line)
            )
    module.uses_cgo = "C" in module.uses
    return module


def read_workspaces(layout: Layout) -> dict[str, Workspace]:
    workspaces = {}
    for folder in layout.projects("go.work"):
        directives = list(_directives(layout.text(join(folder, "go.work"))))
        if not any(verb in ("go", "use") for verb, _ in directives):
            message = f"{join(folder, 'go.work')} has no `go` or `use` line"
            raise SykliError("invalid-manifest", message, "correct it and save it as UTF-8")
        used = {_folder(folder, words[0]) for verb, words in directives if verb == "use"}
        workspaces[folder] = Workspace(folder, used, _replacements(directives, folder))
    return workspaces


def workspace_of(folder: str, workspaces: dict[str, Workspace]) -> Workspace | None:
    """The nearest workspace at or above a module, if it lists the module."""
    nearest = enclosing(folder, workspaces)
    is_member = nearest is not None and folder in workspaces[nearest].modules
    return workspaces[nearest or ""] if is_member else None


def is_skipped(path: str) -> bool:
    """Whether `./...` passes this path over."""
    return any(part in ("testdata", "vendor") or part[:1] in (".", "_") for part in path.split("/"))


def _replacements(directives: Sequence[tuple[str, list[str]]], folder: str) -> set[str]:
    # A module has a version after it, and a folder has none.
    local = (w[-1] for verb, w in directives if verb == "replace" and w[-2:-1] == ["=>"])
    return {_folder(folder, path) for path in local}


def _folder(start: str, path: str) -> str:
    return path if path.startswith("/") else join(start, path.replace("\\", "/"))


def _directives(text: str) -> Iterator[tuple[str, list[str]]]:
    block = None
    for words in filter(None, map(_words, text.splitlines())):
        if words[-1] in ("(", ")"):
            block = words[0] if words[-1] == "(" else None
        elif block:
            yield block, words
        elif len(words) > 1:
            yield words[0], words[1:]


def _words(line: str) -> list[str]:
    return [
        quoted or raw or bare for quoted, raw, comment, bare in _WORD.findall(line) if not comment
    ]

"""Reads `go.mod`, `go.work` and the directives in source files, without needing Go."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec import Struct

from sykli_core import SykliError, enclosing, join
from sykli_core.ecosystems import Layout, is_template

_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"|`([^`]*)`|(//.*)|([()]|[^\s()]+)')
_IMPORTS = re.compile(r"(?m)^import\b\s*(\([^)]*\)|.*)")
_NEVER_BUILT = re.compile(r"(?m)^//go:build (?:ignore|tools)\s*$")


class Module:
    """A `go.mod`. The module's source files are read on first need."""

    def __init__(self, layout: Layout, folder: str, files: Sequence[str]):
        self._layout, self.folder = layout, folder
        self._sources = [f for f in files if not is_skipped(f[len(folder) :])]
        manifest = join(folder, "go.mod")
        directives = list(_directives(layout.text(manifest)))
        paths = [words[0] for verb, words in directives if verb == "module"]
        if not paths:
            hint = "correct it and save it as UTF-8; `go mod edit -json` says more"
            raise SykliError("invalid-manifest", f"{manifest} has no `module` line", hint)
        if is_template(name := f"{folder} {paths[0]}") or "${" in name:
            raise SykliError("invalid-manifest", f"{manifest} is a template", "fill it in")
        self.path = paths[0]
        self.required = {words[0] for verb, words in directives if verb == "require"}
        #: The folders that its `replace` directives name.
        self.replacements = _replacements(directives, folder)

    @cached_property
    def has_packages(self) -> bool:
        return any(not _NEVER_BUILT.search(self._layout.text(file)) for file in self._sources)

    @property
    def has_tests(self) -> bool:
        return any(file.endswith("_test.go") for file in self._sources)

    @cached_property
    def imports(self) -> set[str]:
        blocks = (each for f in self._sources for each in _IMPORTS.findall(self._layout.text(f)))
        return {path for block in blocks for path in re.findall(r'"([^"\n]+)"', block)}


class Workspace(Struct, frozen=True):
    """A `go.work`."""

    folder: str
    modules: set[str]
    replacements: set[str]


class Modules:
    """The modules of a layout, known by their folders, and the workspaces that they form."""

    def __init__(self, layout: Layout):
        self.workspaces = {
            each: _workspace(layout, each)
            for each in layout.projects("go.work")
            if not (is_skipped(each) or is_template(each) or "${" in each)
        }
        listed = {folder for each in self.workspaces.values() for folder in each.modules}
        folders = listed & layout.folders_with("go.mod")
        folders.update(each for each in layout.projects("go.mod") if not is_skipped(each))
        tops, sources = layout.folders_with("go.mod"), defaultdict(list)
        for file in (each for each in layout.files if each.endswith(".go")):
            sources[enclosing(file, tops)].append(file)
        self.by_folder: dict[str, Module] = {}
        #: Why some were passed over. An empty `go.mod` is a way to keep a folder out of a module.
        self.skipped: list[str] = []
        for folder in sorted(folders):
            try:
                self.by_folder[folder] = Module(layout, folder, sources[folder])
            except SykliError as error:
                if folder in listed or not folder:
                    raise
                self.skipped.append(error.message)

    def workspace_of(self, folder: str) -> Workspace | None:
        """The nearest workspace at or above a module, if it lists the module."""
        nearest = enclosing(folder, self.workspaces)
        is_member = nearest is not None and folder in self.workspaces[nearest].modules
        return self.workspaces[nearest or ""] if is_member else None

    @cached_property
    def needs(self) -> dict[str, set[str]]:
        """For each module, the folders of the local modules that stand in for published ones."""
        return {folder: self._needs(module) for folder, module in self.by_folder.items()}

    def declared_needs(self, module: Module) -> set[str]:
        """The local modules that its `go.mod` names. This reads no source file."""
        needs = set(module.replacements)
        if workspace := self.workspace_of(module.folder):
            required = {self._by_path.get(path) for path in module.required}
            needs.update(workspace.modules.intersection(required))
        return needs - {module.folder}

    @cached_property
    def _by_path(self) -> dict[str, str]:
        return {module.path: folder for folder, module in self.by_folder.items()}

    def _needs(self, module: Module) -> set[str]:
        needs = set(module.replacements)
        if workspace := self.workspace_of(module.folder):
            members = [self.by_folder[each] for each in workspace.modules & self.by_folder.keys()]
            by_path = {member.path: member.folder for member in members}
            used = (enclosing(each, by_path) for each in module.required | module.imports)
            needs.update(by_path[path] for path in used if path)
            needs.update(workspace.replacements, workspace.modules.difference(self.by_folder))
            # A replacement in any member holds for all of them.
            needs.update(*(member.replacements - workspace.modules for member in members))
        return needs - {module.folder}


def _workspace(layout: Layout, folder: str) -> Workspace:
    directives = list(_directives(layout.text(join(folder, "go.work"))))
    if not any(verb in ("go", "use") for verb, _ in directives):
        message = f"{join(folder, 'go.work')} has no `go` or `use` line"
        raise SykliError("invalid-manifest", message, "correct it and save it as UTF-8")
    used = {_folder(folder, words[0]) for verb, words in directives if verb == "use"}
    for each in sorted(used):
        if not each.startswith(("/", "../")) and not layout.exists(join(each, "go.mod")):
            message = f"{join(folder, 'go.work')} uses '{each or '.'}', which has no go.mod"
            raise SykliError("invalid-manifest", message, "correct its `use` lines")
    return Workspace(folder, used, _replacements(directives, folder))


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

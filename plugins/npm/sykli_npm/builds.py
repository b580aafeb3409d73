"""The builds of one workspace: what each writes, and which tasks must wait for it."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

from sykli_core import is_within, join
from sykli_core.ecosystems import Layout, PackageFiles, acyclic, path_from, reachable

from . import SOURCES
from .outputs import build_records, has_incremental_settings, outputs_of
from .workspaces import CHECKS, SCRIPTS, Workspace

_Needs = Mapping[str, set[str]]
#: Folders that a tool leaves behind, whether or not git ignores them, and a sign of the tool.
_LEFT_BY = {
    "coverage": r"cov|\b(?:nyc|c8|jest|vitest|tap)\b",
    ".nyc_output": r"\b(?:nyc|tap)\b",
    ".next": r"\bnext\b",
    ".turbo": r"\bturbo\b",
}


class Builds:
    """`needs` are each package's local dependencies; `runtime_needs` leaves out the dev ones."""

    def __init__(
        self,
        layout: Layout,
        files: PackageFiles,
        workspace: Workspace,
        with_build: Collection[str],
        runtime_needs: _Needs,
        needs: _Needs,
    ):
        self._layout, self._files, self._needs = layout, files, needs
        self._root, self._packages = workspace.folder, workspace.packages
        #: For each package, the package whose `build` script builds it: itself or the root.
        self._builder: dict[str, str] = {}
        #: For each package, the folders that its build writes.
        self._built: dict[str, list[str]] = {}
        for folder in self._packages:
            builder = folder if folder in with_build else self._root
            if builder in with_build:
                self._built[folder] = self._find_outputs(folder, builder)
                if builder == folder or self._built[folder]:
                    self._builder[folder] = builder
        builders = set(self._builder.values())
        root_last = {self._root: builders} if self._root in builders else {}
        self._order = acyclic(self._between(runtime_needs), self._between(needs), root_last)

    def outputs(self, builder: str) -> list[str]:
        return [path for folder in self._built_by(builder) for path in self._built[folder]]

    def before(self, folder: str, script: str, used: Iterable[str]) -> list[str]:
        """The builds that a script waits for, less those that these wait for in turn."""
        if script == "build":
            builders = set(self._order[folder])
        else:
            builders = {self._builder[each] for each in used if each in self._builder}
            if script != "test" or not self._tests_read_build(folder):
                builders.discard(folder)
        implied = reachable(self._order, (n for each in builders for n in self._order[each]))
        return sorted(builders - implied)

    def preparation(self, builder: str) -> str | None:
        """A command that makes `tsc` forget its last build, or it would skip deleted outputs."""
        commands = re.findall(r"\btsc\b[^&|;\n]*", self._packages[builder].text_of("build"))
        by_flag = any(re.search(r" (?:-b|--build|-i|--incremental)\b", each) for each in commands)
        if not commands or not (by_flag or self._is_incremental):
            return None
        folders = self._built_by(builder)
        words = [f"{shlex.quote(path_from(builder, each))}/*.tsbuildinfo" for each in folders]
        records = (path for each in folders for path in build_records(self._layout, each))
        words += (shlex.quote(f"./{path_from(builder, path)}") for path in records)
        return f"rm -f {' '.join(words)}"

    def written(self, folders: Iterable[str]) -> Iterator[str]:
        """What builds and tests may leave in these packages, unless sources live there."""
        for folder in folders:
            yield from self._built.get(folder, ())
            text = " ".join(map(self._packages[folder].text_of, SCRIPTS))
            names = [name for name, sign in _LEFT_BY.items() if re.search(sign, text)]
            if self._has_unknown_outputs(folder):
                names += ("dist", "build", "out")
            paths = (join(folder, name) for name in names)
            yield from (path for path in paths if not self._layout.below(path))

    def is_opaque(self, folder: str) -> bool:
        """Whether other tasks import what a build writes, and that cannot be stored."""
        if not self._has_unknown_outputs(folder):
            return False
        package = self._packages[folder]
        points = (join(folder, each) for each in package.entry_points if "*" not in each)
        is_used = package.has("test") or any(folder in each for each in self._needs.values())
        return is_used and not all(map(self._is_source, points))

    @cached_property
    def overlap(self) -> bool:
        """Whether some task rebuilds what others may be reading, as `pretest` often does."""
        return any(
            "build" in self._packages[folder].calls(script)
            for folder in set(self._builder.values())
            for script in CHECKS
        )

    def _find_outputs(self, folder: str, builder: str) -> list[str]:
        script = self._packages[builder].text_of("build")
        names = outputs_of(self._layout, folder, self._packages[folder], script)
        return [join(folder, name) for name in names]

    def _built_by(self, builder: str) -> list[str]:
        return [folder for folder, each in self._builder.items() if each == builder]

    def _between(self, needs: _Needs) -> _Needs:
        """For each build, the nearest builds that it needs."""
        edges: dict[str, set[str]] = {builder: set() for builder in self._builder.values()}
        through = {folder: found for folder, found in needs.items() if folder not in self._builder}
        for folder, builder in self._builder.items():
            found = reachable(through, needs[folder])
            edges[builder].update(self._builder[each] for each in found if each in self._builder)
        return edges

    def _tests_read_build(self, folder: str) -> bool:
        package = self._packages[folder]
        names = {"dist", *(path_from(folder, path) for path in self._built.get(folder, ()))}
        tests = (
            p for p in self._files.of(folder) if p.endswith(SOURCES) and re.search("test|spec", p)
        )
        imports = re.compile(rf"\.\./(?:{'|'.join(names)})\b")
        return (
            self.is_opaque(folder)
            or any(is_within(point, name) for point in package.entry_points for name in names)
            or any(name in package.text_of("test") for name in names)
            or any(imports.search(self._layout.text(path)) for path in tests)
        )

    def _has_unknown_outputs(self, folder: str) -> bool:
        return self._builder.get(folder) == folder and not self.outputs(folder)

    def _is_source(self, path: str) -> bool:
        layout = self._layout
        return bool(layout.below(path)) or any(layout.holds(path + end) for end in ("", *SOURCES))

    @cached_property
    def _is_incremental(self) -> bool:
        return has_incremental_settings(self._layout, self._root)

"""Finds the Python projects below a folder, and the packages of each."""

import posixpath
from collections.abc import Iterator, Sequence
from itertools import takewhile

from msgspec.structs import replace

from sykli_core import Patterns, is_within, join
from sykli_core.ecosystems import Layout, path_from

from . import MARKERS
from .package import Package

_NOT_PROJECTS = frozenset(("doc", "docs", "example", "examples"))
_AMONG_TESTS = Patterns(["**/{test,tests}"])


class Workspace:
    """A project with one environment. Unless it is a uv workspace, `root` is its only package."""

    def __init__(self, layout: Layout, folder: str):
        self.root = Package(layout, folder)
        manifests = self.root.matching(
            *(f"{glob}/pyproject.toml" for glob in self.root.strings("tool.uv.workspace.members")),
            *(f"!{glob}" for glob in self.root.strings("tool.uv.workspace.exclude")),
        )
        folders = [join(folder, posixpath.dirname(path)) for path in manifests if "/" in path]
        self.members = [Package(layout, each) for each in folders]
        self.packages = [self.root, *self.members]
        for package in self.packages:
            if inner := tuple(f"{each}/" for each in self.inside(package)):
                package.files = [path for path in package.files if not path.startswith(inner)]

    def inside(self, package: Package) -> list[str]:
        """The folders of the other packages below this one, relative to it."""
        others = (member.folder for member in self.members if member is not package)
        return [path_from(package.folder, f) for f in others if is_within(f, package.folder)]


def find_workspaces(layout: Layout) -> list[Workspace]:
    """The outermost folders that look like a project."""
    venvs = tuple(f"{folder}/" for folder in layout.folders_with("pyvenv.cfg"))
    layout = replace(layout, files=tuple(p for p in layout.files if not p.startswith(venvs)))
    found: list[Workspace] = []
    for folder in sorted(set(_project_folders(layout))):
        is_inner = any(is_within(folder, each.root.folder) for each in found)
        if not is_inner and _NOT_PROJECTS.isdisjoint(folder.split("/")):
            found.append(Workspace(layout, folder))
    return found


def local_needs(workspaces: Sequence[Workspace]) -> dict[str, set[str]]:
    """For each package's folder, the folders of the other packages that it requires or imports.

    They need not share a workspace: a path dependency or an editable install can reach any.
    """
    packages = [package for each in workspaces for package in each.packages]
    return {
        package.folder: {
            other.folder
            for other in packages
            if other is not package
            and (other.declared_name in package.requirements or other.modules & package.imports)
        }
        for package in packages
    }


def _project_folders(layout: Layout) -> Iterator[str]:
    for folder in layout.projects(*MARKERS):
        if not _AMONG_TESTS.matches(join(folder, "conftest.py")):
            yield folder
        elif layout.holds(join(folder, "conftest.py")):
            # A conftest.py among the tests stands for the folder above them.
            yield "/".join(takewhile(lambda name: name not in ("test", "tests"), folder.split("/")))

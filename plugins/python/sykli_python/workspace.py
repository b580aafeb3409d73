"""Finds the Python projects below a folder, and the packages of each."""

import posixpath
from collections.abc import Iterable, Iterator

from sykli_core import Patterns
from sykli_core.ecosystems import Layout

from . import MARKERS
from .package import Package

_NOT_PROJECTS = Patterns(
    ["**/{doc,docs,example,examples,fixtures,testdata,vendor,third_party,node_modules}"]
)
_AMONG_TESTS = Patterns(["**/{test,tests}"])
_VENV_MARKER = "pyvenv.cfg"


class Workspace:
    """A project with one environment. Unless it is a uv workspace, `root` is its only package."""

    def __init__(self, top: str, folder: str, files: list[str], venvs: Iterable[str]):
        self.unignored_venvs = {relative(venv, folder) for venv in venvs}
        self.root = Package(top, folder, files)
        globs = self.root.setting("tool.uv.workspace.members", list)
        barred = self.root.setting("tool.uv.workspace.exclude", list)
        manifests = self.root.matching(
            *(f"{glob}/pyproject.toml" for glob in globs), *(f"!{glob}" for glob in barred)
        )
        folders = [posixpath.join(folder, posixpath.dirname(m)) for m in manifests if "/" in m]
        self.members = [Package(top, each, files) for each in folders]
        self.packages = [self.root, *self.members]
        for package in self.packages:
            if inner := tuple(f"{each}/" for each in self.inside(package)):
                package.files = [path for path in package.files if not path.startswith(inner)]
        # A root that is no package has no name, and nothing can need it.
        self._by_name = {each.name: each for each in self.packages if each.has("project.name")}

    def inside(self, package: Package) -> list[str]:
        """The folders of the other packages below this one, relative to it."""
        paths = (relative(member.folder, package.folder) for member in self.members)
        return [path for path in paths if path != "." and path.partition("/")[0] != ".."]

    def needs(self, package: Package) -> list[Package]:
        """The other packages of the workspace that it requires itself."""
        required = map(self._by_name.get, sorted(package.requirements))
        return [each for each in required if each and each is not package]

    def all_needs(self, package: Package) -> list[Package]:
        found = self.needs(package)
        for each in found:
            found += [other for other in self.needs(each) if other not in found]
        return found


def relative(path: str, folder: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{folder}")


def workspaces(layout: Layout) -> Iterator[Workspace]:
    """The outermost folders that look like a project."""
    venvs = tuple(p.removesuffix(_VENV_MARKER) for p in layout.named(_VENV_MARKER) if "/" in p)
    files = [path for path in layout.files if not path.startswith(venvs)]
    markers = (path for path in layout.named(*MARKERS) if not path.startswith(venvs))
    markers = (p for p in markers if p.endswith("conftest.py") or not _AMONG_TESTS.matches(p))
    found: list[str] = []
    for folder in sorted(set(map(_project_of, markers))):
        is_inner = any(not outer or folder.startswith(f"{outer}/") for outer in found)
        if not is_inner and not _NOT_PROJECTS.matches(f"{folder}/pyproject.toml"):
            found.append(folder)
            yield Workspace(layout.folder, folder, files, venvs)


def _project_of(marker: str) -> str:
    """A conftest.py among the tests stands for the folder above them."""
    folders = marker.split("/")[:-1]
    end = next((i for i, name in enumerate(folders) if name in ("test", "tests")), len(folders))
    return "/".join(folders[:end])

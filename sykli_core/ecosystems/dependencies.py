"""A guard for contracts that were written before one package came to depend on another.

No observer can be relied on to see the new dependency being read: a tool with a warm cache only
stats its files, and its own tasks may have them open at the same time. The manifests show it.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, filterfalse
from typing import TYPE_CHECKING, NamedTuple

from ..contract.model import PROSE, Task
from ..errors import SykliError
from ..files.paths import child, join
from ..files.patterns import Patterns
from ..interfaces import Guard
from .interface import Layout
from .packages import PackageFiles

if TYPE_CHECKING:
    from ..checkout.checkout import Checkout

#: Gives the folders of the local packages that a task is built from.
Dependencies = Callable[[Task], Iterable[str]]


class _Package(NamedTuple):
    """Paths are from the Git root."""

    folder: str
    files: list[str]
    code: list[str]
    #: The outputs of each of its tasks that has any.
    outputs: dict[str, list[str]]


class DependencyGuard(Guard):
    """Counts the files of each local package that a task depends on and does not declare.

    To combine it with another guard, name it first among the base classes.
    """

    #: The names of the files that mark a package, and the suffixes of its code.
    manifests: tuple[str, ...]
    sources: tuple[str, ...]
    _is_first = True
    _known: tuple[dict[str, _Package], Dependencies] | None = None

    def runs_tool(self, task: Task) -> bool:
        """Whether the task runs a tool that follows the dependencies between packages."""
        raise NotImplementedError

    def read_dependencies(self, layout: Layout) -> Dependencies:
        """Called once in a run, for the contract's folder. What it returns must read no file."""
        raise NotImplementedError

    def before_task(self, checkout: "Checkout", task: Task, changed: Sequence[str] | None) -> None:
        # Files are read before any task runs, or the observer would charge the reads to that task.
        if self._is_first and any(map(self.runs_tool, checkout.project.contract.tasks)):
            with suppress(SykliError):  # The tool itself reports a manifest that is broken.
                self._known = self._read(checkout)
        self._is_first = False
        super().before_task(checkout, task, changed)

    def after_task(self, checkout: "Checkout", task: Task) -> Iterable[str]:
        if not (self._known and self.runs_tool(task)):
            return ()
        packages, dependencies = self._known
        others = set(dependencies(task)) - {join("", task.workdir or "")}
        upstream = checkout.project.graph.upstream(task.after) if others else set()
        return [
            path
            for package in (packages[each] for each in others if each in packages)
            for path in _undeclared(checkout, task, upstream, package)
        ]

    def _read(self, checkout: "Checkout") -> tuple[dict[str, _Package], Dependencies] | None:
        project = checkout.project
        start = len(project.prefix) + bool(project.prefix)
        paths = set(checkout.files(project.prefix)).difference(project.metadata_paths)
        layout = Layout(project.base, tuple(sorted(path[start:] for path in paths)))
        if len(folders := layout.folders_with(*self.manifests)) < 2:
            return None
        files, packages = PackageFiles(layout, folders, self.sources), {}
        for folder in folders:
            own = [child(project.prefix, path) for path in files.of(folder)]
            code = [path for path in own if path.endswith(self.sources)]
            packages[folder] = _Package(join(project.prefix, folder), own, code, {})
        for task in project.contract.tasks:
            if task.outputs and (package := packages.get(join("", task.workdir or ""))):
                package.outputs[task.name] = project.outputs_of(task)
        return packages, self.read_dependencies(layout)


def _undeclared(
    checkout: "Checkout", task: Task, upstream: set[str], package: _Package
) -> Iterator[str]:
    """A package's files and outputs, unless the contract already ties the task to it."""
    # The key of a build that the task is after is part of the task's key. And whoever declared
    # part of a package has chosen what counts.
    if upstream.isdisjoint(package.outputs) and not any(
        checkout.declares(task, path) for path in package.code
    ):
        yield from filterfalse(Patterns(PROSE, package.folder).matches, package.files)
        for output in chain(*package.outputs.values()):
            yield from _files_at(output, checkout.project.root)


def _files_at(path: str, root: str) -> Iterator[str]:
    from glob import iglob

    below = iglob("**", root_dir=os.path.join(root, path), recursive=True, include_hidden=True)
    paths = (path, *(join(path, each.replace(os.sep, "/")) for each in below))
    return (each for each in paths if os.path.isfile(os.path.join(root, each)))

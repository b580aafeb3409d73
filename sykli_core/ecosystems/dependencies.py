"""A guard for contracts that were written before one package came to depend on another.

No observer can be relied on to see the new dependency being read: a tool with a warm cache only
stats its files, and its own tasks may have them open at the same time. The manifests show it.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, filterfalse
from typing import TYPE_CHECKING

from ..contract.model import PROSE, Task
from ..errors import SykliError
from ..files.paths import child, enclosing, join, split
from ..files.patterns import Patterns
from ..interfaces import Guard
from .interface import Layout

if TYPE_CHECKING:
    from ..checkout.checkout import Checkout

#: Gives the folders of the local packages that a task is built from.
Dependencies = Callable[[Task], Iterable[str]]


class DependencyGuard(Guard):
    """Counts the files of each local package that a task depends on and does not declare.

    To combine it with another guard, name it first among the base classes.
    """

    #: The names of the files that mark a package, and the suffixes of its code.
    manifests: tuple[str, ...]
    sources: tuple[str, ...]
    _is_first = True
    _known: tuple["_Packages", Dependencies] | None = None

    def runs_tool(self, task: Task) -> bool:
        """Whether the task runs a tool that follows the dependencies between packages."""
        raise NotImplementedError

    def read_dependencies(self, layout: Layout) -> Dependencies:
        """Called once in a run, for the contract's folder. What it returns must read no file."""
        raise NotImplementedError

    def before_task(self, checkout: "Checkout", task: Task, changed: Sequence[str] | None) -> None:
        # Files are read before any task runs, or the observer would charge the reads to that task.
        if self._is_first and any(map(self.runs_tool, checkout.unfinished.values())):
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
        return [path for each in others for path in packages.undeclared(task, upstream, each)]

    def _read(self, checkout: "Checkout") -> tuple["_Packages", Dependencies] | None:
        project = checkout.project
        start = len(project.prefix) + bool(project.prefix)
        paths = set(checkout.files(project.prefix)).difference(project.metadata_paths)
        layout = Layout(project.base, tuple(sorted(path[start:] for path in paths)))
        if len(folders := layout.folders_with(*self.manifests)) < 2:
            return None
        return _Packages(checkout, layout, folders, self.sources), self.read_dependencies(layout)


class _Packages:
    """The files and outputs of the packages in `folders`, which are paths in the layout."""

    def __init__(
        self, checkout: "Checkout", layout: Layout, folders: set[str], sources: tuple[str, ...]
    ):
        self._checkout, self._layout, self._folders = checkout, layout, folders
        self._sources = sources
        self._builds: dict[str, list[Task]] = {}
        for task in checkout.project.contract.tasks:
            if task.outputs:
                self._builds.setdefault(join("", task.workdir or ""), []).append(task)

    def undeclared(self, task: Task, upstream: set[str], package: str) -> Iterator[str]:
        """A package's files and outputs, unless the contract already ties the task to it."""
        checkout, project = self._checkout, self._checkout.project
        builds = self._builds.get(package, ())
        # The key of a build that the task is after is part of the task's key.
        if any(each.name in upstream for each in builds):
            return
        # Whoever declared part of a package has chosen what counts.
        code = (path for path in self._files(package) if path.endswith(self._sources))
        if not any(checkout.declares(task, path) for path in code):
            prose = Patterns(PROSE, join(project.prefix, package))
            yield from filterfalse(prose.matches, self._files(package))
            for output in chain(*map(project.outputs_of, builds)):
                yield from _files_at(output, project.root)

    def _files(self, package: str) -> Iterator[str]:
        for path in self._layout.below(package):
            if enclosing(split(path)[0], self._folders) == package:
                yield child(self._checkout.project.prefix, path)


def _files_at(path: str, root: str) -> Iterator[str]:
    from glob import iglob

    below = iglob("**", root_dir=os.path.join(root, path), recursive=True, include_hidden=True)
    paths = (path, *(join(path, each.replace(os.sep, "/")) for each in below))
    return (each for each in paths if os.path.isfile(os.path.join(root, each)))

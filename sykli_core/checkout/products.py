"""Which files are the work of tasks and their tools, and so no person's."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache

from ..contract.model import Task
from ..files.contents import MISSING
from ..files.folders import list_folder
from ..files.paths import NEVER_INPUTS, ancestors, enclosing, holds_name, is_editor_file, split
from ..files.patterns import Patterns
from ..files.snapshot import Snapshot
from ..hooks import Detector
from ..project import Project
from .answers import Answers, is_inside
from .ledger import Ledger


class Products:
    def __init__(self, project: Project, snapshot: Snapshot, transcripts: set[str]):
        self._project, self._snapshot, self._transcripts = project, snapshot, transcripts
        self.ledger = Ledger(project)
        self.left_by = self.ledger.left_by
        #: Products that have gone in this run, as a bundle does whose name holds its hash.
        self._removed: set[str] = set()
        self._followers: dict[str, set[str]] = {}

    def record(
        self, task: str, outputs: dict[str, str], edited: Iterable[str], now: Answers
    ) -> None:
        """What a task left earlier stays its own until someone changes it."""
        earlier = self.left_by(task).items()
        kept = {p: was for p, was in earlier if p not in outputs and now.content(p) == was}
        lost = (path for path, _ in earlier if path not in outputs and path not in kept)
        self._removed.update(path for path in lost if now.content(path) == MISSING)
        self.ledger.record(task, kept | outputs, edited)

    def makers_of(self, path: str) -> list[str]:
        """The tasks that declare `path` as an output, or that made it or a folder above it."""
        makers = self.ledger.makers
        return [name for place in (path, *ancestors(path)) for name in makers.get(place, ())]

    def is_product(self, path: str) -> bool:
        """Whether a task has left this very file, or a tool keeps it for itself."""
        is_left = any(path in self.left_by(name) for name in self.makers_of(path))
        is_left = is_left or path in self._removed
        return is_left or path in self.ledger.makers or self.scratch.matches(path)

    def is_unrelated(self, task: Task, path: str) -> bool:
        """Whether `path` is the work of tasks that this one is not after."""
        makers = self.ledger.makers.get(enclosing(path, self.ledger.makers) or "", ())
        return bool(makers) and not any(task.name in self._followers_of(each) for each in makers)

    def is_noise(self, task: Task, path: str, caches: tuple[str, ...] = ()) -> bool:
        """Whether a name in a listing says nothing of the code. `caches` are its tools' own."""
        name = split(path)[1]
        if is_editor_file(name) or path in self._transcripts or path in NEVER_INPUTS:
            return True
        if not is_inside(path):
            return _patterns(caches).matches(name)
        if self.is_unrelated(task, path) and self._is_unseen_by_git(path):
            return True
        # The tag is the convention by which a folder says that it is a cache.
        is_cache = (
            self.scratch.matches(path)
            or _patterns(caches).matches(path)
            or os.access(self._snapshot.contents.absolute(f"{path}/CACHEDIR.TAG"), os.F_OK)
        )
        return is_cache and (
            self._snapshot.is_ignored(path) or not self._snapshot.repositories.is_tracked(path)
        )

    def is_left_beside(self, task: Task, path: str, content: str) -> bool:
        """Whether a task that this one is not after has left this very file."""
        return any(
            self.left_by(maker).get(path) == content and task.name not in self._followers_of(maker)
            for maker in self.makers_of(path)
        )

    def holds_only_caches(self, path: str, caches: tuple[str, ...]) -> bool:
        """Whether a folder, such as `node_modules`, was made just to keep some of `caches` in."""
        absolute, prefix = self._snapshot.contents.absolute, f"{split(path)[1]}/"
        if not (is_inside(path) and any(each.startswith(prefix) for each in caches)):
            return False
        pending = [path]
        for each in pending:
            if not _patterns(caches).matches(each):
                if not (listing := list_folder(absolute(each), 0)):
                    return False
                pending += (f"{each}/{name}" for name in (*listing.files, *listing.folders))
        return True

    def uses(self, markers: Iterable[str]) -> bool:
        """Whether any file in the repository has one of these names, in which `*` is any text."""
        return any(holds_name(self._all_names, marker) for marker in markers)

    @cached_property
    def scratch_names(self) -> tuple[str, ...]:
        """What the repository's ecosystems say that their tools keep for themselves."""
        detectors = self._project.plugins.all(Detector)
        return tuple(
            name for d in detectors if d.scratch and self.uses(d.markers) for name in d.scratch
        )

    @cached_property
    def scratch(self) -> Patterns:
        return _patterns(self.scratch_names)

    @cached_property
    def package_names(self) -> frozenset[str]:
        """The names of the folders and files that hold installed packages."""
        return frozenset(name for d in self._project.plugins.all(Detector) for name in d.packages)

    def _is_unseen_by_git(self, path: str) -> bool:
        """Nobody git-ignores a folder that stays empty, such as pytest's `.benchmarks`."""
        with suppress(OSError), os.scandir(self._snapshot.contents.absolute(path)) as entries:
            if next(entries, None) is None:
                return True
        return self._snapshot.is_ignored(path)

    def _followers_of(self, task: str) -> set[str]:
        if task not in self._followers:
            self._followers[task] = self._project.graph.downstream([task])
        return self._followers[task]

    @cached_property
    def _all_names(self) -> str:
        return "\0".join(["", *(folder.files for folder in self._snapshot.folders.values()), ""])


@lru_cache(maxsize=64)
def _patterns(names: tuple[str, ...]) -> Patterns:
    return Patterns(name if name.startswith("./") else f"**/{name}" for name in names)

"""A guard for tools that take a file with an old modification time to be unchanged.

After `cp -p`, `mv` or `tar x`, such a tool passes without reading the new bytes, and that pass
would be stored under their key. So these files get the current time before a task executes.
"""

import os
import stat
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from ..contract.model import Task
from ..errors import SykliError
from ..files.filesets import Manifest, files_in
from ..files.paths import is_within, relative, split
from ..interfaces import Guard

if TYPE_CHECKING:
    from ..checkout.checkout import Checkout

#: An editor that saves by renaming leaves a file's two times this far apart at most.
_SAVING_NS = 20_000_000


class MtimeGuard(Guard):
    """Subclass it, and say which tasks run such a tool."""

    def __init__(self) -> None:
        #: When a task last ended in an earlier run. None until this run's first task.
        self._last_run_ns: int | None = None
        #: What was last examined in each folder. Many tasks declare the same files.
        self._examined: Manifest = {}

    def trusts_mtimes(self, checkout: "Checkout", task: Task) -> bool:
        raise NotImplementedError

    def before_task(self, checkout: "Checkout", task: Task, changed: Sequence[str] | None) -> None:
        if self._last_run_ns is None:
            self._last_run_ns = _last_run_ns(checkout)
            # Nothing is running yet. Later, another task could see its inputs being touched.
            for other in checkout.unfinished.values():
                if self.trusts_mtimes(checkout, other):
                    with suppress(SykliError):  # The error fails that task, if it gets to run.
                        self._examine(checkout, other)
        if self.trusts_mtimes(checkout, task):
            self._examine(checkout, task)
            late = set(changed or ())
            self.touch(
                checkout, self.backdated(checkout, late.union(checkout.reads_of(task)), late)
            )

    def _examine(self, checkout: "Checkout", task: Task) -> None:
        """Touch its backdated inputs, in the folders that have changed since the last look."""
        manifest = checkout.manifests[checkout.inputs.own(task).digest]
        new = {f: row for f, row in manifest.items() if self._examined.get(f) != row}
        self.touch(checkout, self.backdated(checkout, files_in(new)))
        self._examined |= new

    def backdated(
        self, checkout: "Checkout", paths: Iterable[str], changed: Container[str] = ()
    ) -> Iterator[str]:
        """The files whose bytes are newer than their modification time says.

        A file in `changed` is among them if its time is from before the last run ended.
        """
        root = checkout.project.root

        @cache
        def moved_at(folder: str) -> int:
            return max(_moved_at(f"{root}/{folder}"), moved_at(split(folder)[0])) if folder else 0

        for path in paths:
            try:
                status = own = os.lstat(file := f"{root}/{path}")
                if stat.S_ISLNK(own.st_mode):
                    status = os.stat(file)
                # The latest time at which these bytes can have come to this path.
                arrived = max(status.st_ctime_ns, own.st_ctime_ns, moved_at(split(path)[0]))
            except OSError:
                continue
            is_late = path in changed and status.st_mtime_ns < (self._last_run_ns or 0)
            if is_late or arrived > status.st_mtime_ns + _SAVING_NS:
                yield path

    def touch(self, checkout: "Checkout", paths: Iterable[str]) -> None:
        """Give files the current time, unless they lead out of the checkout."""
        root = checkout.project.root
        for path in paths:
            file = os.path.realpath(os.path.join(root, path))
            real = relative(file, root)
            # Package managers keep their own records by the times in node_modules.
            if os.path.isabs(real) or is_within(real, ".git") or "node_modules/" in path:
                continue
            try:
                os.utime(file)
            except FileNotFoundError:
                continue
            except OSError as error:
                message = f"cannot give {path} the current time: {error.strerror}"
                hint = "make it writable; the build tool could otherwise overlook a change in it"
                raise SykliError("stale-mtime", message, hint) from None


def _moved_at(folder: str) -> int:
    """When a folder was renamed or a link to one was made, neither of which marks its files."""
    status = os.lstat(folder)
    is_moved = os.path.islink(folder) or status.st_ctime_ns > status.st_mtime_ns + _SAVING_NS
    return status.st_ctime_ns if is_moved else 0


def _last_run_ns(checkout: "Checkout") -> int:
    with suppress(OSError):
        return os.stat(os.path.join(checkout.project.state_folder, "receipts")).st_mtime_ns
    return 0

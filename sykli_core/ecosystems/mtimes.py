"""A guard for tools that take a file with an old modification time to be unchanged.

After `cp -p`, `mv` or `tar x`, such a tool passes without reading the new bytes, and that pass
would be stored under their key. So these files get the current time before a task executes.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from ..contract.model import Task
from ..errors import SykliError
from ..files.paths import ancestors, is_within, relative
from ..interfaces import Guard

if TYPE_CHECKING:
    from ..engine.checkout import Checkout

#: An editor that saves by renaming leaves a file's two times this far apart at most.
_SAVING_NS = 20_000_000


class MtimeGuard(Guard):
    """Subclass it, and say which tasks run such a tool."""

    def __init__(self) -> None:
        self._refreshed: set[str] = set()
        #: When a task last ended in an earlier run.
        self._last_run_ns: int | None = None

    def trusts_mtimes(self, checkout: "Checkout", task: Task) -> bool:
        raise NotImplementedError

    def shares_builds(self, checkout: "Checkout", task: Task) -> bool:
        """Whether the tool may compare this task's files with what another checkout built."""
        return False

    def before_task(self, checkout: "Checkout", task: Task, changed: Sequence[str] | None) -> None:
        if self._last_run_ns is None:
            self._last_run_ns = _last_run_ns(checkout)
            # Now nothing is running. Later, another task could see its inputs being touched.
            for other in checkout.project.contract.tasks:
                if self.trusts_mtimes(checkout, other):
                    with suppress(SykliError):  # That fails the task itself, if it gets to run.
                        self._refresh(checkout, checkout.inputs_of(other))
        if self.trusts_mtimes(checkout, task):
            paths = [*checkout.inputs_of(task), *checkout.reads_of(task)]
            is_shared = self.shares_builds(checkout, task)
            self._refresh(checkout, paths, set(changed or ()), everything=is_shared)

    def _refresh(
        self,
        checkout: "Checkout",
        paths: Iterable[str],
        changed: set[str] | None = None,
        *,
        everything: bool = False,
    ) -> None:
        root = checkout.project.root
        moved_at = cache(lambda folder: _moved_at(os.path.join(root, folder)))
        for path in paths:
            # Package managers keep their own records by the times in there.
            if path in self._refreshed or "node_modules/" in path:
                continue
            file = os.path.join(root, path)
            try:
                written, arrived = _times(file, path, moved_at)
            except OSError:
                continue
            is_late = changed and path in changed and written < (self._last_run_ns or 0)
            if everything or is_late or arrived > written + _SAVING_NS:
                _touch(file, path, root)
                self._refreshed.add(path)


def _times(file: str, path: str, moved_at: Callable[[str], int]) -> tuple[int, int]:
    """The time that a tool sees, and the latest at which these bytes can have come to `path`."""
    status = os.stat(file)
    moves = (moved_at(folder) for folder in ancestors(path) if folder)
    return status.st_mtime_ns, max(status.st_ctime_ns, os.lstat(file).st_ctime_ns, *moves)


def _moved_at(folder: str) -> int:
    """When a folder was renamed or a link to one was made, neither of which marks its files."""
    status = os.lstat(folder)
    is_moved = os.path.islink(folder) or status.st_ctime_ns > status.st_mtime_ns + _SAVING_NS
    return status.st_ctime_ns if is_moved else 0


def _last_run_ns(checkout: "Checkout") -> int:
    with suppress(OSError):
        return os.stat(os.path.join(checkout.project.state_folder, "receipts")).st_mtime_ns
    return 0


def _touch(file: str, path: str, root: str) -> None:
    real = relative(os.path.realpath(file), root)
    if os.path.isabs(real) or is_within(real, ".git"):
        return
    try:
        os.utime(file)
    except OSError as error:
        message = f"{path} is older than its content, and cannot be touched: {error.strerror}"
        hint = "make it writable; the build tool could otherwise overlook a change in it"
        raise SykliError("stale-mtime", message, hint) from None

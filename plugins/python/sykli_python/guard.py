"""Keeps Python, pytest, mypy and ruff from taking a changed file for the one that they cached.

They go by its mtime, the first three in whole seconds, and its size at most. A file that may have
changed without getting another second is given one before a task starts.
"""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from sykli_core import Guard

if TYPE_CHECKING:
    from sykli_core import Checkout, Task

_SUFFIXES = (".py", ".pyi", ".ipynb")
_SECOND_NS = 1_000_000_000
#: An editor that saves by renaming leaves a ctime this much after the mtime, at most.
_SAVE_NS = 100_000_000
#: File times come from a clock that can lag by this much.
_LAG_SECONDS = 0.02


class StaleCacheGuard(Guard):
    def __init__(self) -> None:
        self._last_look_ns: int | None = None

    def before_task(
        self, checkout: "Checkout", task: "Task", changed: Sequence[str] | None
    ) -> None:
        project = checkout.project
        marker = os.path.join(project.make_state_folder("state"), "python-looked")
        paths: Iterable[str] = changed or ()
        if self._last_look_ns is None:  # A task may import what it does not declare.
            self._last_look_ns = os.stat(marker).st_mtime_ns if os.path.exists(marker) else 0
            paths = {*checkout.files(), *paths}
        elif not paths:
            return
        files = (os.path.join(project.root, path) for path in paths if path.endswith(_SUFFIXES))
        _renew(files, self._last_look_ns)
        with open(marker, "wb") as file:
            file.write(b"\n")


def _renew(files: Iterable[str], last_look_ns: int) -> None:
    suspects = {}
    for file in files:
        with suppress(OSError):
            if _may_be_stale(status := os.stat(file), last_look_ns):
                suspects[file] = status.st_mtime_ns // _SECOND_NS
    now = time.time() - _LAG_SECONDS
    if any(int(now) <= second <= now + 1 for second in suspects.values()):
        time.sleep(int(now + _LAG_SECONDS) + 1 - now)
    for file in suspects:
        with suppress(OSError):
            os.utime(file)


def _may_be_stale(status: os.stat_result, last_look_ns: int) -> bool:
    # On Windows the ctime is when the file was made.
    if max(status.st_ctime_ns, status.st_mtime_ns) <= last_look_ns:
        return False
    second = status.st_mtime_ns // _SECOND_NS
    is_backdated = second < (status.st_ctime_ns - _SAVE_NS) // _SECOND_NS
    return is_backdated or second <= last_look_ns // _SECOND_NS

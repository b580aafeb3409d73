"""Closes two ways to a wrong pass that no contract shows.

Python, pytest and mypy know a cached file by its size and the whole seconds of its mtime, so one
that may have changed within its second is given another. And git ignores the virtual environment,
so no observer sees that a task depends on the packages there.
"""

import os
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from sykli_core import Guard

from . import VENVS

if TYPE_CHECKING:
    from sykli_core import Checkout, Task

_RUNNERS = r"\b(python[\d.]*|pytest|mypy|pyright|uv|poetry|venv)\b"
_SUFFIXES = (".py", ".pyi", ".ipynb")
_SECOND_NS = 1_000_000_000
#: An editor that saves by renaming leaves a ctime this much after the mtime, at most.
_SAVE_NS = 100_000_000
#: File times come from a clock that can lag by this much.
_LAG_SECONDS = 0.02


class PythonGuard(Guard):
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

    def after_task(self, checkout: "Checkout", task: "Task") -> Iterable[str]:
        from glob import glob

        if not re.search(_RUNNERS, task.command):
            return ()
        root, folder = checkout.project.root, checkout.project.folder_of(task)
        steps = folder.split("/") if folder else []
        for depth in range(len(steps), -1, -1):
            for venv in ("/".join([*steps[:depth], name]) for name in VENVS):
                if os.path.isfile(f"{root}/{venv}/pyvenv.cfg"):
                    records = "site-packages/*.dist-info/RECORD"
                    place = "Lib" if os.name == "nt" else "lib/*"
                    found = glob(f"{place}/{records}", root_dir=f"{root}/{venv}")
                    return [f"{venv}/{path.replace(os.sep, '/')}" for path in found]
        return ()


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

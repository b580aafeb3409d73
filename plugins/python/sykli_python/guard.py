"""Guards tasks that run Python.

Python, pytest and mypy know a cached file by its size and the whole seconds of its mtime, so a file
that may have changed within its second is given a later one. And git ignores the virtual
environment, so no observer sees that a task depends on the packages there.
"""

import os
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from sykli_core import SykliError, Task, join
from sykli_core.ecosystems import (
    Dependencies,
    DependencyGuard,
    Layout,
    MtimeGuard,
    ancestors,
    reachable,
)

from . import VENVS

if TYPE_CHECKING:
    from sykli_core import Checkout

#: Programs that are, or may start, Python.
_RUNNERS = r"\b(python[\d.]*|pytest|mypy|pyright|uv|poetry|venv|make)\b"
_SOURCES = (".py", ".pyi", ".ipynb")
#: File times come from a clock that can lag by this much.
_LAG_SECONDS = 0.02


class _SecondsGuard(MtimeGuard):
    """Looks at all Python files whichever task executes, since any script may start Python."""

    #: When files were last looked at in an earlier run. None until this run's first task.
    _last_look: float | None = None

    def before_task(self, checkout: "Checkout", task: Task, changed: Sequence[str] | None) -> None:
        root = checkout.project.root
        marker = os.path.join(checkout.project.make_state_folder("state"), "python-looked")
        paths = set(changed or ())
        if self._last_look is None:
            self._last_look = os.path.getmtime(marker) if os.path.exists(marker) else 0
            paths.update(checkout.files())  # A task may import what it does not declare.
        elif not paths:
            return
        code = [path for path in paths if path.endswith(_SOURCES)]
        stale = {path for path in code if _kept_its_second(f"{root}/{path}", self._last_look)}
        if stale := stale.union(self.backdated(checkout, code)):
            wait = int(self._last_look) + 1 + _LAG_SECONDS - time.time()
            time.sleep(wait if 0 < wait < 2 else 0)
        for path in stale:
            with suppress(SykliError):  # Only the very same size and second would mislead Python.
                self.touch(checkout, [path])
        with open(marker, "wb") as file:
            file.write(b"\n")


class PythonGuard(DependencyGuard, _SecondsGuard):
    manifests = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
    sources = _SOURCES

    def runs_tool(self, task: Task) -> bool:
        return bool(re.search(_RUNNERS, task.command)) and "-m ruff " not in task.command

    def read_dependencies(self, layout: Layout) -> Dependencies:
        from .workspace import find_workspaces, local_needs

        needs = local_needs(find_workspaces(layout))
        return lambda task: reachable(needs, [join("", task.workdir or "")])

    def after_task(self, checkout: "Checkout", task: Task) -> Iterable[str]:
        records = _install_records(checkout, task) if re.search(_RUNNERS, task.command) else ()
        return [*records, *super().after_task(checkout, task)]


def _kept_its_second(file: str, last_look: float) -> bool:
    """Whether a file changed after the last look, yet may have the second that it had then."""
    with suppress(OSError):
        status = os.stat(file)
        # On Windows the ctime is when the file was made.
        has_changed = max(status.st_ctime, status.st_mtime) > last_look
        return has_changed and int(status.st_mtime) <= int(last_look)
    return False


def _install_records(checkout: "Checkout", task: Task) -> list[str]:
    """The RECORD of each package in the nearest virtual environment."""
    from glob import glob

    root, start = checkout.project.root, checkout.project.folder_of(task)
    records = f"{'Lib' if os.name == 'nt' else 'lib/*'}/site-packages/*.dist-info/RECORD"
    for folder in (start, *ancestors(start)):
        for venv in (join(folder, name) for name in VENVS):
            if os.path.isfile(f"{root}/{venv}/pyvenv.cfg"):
                found = glob(records, root_dir=f"{root}/{venv}")
                return [f"{venv}/{path.replace(os.sep, '/')}" for path in found]
    return []

"""Finds the output of a task's last run or hit."""

from contextlib import suppress

from ..errors import SykliError, suggest
from ..project import Project
from .checkout import Checkout
from .entries import Damage
from .recording import log_path
from .store import Stored


def task_log(project: Project, name: str) -> bytes:
    """Both streams of the execution behind the task's last result here, with secrets masked."""
    if name not in project.graph.tasks:
        raise SykliError(
            "unknown-task", f"there is no task '{name}'", suggest(name, project.graph.tasks)
        )
    task = project.graph.tasks[name]
    with Checkout(project) as checkout, suppress(OSError, Damage):
        history = checkout.history(task)
        if history.provenance is None and history.key:
            with open(log_path(checkout, task), "rb") as file:
                return file.read()
        for found in checkout.store.find(history.key) if history.key else ():
            if isinstance(found, Stored):
                return checkout.store.log(found)
    raise SykliError(
        "no-log", f"no output of task '{name}' is kept here", f"run `sykli run --force {name}`"
    )

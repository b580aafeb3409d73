"""`sykli log`."""

import os
import sys

import click

from ..cli import complete_tasks, contract_option, load_project
from ..running.logs import task_log
from ..text import defused, plain_text


@click.command()
@click.argument("task", shell_complete=complete_tasks)
@contract_option
def command(task: str, contract: str | None) -> None:
    """Show the output of TASK's last run here. For a hit, that of the run it came from.

    Exits 0, or 2 if there is no such task or none of its output is kept.
    """
    log = task_log(load_project(contract), task)
    is_shown = sys.stdout.isatty() or os.environ.get("GITHUB_ACTIONS")
    sys.stdout.buffer.write(defused(plain_text(log)).encode() if is_shown else log)

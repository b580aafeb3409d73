"""`sykli list`."""

import shutil
import sys
from typing import Literal

import click
from msgspec import Struct
from rich.cells import cell_len, set_cell_size

from sykli_core import Task, printable
from sykli_core.cli import (
    complete_tasks,
    json_option,
    load_project,
    print_json,
    say,
    split_contract,
)

#: A longer name does not push the other rows' text aside.
_NAME_COLUMN = 40


class TaskList(Struct, kw_only=True):
    """The tasks, as the contract declares them."""

    schema: Literal["sykli-list.v1"] = "sykli-list.v1"
    tasks: list[Task]


@click.command()
@click.argument("words", nargs=-1, metavar="[CONTRACT] [TASK]...", shell_complete=complete_tasks)
@json_option
def list_tasks(words: tuple[str, ...], as_json: bool) -> None:
    """List the tasks, each with its description or else its command.

    A TASK is a name or a wildcard; with none, all are listed.

    Exits 0, or 2 if the contract cannot be used or a TASK matches nothing.
    """
    contract, patterns = split_contract(words)
    graph = load_project(contract, check_lock=False).graph
    tasks = [graph.tasks[name] for name in (graph.named(patterns) if patterns else graph.tasks)]
    if as_json:
        print_json(TaskList(tasks=tasks))
        return
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    names = [printable(task.name) for task in tasks]
    widest = min(_NAME_COLUMN, width // 2)
    column = max((size for size in map(cell_len, names) if size <= widest), default=0)
    for name, task in zip(names, tasks, strict=True):
        start = name + " " * (column - cell_len(name))
        text = printable(" ".join((task.description or task.command).split()))
        if cell_len(text) > (room := width - cell_len(start) - 2):
            text = f"{set_cell_size(text, room - 3)}..." if room > 3 else ""
        say(f"{start}  {text}".rstrip())

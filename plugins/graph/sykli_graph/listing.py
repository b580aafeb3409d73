"""`sykli list`."""

import shutil
import sys
from typing import Literal

import click
from msgspec import Struct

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
    names = [printable(task.name) for task in tasks]
    column = max((len(name) for name in names if len(name) <= _NAME_COLUMN), default=0)
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    for name, task in zip(names, tasks, strict=True):
        text = " ".join((task.description or task.command).split())
        line, room = f"{name:{column}}  {text}", max(width, len(name) + 4)
        say(line if len(line) <= room else f"{line[: room - 3]}...")

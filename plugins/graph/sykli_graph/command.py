"""`sykli graph`."""

import click

from sykli_core.cli import (
    complete_tasks,
    json_option,
    load_project,
    print_json,
    say,
    split_contract,
)

from .formats import FORMATS
from .picture import take_picture


@click.command()
@click.argument("words", nargs=-1, metavar="[CONTRACT] [TASK]...", shell_complete=complete_tasks)
@click.option("--format", "form", type=click.Choice(list(FORMATS)), default="tree")
@click.option("--reduce", "reduced", is_flag=True, help="Leave out edges that others imply.")
@json_option
def graph(words: tuple[str, ...], form: str, reduced: bool, as_json: bool) -> None:
    """Draw tasks and what they need; with none named, all.

    The critical path is the chain that takes longest, by each task's last execution here. No
    number of jobs makes a full run quicker than it.
    """
    contract, patterns = split_contract(words)
    picture = take_picture(load_project(contract, check_lock=False), patterns, reduced=reduced)
    if as_json:
        print_json(picture)
        return
    for line in FORMATS[form](picture):
        say(line)

"""`sykli run`."""

import os
import sys
from contextlib import redirect_stdout

import click

from ..engine.running import run
from ..hooks import ReporterProvider
from . import (
    complete_tasks,
    json_option,
    load_project,
    print_json,
    say,
    split_contract,
    stop_on_signals,
)


class CommandWithArguments(click.Command):
    """Keeps what follows `--` apart from the task names."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["arguments"] = args[end + 1 :]
        return rest


@click.command(cls=CommandWithArguments)
@click.argument(
    "words",
    nargs=-1,
    metavar="[CONTRACT] [TASK]... [-- ARGUMENT...]",
    shell_complete=complete_tasks,
)
@click.option("--base", metavar="REF", help="Run only what the branch affects since it left REF.")
@click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Tasks at once. Default: cores + 2.",
)
@click.option("--force", is_flag=True, help="Execute every task, whatever is stored.")
@click.option("--fail-fast", is_flag=True, help="Stop everything at the first failure.")
@click.option(
    "--reporter",
    "reporters",
    multiple=True,
    metavar="NAME[=PATH]",
    help="Add a reporter. Repeatable.",
)
@json_option
def command(
    words: tuple[str, ...],
    arguments: list[str],
    base: str | None,
    jobs: int | None,
    force: bool,
    fail_fast: bool,
    reporters: tuple[str, ...],
    as_json: bool,
) -> None:
    """Run tasks and what they need, reusing results that still hold.

    A TASK is a name or a wildcard; with none, all run. ARGUMENTs are added to the named tasks'
    commands, which are then not cached.

    Exits 0 if all passed, 1 if any failed, and 2 if the graph could not be evaluated.
    """
    contract, tasks = split_contract(words)
    project = load_project(contract)
    installed = project.plugins.provided(ReporterProvider)
    # The core alone has no console, and is still usable.
    usual = [
        each for each in project.settings.core.reporters if each != "console" or each in installed
    ]
    with stop_on_signals() as should_stop:
        # Under --json, whatever a reporter prints must stay out of the document.
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            result = run(
                project,
                tasks,
                base=base,
                arguments=arguments,
                jobs=jobs,
                force=force,
                fail_fast=fail_fast,
                reporters=dict.fromkeys((*usual, *reporters)),
                should_stop=should_stop,
            )
        if as_json:
            print_json(result.receipt)
        else:
            say(f"receipt: {os.path.relpath(result.path)}", dim=True)
    sys.exit(0 if result.ok else 1)

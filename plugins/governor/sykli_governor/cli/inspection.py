"""The subcommands that change no loop."""

import json
import os
from importlib.resources import files

import click

from sykli_core import SykliError, plain_text
from sykli_core.cli import current_site, json_option, load_project, print_json, say

from ..engine.turn import look, unstarted
from ..model import clock
from ..rules.variety import HARNESS
from ..storage.lookup import DEFAULT_FILE, checked_name, find_target, read_definition
from ..storage.store import Store
from .documents import LoopLog
from .options import count, loop_argument
from .view import EXIT_CODES, conclude, say_lines, show_details


@click.command()
@click.argument("file", default=DEFAULT_FILE)
def init(file: str) -> None:
    """Write a commented loop file, by default loop.toml.

    Exits 0 if it is written, and 2 if FILE exists or on another error.
    """
    file = file if file.endswith(".toml") else f"{file}.toml"
    checked_name(os.path.basename(file).removesuffix(".toml"))
    tasks = json.dumps(list(load_project(None).graph.tasks), ensure_ascii=False)
    template = (files(__package__) / "loop.toml").read_text(encoding="utf-8")
    if os.path.lexists(file):
        raise SykliError("file-exists", f"{file} is already there", "edit it, or give another name")
    os.makedirs(os.path.dirname(file) or ".", exist_ok=True)
    with open(file, "x", encoding="utf-8") as stream:
        stream.write(template.replace('["test"]', tasks, 1))
    say(f"wrote: {file}")
    say(f"next: put your command in it, then run `sykli govern run {file}`")


@click.command()
@loop_argument
@json_option
def size(loop: str | None, as_json: bool) -> None:
    """Show a loop's variety, the harness that it needs, and any gaps.

    Exits 0 if there are no gaps, 1 if there are, and 2 on an error.
    """
    site = current_site()
    target = find_target(site, loop)
    outcome = look(site, target)
    origin = outcome.record.origin if outcome.record else None
    if definition := read_definition(site, target, origin):
        outcome = unstarted(target.name, definition)
    if outcome.record and not as_json:
        say(f"variety: {outcome.record.variety} ({outcome.record.variety_reason})")
        say(f"harness: {HARNESS[outcome.record.variety]}")
        if not outcome.refusals:
            return
    conclude(outcome, as_json=as_json, code=int(bool(outcome.refusals)))


@click.command(help=f"Show where a loop stands. It runs and writes nothing.\n\n{EXIT_CODES}")
@loop_argument
@json_option
def status(loop: str | None, as_json: bool) -> None:
    outcome = look(current_site(), find_target(current_site(), loop))
    if outcome.record and not as_json:
        show_details(outcome.record, outcome.folder)
    conclude(outcome, as_json=as_json)


@click.command()
@loop_argument
@click.option("--attempt", type=count, metavar="N", help="Show that attempt's output instead.")
@json_option
def log(loop: str | None, attempt: int | None, as_json: bool) -> None:
    """Show every decision and reading of a loop, oldest first.

    Exits 0, or 2 on an error.
    """
    site = current_site()
    target = find_target(site, loop)
    store = Store(site, target.name)
    if attempt:
        record = look(site, target).record
        name = f"attempts/{record.round if record else 1}-{attempt}.log"
        if not os.path.exists(store.path(name)):
            hint = "output is kept only for attempts that the governor ran to their end"
            raise SykliError("no-log", f"no output of attempt {attempt} is kept", hint)
        text = plain_text(store.read(name))
        if as_json:
            print_json(LoopLog(target.name, output=text))
        else:
            say_lines(text)
    elif as_json:
        print_json(LoopLog(target.name, events=[*store.events()]))
    else:
        for event in store.events():
            say(f"{event.revision:>4}  {clock.shown(event.at)}  {event.state:<13}  {event.line}")

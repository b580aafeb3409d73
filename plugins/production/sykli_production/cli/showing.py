"""Prints a view, for people or as JSON."""

import os
import shlex

import click

from sykli_core import format_duration, plain_text
from sykli_core.cli import print_json, say

from ..documents import Available
from ..engine.views import View
from ..storage.identity import short

_COLOURS = {
    "satisfied": "green",
    "delivered": "green",
    "failed": "red",
    "indeterminate": "red",
    "unavailable": "red",
    "damaged": "red",
    "running": "cyan",
}
_LOG_LINES = 20


def show(view: View, *, as_json: bool, summary: bool = False) -> None:
    if as_json:
        print_json(view.summary() if summary else view.document())
        return
    production = view.production
    say(f"production: {short(production.id)} of {production.request.target}")
    width = max(map(len, view.states), default=0)
    for name, state in view.states.items():
        say_in_colour(f"  {state.kind:13} {name:{width}}  {_remark(view, name)}", state.kind)
    for name, state in view.states.items():
        if state.attempt and state.kind in ("failed", "indeterminate"):
            _show_end_of_log(view, name, state.attempt)
    for name, each in view.delivery.items():
        if isinstance(each.availability, Available):
            path = os.path.relpath(each.availability.locations[0])
            say(f"product: {name} is {path}{'' if view.is_complete else ' (not fully checked)'}")
        else:
            say(f"product: {name} is unavailable: {each.availability.reason}", fg="red")
    say_in_colour(f"{view.verdict}: {_conclusion(view)}", view.verdict)
    if step := view.next_step():
        say(f"next: {command_line(step)}")


def say_in_colour(line: str, state: str) -> None:
    say(line.rstrip(), fg=_COLOURS.get(state), reset=state in _COLOURS)


def say_log(lines: list[str], indent: str = "") -> None:
    for line in lines:
        say(indent + line.expandtabs())


def command_line(arguments: str) -> str:
    """A `sykli` command to suggest, with the `--store` that the current command was given."""
    store = click.get_current_context().params.get("store")
    return f"sykli {arguments}" + (f" --store {shlex.quote(store)}" if store else "")


def _remark(view: View, name: str) -> str:
    state = view.states[name]
    if state.attempt is None:
        return "; ".join(dict.fromkeys(reason.message for reason in state.reasons))
    attempt = view.production.history.attempts[state.attempt]
    if failure := view.failure(name):
        remark = failure.message
    elif attempt.observation:
        remark = format_duration(attempt.observation.duration_ms)
    elif state.kind == "running":
        remark = f"process {attempt.started.process}"
    else:
        remark = "its executor died without recording a result"
    return f"attempt {short(attempt.id)}, {remark}"


def _show_end_of_log(view: View, name: str, attempt: str) -> None:
    if lines := plain_text(view.production.log(attempt)).splitlines():
        whole = command_line(f"diagnostics {short(view.production.id)} {name}")
        is_cut = len(lines) > _LOG_LINES
        say(f"output: {name}" + (f" (only the end; see `{whole}`)" if is_cut else ""))
        say_log(lines[-_LOG_LINES:], "  ")


def _conclusion(view: View) -> str:
    if view.is_delivered:
        return "every required check passed, and every product is whole"
    if view.is_complete:
        return "every required check passed, but a product's bytes are gone or altered"
    total = len(view.states)
    return f"{total - len(view.outstanding)} of {total} operations satisfied"

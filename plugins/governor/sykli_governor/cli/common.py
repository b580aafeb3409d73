"""Options and steps that several subcommands share."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from sykli_core import SykliError, printable, secret_values
from sykli_core.cli import complete_tasks, current_site, stop_on_signals

from .. import clock
from ..activation import Activation
from ..definition import DEFAULT_ATTEMPTS, DEFAULT_CAP, Budget, Loop, Metric, Strategy
from ..ledger import user_name
from ..record import digest
from ..shell import INSIDE_LOOP
from ..targets import Target, checked_name, find_target
from ..turns import Caller, Outcome, take_turn
from .view import Screen, show

F = TypeVar("F", bound=Callable[..., Any])
_SHORTEST_SECRET = 8


def text(value: str) -> str:
    """Words that can go into a record, which is UTF-8."""
    if value.encode(errors="replace").decode() != value:
        raise SykliError("usage", f"'{value}' is not valid UTF-8", "type it again")
    return value


def duration(value: str) -> str:
    clock.seconds(value)
    return value


def moment(value: str) -> str:
    clock.moment(value, 0)
    return value


COUNT = click.IntRange(1, 10**9)
EFFECTS = click.Choice(["local", "external", "release"])
loop_argument = click.argument("loop", required=False)


def options(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def text_option(flag: str, metavar: str, help: str, **more: Any) -> Callable[[F], F]:
    return click.option(flag, metavar=metavar, help=help, **{"type": text, **more})


def inline_options(function: F) -> F:
    """The options that define a loop without a file."""
    decorate: Callable[[F], F] = options(
        text_option(
            "--until",
            "TASK",
            "Loop, without a loop file, until this task verifies. Repeatable.",
            multiple=True,
            shell_complete=complete_tasks,
        ),
        text_option("--name", "NAME", "The loop's name. Default: until-TASK."),
        text_option(
            "--protect", "PATTERN", "Files that must not change. Repeatable.", multiple=True
        ),
        text_option("--attempts", "N", f"The budget. Default: {DEFAULT_ATTEMPTS}.", type=COUNT),
        text_option("--elapsed", "TIME", "The budget in time, such as 30m.", type=duration),
        text_option(
            "--cap", "N", f"Attempts without progress to allow. Default: {DEFAULT_CAP}.", type=COUNT
        ),
        text_option("--metric", "COMMAND", "Prints a number that should go down."),
    )
    return decorate(function)


def activation_options(function: F) -> F:
    decorate: Callable[[F], F] = options(
        text_option("--activation-id", "ID", "A second delivery with this id does nothing."),
        text_option("--expected-revision", "N", "Refuse if the loop has moved on.", type=int),
    )
    return decorate(function)


def target_of(word: str | None, given: dict[str, Any], command: Sequence[str] = ()) -> Target:
    """The loop that `--until` and its options define, or else the one that `word` names."""
    until = tuple(given["until"])
    terms = ("protect", "attempts", "elapsed", "cap", "metric", "timeout")
    stated = [f"--{name}" for name in terms if given.get(name)] + ["a command"] * bool(command)
    if not until:
        if stray := stated + ["--name"] * bool(given["name"]):
            hint = "write `sykli govern run --until TASK -- COMMAND`, or put it in the loop file"
            raise SykliError("usage", f"{stray[0]} needs --until", hint)
        return find_target(current_site(), word)
    if word:
        hint = "put the command after `--`, and name the loop with --name"
        raise SykliError("usage", f"'{word}' does not go with --until", hint)
    line = _command_line(command) if command else ""
    label = printable(line if len(line) <= 60 else f"{line[:45]}... ({digest(line, 6)})")
    loop = Loop(
        objective=f"Make {', '.join(until)} pass",
        sensor=until,
        protect=tuple(filter(None, given["protect"])),
        budget=Budget(attempts=given["attempts"] or DEFAULT_ATTEMPTS, elapsed=given["elapsed"]),
        no_progress_cap=given["cap"],
        timeout=given.get("timeout"),
        progress_metric=Metric(run=given["metric"], direction="down") if given["metric"] else None,
        strategy=(Strategy(id=label, run=line),) if line else (),
    )
    usual = re.sub(r"[^\w.+-]", "_", f"until-{'+'.join(sorted(set(until)))}")[:100]
    return Target(checked_name(given["name"] or usual), inline=loop, is_bare=not stated)


def _command_line(words: Sequence[str]) -> str:
    """One word is a line of shell; several are a program and its arguments."""
    for word in words:
        text(word)
    if len(words) == 1 and not os.path.exists(words[0]):
        return words[0]
    # The caller's shell has expanded "$API_KEY", and its value must not reach the record.
    names = {
        value: name
        for name, value in os.environ.items()
        if len(value) >= _SHORTEST_SECRET and name.isidentifier() and secret_values({name: value})
    }
    secret = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"

    def quoted(word: str) -> str:
        pieces = filter(None, re.split(f"({secret})", word))
        return "".join(f'"${names[p]}"' if p in names else shlex.quote(p) for p in pieces) or "''"

    return " ".join(map(quoted, words))


def require_owner() -> None:
    if inside := os.environ.get(INSIDE_LOOP):
        message = f"this is for a loop's owner, and was run by a command of loop '{inside}'"
        raise SykliError("not-owner", message, "run it from your own shell")


def turn(
    target: Target,
    action: Callable[[Activation], None],
    screen: Screen,
    *,
    by: str | None = None,
    **caller: Any,
) -> Outcome:
    def watched(activation: Activation) -> None:
        screen.record = activation.record
        action(activation)

    with stop_on_signals() as should_stop:
        who = Caller(by or user_name(), tell=screen.tell, should_stop=should_stop, **caller)
        outcome = take_turn(current_site(), target, who, watched)
        if should_stop():
            show(outcome, err=True)
    return outcome

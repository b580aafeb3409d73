"""The owner's subcommands. Each exits 0 once the decision is recorded, and 1 if it is refused."""

from collections.abc import Callable
from typing import Any, get_args

import click

from sykli_core import SykliError
from sykli_core.cli import current_site, json_option

from .. import steering
from ..activation import PAUSE_REQUEST, Activation
from ..ledger import user_name
from ..record import Verdict
from ..store import Store
from ..targets import find_target
from ..turns import Outcome
from .common import loop_argument, moment, options, require_owner, text, text_option, turn
from .view import REFUSED, Screen, conclude

_owner_options: Callable[[Callable[..., None]], Callable[..., None]] = options(
    loop_argument, text_option("--by", "NAME", "Who decides. Default: your user name."), json_option
)


def _steer(given: dict[str, Any], action: Callable[[Activation], None], **caller: Any) -> Outcome:
    require_owner()
    target, screen = find_target(current_site(), given["loop"]), Screen(err=given["as_json"])
    return turn(target, action, screen, by=given["by"], role="steer", **caller)


@click.command()
@click.argument("words", metavar="TEXT", type=text)
@_owner_options
def answer(words: str, **given: Any) -> None:
    """Answer the loop's question. The next attempt finds TEXT in its feedback."""
    if not words.strip():
        raise SykliError("usage", "the answer is empty", "say what the loop should do")
    conclude(_steer(given, lambda each: steering.answer(each, words)), as_json=given["as_json"])


@click.command()
@click.option(
    "--changes", is_flag=True, help="Approve edits to the loop, the contract and protected files."
)
@click.option("--verdict", type=click.Choice(get_args(Verdict)), help="Default: accepted.")
@text_option("--scope", "ID", "Only this strategy, or `completion`. Repeatable.", multiple=True)
@text_option("--rationale", "TEXT", "Why.", default="")
@text_option("--wrongness-response", "TEXT", "What to do if it proves harmful.", default="")
@text_option("--standing", "TIME", "Cover any code until then, or for that long.", type=moment)
@_owner_options
def accept(changes: bool, verdict: Verdict | None, **given: Any) -> None:
    """Give a verdict on risky work, or approve changes.

    A verdict covers the code as it is now, unless it is standing.
    """
    terms = [given[name] for name in ("scope", "rationale", "wrongness_response", "standing")]
    if changes and (verdict or given["scope"] or given["standing"]):
        raise SykliError("usage", "--changes gives no verdict", "run `accept` again without it")

    def action(activation: Activation) -> None:
        if changes:
            steering.accept_changes(activation, find_target(current_site(), given["loop"]))
        else:
            steering.accept(activation, verdict or "accepted", *terms)

    conclude(_steer(given, action), as_json=given["as_json"])


@click.command()
@text_option("--reason", "TEXT", "Why.", default="")
@_owner_options
def pause(reason: str, **given: Any) -> None:
    """Pause the loop until `resume`. A running loop first ends its attempt."""
    why = f"paused by {given['by'] or user_name()}" + (f": {reason}" if reason else "")
    outcome = _steer(given, lambda activation: steering.pause(activation, why))
    if [each.rule for each in outcome.refusals] == ["one-writer"]:
        Store(current_site(), outcome.name).write(PAUSE_REQUEST, why.encode())
        remark = "the loop is running, and will pause when its attempt ends"
        outcome = outcome._replace(refusals=(), allowed=True, remark=remark)
    conclude(outcome, as_json=given["as_json"])


@click.command()
@click.option(
    "--extend", is_flag=True, help="Raise a spent budget or a reached cap by as much again."
)
@click.option("--renew", is_flag=True, help="Move the review horizon on.")
@click.option("--effect", type=click.Choice(["done", "retry"]), help="Settle an effect in doubt.")
@_owner_options
def resume(extend: bool, renew: bool, effect: Any, **given: Any) -> None:
    """Lift a pause or a limit, or restore a damaged record. `run` or `wake` then goes on."""
    grants = steering.Grants(extend, renew, effect)
    outcome = _steer(given, lambda activation: steering.resume(activation, grants), restore=True)
    conclude(outcome, as_json=given["as_json"])


@click.command()
@text_option("--reason", "TEXT", "Why, or what takes its place.", default="")
@text_option("--dead-end", "PROOF", "Why no answer, delay, event, retry or fallback can help.")
@_owner_options
def retire(reason: str, dead_end: str | None, **given: Any) -> None:
    """End the loop, and stop what it keeps running. Exits 1 if anything is left over."""
    why = f"retired by {given['by'] or user_name()}" + (f": {reason}" if reason else "")
    outcome = _steer(given, lambda activation: steering.retire(activation, why, dead_end))
    leftovers = outcome.record.leftovers if outcome.record and outcome.allowed else []
    remark = f"left over: {'; '.join(leftovers)}" if leftovers else ""
    conclude(
        outcome._replace(remark=remark),
        as_json=given["as_json"],
        code=REFUSED if leftovers else None,
    )

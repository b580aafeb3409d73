"""The subcommands that move a loop on."""

import os
import sys
from typing import Any, get_args

import click
import msgspec

from sykli_core import Site, SykliError
from sykli_core.cli import current_site, fail, json_option, print_json, say

from .. import asking, children, driving, turns, waiting
from ..activation import Activation
from ..definition import WakeSource, Workstream
from ..feedback import feedback
from ..loopfile import read_loop
from ..record import ENDED, Move, digest
from ..targets import find_target
from .common import (
    EFFECTS,
    activation_options,
    duration,
    inline_options,
    loop_argument,
    moment,
    require_owner,
    target_of,
    text_option,
    turn,
)
from .view import Screen, conclude, show

#: Seconds that a child waits for its siblings' reports to be written.
_CHILD_PATIENCE = 120
_HOOK_FAILED = 1
_allowed_effects = click.option(
    "--effects", type=EFFECTS, default="release", help="The widest effects that it may start."
)
_quiet = click.option("-q", "--quiet", is_flag=True, help="Do not show the strategy's output.")


def _delivery(given: dict[str, Any]) -> dict[str, Any]:
    """What identifies an activation, for `Caller`."""
    asked = {
        name: value for name, value in given.items() if name not in ("as_json", "quiet", "loop")
    }
    return {
        "activation_id": given["activation_id"],
        "expected_revision": None if given.get("workstream") else given["expected_revision"],
        "payload": digest(ascii(sorted(asked.items()))),
    }


class _WithCommand(click.Command):
    """Keeps what follows `--` apart from the loop's name."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["command"] = args[end + 1 :]
        return rest


@click.command(cls=_WithCommand)
@click.argument("loop", required=False, metavar="[LOOP] [-- COMMAND...]")
@inline_options
@text_option("--timeout", "TIME", "The longest that one attempt may take.", type=duration)
@click.option("--again", is_flag=True, help="End this round, and start anew with fresh counts.")
@click.option("--fallback", is_flag=True, help="Go up to the next fallback now.")
@_allowed_effects
@activation_options
@_quiet
@json_option
def run(**given: Any) -> None:
    """Start or resume a loop, until it completes or must wait.

    \b
    Exits 0  completed
          1  refused or frozen
          2  the loop cannot be evaluated
          3  unfinished: waiting or paused
          4  ended without completion
    """
    target = target_of(given["loop"], given, given["command"])
    if given["until"] and not "".join(given["command"]).strip():
        hint = "write `sykli govern run --until TASK -- COMMAND`"
        raise SykliError("usage", "there is no command to repeat", hint)
    if given["again"]:
        require_owner()
    screen = Screen(err=given["as_json"], quiet=given["quiet"])
    orders = driving.Orders(screen.watch, given["effects"], given["fallback"])

    def action(activation: Activation) -> None:
        if activation.record.loop.is_driven:
            driving.drive(activation, orders)
        else:
            _look_again(activation)

    outcome = turn(target, action, screen, role="drive", again=given["again"], **_delivery(given))
    conclude(outcome, as_json=given["as_json"])


def _look_again(activation: Activation) -> None:
    driving.refuse_if_outdated(activation)
    if activation.next_step():
        activation.remark = "no strategy has a command, so the next move is an agent's to ask for"


@click.command()
@loop_argument
@text_option("--event", "ID", "The event that has come. An id counts once.")
@_allowed_effects
@activation_options
@_quiet
@json_option
def wake(**given: Any) -> None:
    """Move a waiting loop on if its time or event has come. For cron, systemd and CI.

    It never starts a loop, and runs nothing for one that has ended or spent its budget.
    Exits as `run` does.
    """
    target = find_target(current_site(), given["loop"])
    screen = Screen(err=given["as_json"], quiet=given["quiet"])

    def action(activation: Activation) -> None:
        record, event = activation.record, given["event"]
        causes = [each.rule for each in record.wait.refusals] if record.wait else []
        if record.state in ENDED or "budget" in causes:
            return
        if event and not waiting.deliver_event(activation.ledger, event):
            activation.remark = f"event {event} is not awaited, or has come before"
            return
        turns.reconcile(activation, target)
        if record.loop.is_driven:
            driving.drive(activation, driving.Orders(screen.watch, given["effects"]))
        else:
            _look_again(activation)

    conclude(
        turn(target, action, screen, role="steer", **_delivery(given)), as_json=given["as_json"]
    )


@click.command()
@click.argument("move", type=click.Choice(get_args(Move)), metavar="MOVE")
@loop_argument
@inline_options
@text_option("--strategy", "ID", "The strategy to go up to, or whose effect to fire.")
@click.option("--effects", type=EFFECTS, help="How far the move reaches. Default: local.")
@text_option("--effect-key", "KEY", "Names an external effect, which fires once.", default="")
@click.option("--wait", type=click.Choice(["human", "time", "event"]), help="With stop: hand over.")
@text_option("--question", "TEXT", "With stop: wait for a person's answer.", default="")
@text_option("--who", "NAME", "The person to ask. Default: the loop's owner, or you.", default="")
@text_option("--at", "TIME", "With stop: wait until then, or for that long.", type=moment)
@text_option("--source", "NAME", "With stop: wait for an event from there.", default="")
@text_option("--deadline", "TIME", "When to give up on the event.", type=moment)
@text_option("--children", "FILE", "With stack: a TOML file of [[workstreams]].")
@text_option("--workstream", "ID", "Ask as this child.")
@text_option("--runtime-status", "WORD", "What the agent's runtime says. The record overrides it.")
@activation_options
@json_option
def ask(**given: Any) -> None:
    """Ask whether a MOVE is allowed: stay, down, up, stack or stop.

    The governor takes its own reading first, and an allowed stay, down or up counts as an attempt.
    Exits 0 if the move is allowed or the loop has just completed, and 1 if it is refused.
    """
    target, child = target_of(given["loop"], given), given["workstream"]
    source = WakeSource(**{n: given[n] for n in ("who", "question", "at", "source", "deadline")})
    implied = {"human": source.question or source.who, "time": source.at, "event": source.source}
    wait = given["wait"] or next((kind for kind, sign in implied.items() if sign), None)
    if wait and given["move"] != "stop":
        raise SykliError("usage", "only `stop` hands over to a wait", "write `ask stop`")
    if given["move"] in ("down", "up", "stop") and given["effects"] not in (None, "local"):
        raise SykliError("usage", "only `stay` fires an effect", "write `ask stay`")
    contracts = _read_children(given["children"]) if given["children"] else None
    request = asking.Request(
        given["move"],
        given["strategy"],
        given["effects"] or ("external" if given["effect_key"] else None),
        given["effect_key"],
        wait,
        source,
        contracts,
        given["runtime_status"],
    )

    def action(activation: Activation) -> None:
        if child:
            revision = given["expected_revision"]
            children.child_move(activation, child, request.move, revision, contracts or ())
        else:
            asking.ask(activation, request)

    patience, screen = _CHILD_PATIENCE if child else 0, Screen(err=given["as_json"])
    outcome = turn(
        target, action, screen, by=child, role="ask", patience=patience, **_delivery(given)
    )
    outcome = outcome._replace(allowed=bool(outcome.allowed))
    if outcome.allowed and outcome.state != "completed" and not given["as_json"]:
        if outcome.record and outcome.failures and request.move != "stop":
            for line in feedback(outcome.record, outcome.failures).splitlines():
                say(line.expandtabs())
        say(f"allowed: {request.move}", fg="green")
        if outcome.state == "active":
            return
    conclude(outcome, as_json=given["as_json"])


def _read_children(path: str) -> tuple[Workstream, ...]:
    loop, faults = read_loop(path)
    if faults:
        raise SykliError("invalid-loop", f"{path} is not valid", "correct these", faults)
    return loop.workstreams


@click.command()
@loop_argument
@text_option("--workstream", "ID", "The child that reports.", required=True)
@text_option("--report-id", "ID", "A report with this id is admitted once.", required=True)
@text_option("--activation-id", "ID", "The child's activation.", default="1")
@text_option(
    "--expected-revision", "N", "The revision that it works from.", type=int, required=True
)
@text_option("--summary", "TEXT", "What it did and found.", default="")
@text_option("--changed", "PATH", "A file that it changed. Repeatable.", multiple=True)
@click.option("--done", is_flag=True, help="Its work is finished. The parent checks that.")
@json_option
def report(loop: str | None, as_json: bool, **given: Any) -> None:
    """File a child's report. Exits 0 if it is admitted, and 1 if not; it is kept either way."""
    names = ("workstream", "activation_id", "report_id", "expected_revision", "summary", "changed")
    filed = children.Report._make(given[name] for name in (*names, "done"))
    outcome = turn(
        find_target(current_site(), loop),
        lambda activation: children.admit_report(activation, filed),
        Screen(err=as_json),
        by=filed.workstream,
        role="steer",
        patience=_CHILD_PATIENCE,
    )
    conclude(outcome, as_json=as_json)


class _Hook(click.Command):
    """Exit code 2 would keep an agent from ever stopping, so every error exits 1."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except (click.ClickException, SykliError) as error:
            fail(SykliError("usage", str(error)), as_json=False, code=_HOOK_FAILED)

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except SykliError as error:
            fail(error, as_json=False, code=_HOOK_FAILED)
        except OSError as error:
            fail(SykliError("system-error", str(error)), as_json=False, code=_HOOK_FAILED)


class _HookInput(msgspec.Struct):
    cwd: str = ""


@click.command("stop-hook", cls=_Hook)
@loop_argument
@inline_options
def stop_hook(**given: Any) -> None:
    """Be a Stop hook for Claude Code.

    It sends the agent back to work for as long as another attempt is legal.
    """
    sent = b"" if sys.stdin.isatty() else sys.stdin.buffer.read().strip()
    try:
        folder = msgspec.json.decode(sent or b"{}", type=_HookInput).cwd
    except (msgspec.DecodeError, UnicodeError) as error:
        raise SykliError("usage", f"standard input is not a hook's JSON: {error}") from None
    # The agent may have changed folder, even into another project.
    if folder := os.environ.get("CLAUDE_PROJECT_DIR") or folder:
        os.chdir(folder)
        click.get_current_context().find_root().obj = Site()
    target = target_of(given["loop"], given)
    outcome = turn(target, asking.keep_going, Screen(err=True), role="ask")
    if outcome.allowed and outcome.record:
        reason = f"The checks do not pass yet.\n\n{feedback(outcome.record, outcome.failures)}"
        print_json({"decision": "block", "reason": reason})
    else:
        show(outcome, err=True)

"""What a person and a program see of a loop, and the exit code that goes with it."""

import os
import sys
from typing import NoReturn

import msgspec

from sykli_core import PolicyRefusal, plain_text
from sykli_core.cli import print_json, say

from .. import clock, progress
from ..documents import ChildSummary, LoopStatus, StrategyStatus
from ..feedback import feedback
from ..pages import budget_used, next_activation, trend
from ..policies import FOR_THE_OWNER, SEPARATOR
from ..record import ENDED, Event, Record
from ..turns import Outcome

COMPLETED, REFUSED, UNFINISHED, ABANDONED = 0, 1, 3, 4
_COLOURS = {"completed": "green", "superseded": "red", "blocked_terminal": "red"}
_LONGEST_LINE = 1 << 16


class Screen:
    """Shows events as they happen. Under `--json` they go to standard error."""

    def __init__(self, *, err: bool, quiet: bool = False):
        self._err, self._quiet = err, quiet
        self._partial = b""
        self.record: Record | None = None

    def tell(self, event: Event) -> None:
        if event.kind in ("result", "reading"):
            say(f"  {event.text}", err=self._err)
            is_unfinished = self.record and self.record.reading and not self.record.reading.passed
            if event.kind == "reading" and self.record and is_unfinished and trend(self.record):
                say(f"  trend: {trend(self.record)}", err=self._err, dim=True)
        elif event.kind == "warning":
            say(f"warning: {event.text}", err=self._err, fg="yellow")
        elif event.kind != "detail" and not (event.kind == "state" and event.state != "active"):
            say(event.text, err=self._err, bold=event.kind in ("attempt", "move"))

    def watch(self, chunk: bytes) -> None:
        """Show a strategy's output as plain text. An empty chunk ends it."""
        if self._quiet:
            return
        data = self._partial + chunk
        end = len(data) if not chunk or len(data) > _LONGEST_LINE else data.rfind(b"\n") + 1
        self._partial = data[end:]
        for line in plain_text(data[:end]).splitlines():
            say(f"  | {line.expandtabs()}", err=self._err, dim=True)


def refusals_of(outcome: Outcome) -> list[PolicyRefusal]:
    wait = outcome.record.wait if outcome.record else None
    refusals = outcome.refusals or (wait.refusals if wait and outcome.state != "paused" else [])
    return [
        msgspec.structs.replace(each, message=line)
        for each in refusals
        for line in each.message.split(SEPARATOR)
    ]


def exit_code(outcome: Outcome) -> int:
    if outcome.refusals or outcome.allowed is False:
        return REFUSED
    if outcome.allowed or outcome.state == "completed":
        return COMPLETED
    if outcome.state in ENDED:
        return ABANDONED
    is_frozen = any(each.rule not in FOR_THE_OWNER for each in refusals_of(outcome))
    return REFUSED if is_frozen else UNFINISHED


def document(outcome: Outcome) -> LoopStatus:
    record, now = outcome.record, clock.now()
    basics = LoopStatus(
        name=outcome.name,
        state=outcome.state,
        canonical_revision=record.canonical_revision if record else None,
        variety=record.variety if record else None,
        health=progress.loop_health(record, now) if record else "unknown",
        strategies=[],
        refusals=refusals_of(outcome),
        allowed=outcome.allowed,
        remark=outcome.remark,
        folder=outcome.folder,
    )
    if record is None:
        return basics
    loop = record.loop
    strategies = [
        StrategyStatus(
            id=each.id,
            attempts=(tally := record.tally(each)).attempts,
            deficient_windows=tally.deficient,
            no_progress_cap=progress.cap_of(record, each),
            last_delta=tally.last_delta,
            health=progress.health(record, each),
        )
        for each in loop.strategies
    ]
    return msgspec.structs.replace(
        basics,
        strategies=strategies,
        objective=loop.objective,
        variety_reason=record.variety_reason,
        reason=record.transition.text if record.transition else "",
        round=record.round,
        cycle=record.cycle,
        move=record.move,
        strategy=record.current.id,
        attempts=record.attempts,
        elapsed_seconds=round(record.elapsed_by(now), 3),
        criteria=record.reading.criteria if record.reading else {},
        receipt=record.reading.receipt if record.reading else None,
        trend=record.trend,
        wait=record.wait and msgspec.structs.replace(record.wait, refusals=[]),
        lease=record.lease,
        probes=record.probes,
        effects={key: claim.outcome for key, claim in record.claims.items()},
        children={
            name: ChildSummary(each.status, each.revision, each.expires_at)
            for name, each in record.children.items()
        },
        acceptance=record.acceptance,
        leftovers=record.leftovers,
        feedback=feedback(record, outcome.failures) if outcome.failures else "",
    )


def show(outcome: Outcome, *, err: bool = False) -> None:
    record, refusals = outcome.record, refusals_of(outcome)
    is_own_state = record and record.state == outcome.state and record.transition
    why = f": {record.transition.text}" if record and record.transition and is_own_state else ""
    if refusals or outcome.state in ("active", "verifying"):
        why = ""
    elif record and record.wait and outcome.state != "paused":
        why = f": {record.wait.condition}"
    say(f"{outcome.state}{why}", err=err, fg=_COLOURS.get(outcome.state, "yellow"), bold=True)
    if outcome.remark and all(outcome.remark != each.message for each in refusals):
        say(outcome.remark, err=err)
    for each in refusals:
        say(f"refused ({each.rule}): {each.message}", err=err, fg="red")
    hints = dict.fromkeys(each.hint for each in refusals if each.hint)
    for hint in hints:
        say(f"hint: {hint}", err=err)
    if record and record.admitted_at and not refusals and outcome.state not in ENDED:
        is_asked = record.wait and record.wait.trigger == "human" and outcome.state != "paused"
        text = record.wait.unlocks if record.wait and is_asked else next_activation(record)
        say(f"next: {text}", err=err)


def show_details(outcome: Outcome) -> None:
    record = outcome.record
    if record is None:
        return
    say(f"loop {record.name}: {record.loop.objective}", bold=True)
    say(f"  {record.variety} harness ({record.variety_reason})")
    say(f"  revision {record.canonical_revision}, {budget_used(record, clock.now())}")
    for each in record.loop.strategies:
        tally, mark = record.tally(each), "*" if each == record.current else "-"
        windows = f"{tally.deficient} of {progress.cap_of(record, each)} windows without progress"
        health = progress.health(record, each)
        say(f"  {mark} {each.id}: attempts {tally.attempts}, {windows}, {health}")
    for name, child in record.children.items():
        say(f"  workstream {name}: {child.status}, opened at revision {child.revision}")
    criteria = record.reading.criteria if record.reading else {}
    lines = [", ".join(f"{name}: {result}" for name, result in criteria.items()), trend(record)]
    lines += [f"left over: {each}" for each in record.leftovers]
    lines += [f"lease: {record.lease.holder}"] if record.lease else []
    lines += [f"records: {os.path.relpath(outcome.folder)}"] if outcome.folder else []
    for line in filter(None, lines):
        say(f"  {line}")


def conclude(outcome: Outcome, *, as_json: bool, code: int | None = None) -> NoReturn:
    if as_json:
        print_json(document(outcome))
    else:
        show(outcome)
    sys.exit(exit_code(outcome) if code is None else code)

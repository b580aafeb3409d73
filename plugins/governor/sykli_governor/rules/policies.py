"""The governor's own rules, which are on the same hook as any plugin's, and the asking of all."""

from collections.abc import Callable
from typing import cast

import msgspec

from sykli_core import GovernorPolicy, Graph, Plugins, Policy, PolicyRefusal, Situation, abridge

from ..model import clock
from ..model.record import COMPLETION, ENDED, Record
from . import gaps, steps
from .progress import is_capped, standing
from .refusals import Refusals, because, changed_files
from .steps import Step


class Case(Situation, frozen=True, kw_only=True):
    """A `Situation` with the record behind it. Only the governor's own rules may rely on that."""

    record: Record
    step: Step
    #: `now`, in seconds since the epoch.
    time: float
    #: None before the contract has been loaded.
    graph: Graph | None


def case_of(record: Record, step: Step, now: float, graph: Graph | None = None) -> Case:
    strategy = step.strategy
    return Case(
        loop=record.name,
        now=clock.local(now),
        move=step.move,
        strategy=strategy.id if strategy else None,
        effects=record.loop.effects_of(strategy) if strategy else None,
        attempts=record.attempts,
        record=record,
        step=step,
        time=now,
        graph=graph,
    )


def sensor(case: Case) -> Refusals:
    missing = gaps.sensor_gaps(case.record.loop, case.graph) if case.graph else ()
    return because("sensor", case.loop, *missing)


def size(case: Case) -> Refusals:
    return because("size", case.loop, *gaps.harness_gaps(case.record.loop))


def one_writer(case: Case) -> Refusals:
    if not (lease := case.record.foreign_lease(case.time)):
        return []
    cause = f"the lease is held by {lease.holder} until {clock.shown(lease.expires_at)}"
    return because("one-writer", case.loop, cause)


def probe(case: Case) -> Refusals:
    missing = steps.missing_probes(case.record, case.step.strategy)
    return missing_capability(case.record, abridge(missing)) if missing else []


def missing_capability(record: Record, name: str) -> Refusals:
    cause = f"a needed capability is missing or changed: {name}"
    if fallback := steps.fallback_of(record):
        cause += f"; `sykli govern run --fallback` would go on with '{fallback.id}'"
    return because("probe", record.name, cause)


def waits(case: Case) -> Refusals:
    return because("waits", case.loop, *gaps.trigger_gaps(case.record.loop))


def freeze(case: Case) -> Refusals:
    if not (red := _red_gates(case)):
        return []
    cause = f"{case.effects} effects are frozen until these pass: {abridge(red)}"
    return because("freeze", case.loop, cause)


def _red_gates(case: Case) -> list[str]:
    """The tasks that must pass before this step's effect, and do not."""
    strategy, reading = case.step.strategy, case.record.reading
    if strategy is None or case.effects == "local":
        return []
    if reading is None:
        return list(strategy.gate or case.record.loop.criteria)
    red = [name for name in strategy.gate if reading.others.get(name) != "pass"]
    return red if strategy.gate else reading.gaps


def stop(case: Case) -> Refusals:
    if case.record.state not in ENDED:
        return []
    hint = f"`sykli govern run {case.loop} --again` starts a new round"
    return because("stop", case.loop, f"the loop has ended ({case.record.state})", hint=hint)


def trajectory(case: Case) -> Refusals:
    record, strategy = case.record, case.step.strategy
    if strategy is None or case.move == "down" or not is_capped(record, strategy):
        return []
    count = standing(record, strategy).windows
    fallback = steps.fallback_of(record)
    hint = f"`up` goes on with '{fallback.id}'" if fallback else ""
    cause = f"'{strategy.id}' has stalled: {count} windows without progress"
    return because("trajectory", case.loop, cause, hint=hint)


def protected(case: Case) -> Refusals:
    """Edits from before the loop began. Later edits stop it before any move is chosen."""
    record, strategy = case.record, case.step.strategy
    is_final = case.step.kind == "complete" or (strategy and record.loop.needs_verdict(strategy))
    return changed_files(case.loop, record.unreviewed if is_final else ())


def review(case: Case) -> Refusals:
    due = case.record.review_at
    if due is None or case.time < due:
        return []
    return because("review", case.loop, f"the review was due at {clock.shown(due)}")


def budget(case: Case) -> Refusals:
    record, strategy = case.record, case.step.strategy
    is_late = case.step.kind == "end_cycle" and steps.time_left(record, case.time) == 0
    is_needed = strategy or case.step.kind == "stack" or is_late
    cause = steps.spent_budget(record, case.time) if is_needed else ""
    if strategy and case.move != "down":
        cause = cause or steps.spent_share(record, strategy)
    return because("budget", case.loop, cause)


def effect_once(case: Case) -> Refusals:
    record, strategy, cause = case.record, case.step.strategy, ""
    if doubtful := steps.doubtful_effects(record):
        cause = f"the effect '{abridge(doubtful)}' was started, and may or may not have happened"
    elif strategy and (key := steps.effect_key(record, strategy)) in record.claims:
        cause = f"the effect '{key}' has already fired"
    return because("effect-once", case.loop, cause)


def acceptance(case: Case) -> Refusals:
    loop, strategy, cause = case.record.loop, case.step.strategy, ""
    if case.step.kind == "complete" and loop.is_risky:
        cause = _missing_verdict(case, COMPLETION, "completion")
    elif strategy and loop.needs_verdict(strategy) and not _red_gates(case):
        what = f" ({strategy.payload} to {strategy.destination})" if strategy.destination else ""
        cause = _missing_verdict(case, strategy.id, f"'{strategy.id}'{what}")
    return because("acceptance", case.loop, cause)


def _missing_verdict(case: Case, scope: str, subject: str) -> str:
    given, reading = case.record.acceptance, case.record.reading
    if given is None:
        return f"{subject} needs the owner's verdict"
    if given.verdict not in ("accepted", "narrowed"):
        return f"{subject} needs the owner's acceptance, and the verdict is '{given.verdict}'"
    if given.scope and scope not in given.scope:
        return f"{subject} is outside what the owner accepted"
    if given.standing_until is not None:
        return "" if case.time < given.standing_until else "the standing acceptance has expired"
    is_same_code = reading and reading.code == given.code
    return "" if is_same_code else f"the code changed after the owner accepted {subject}"


#: In the order in which their refusals are shown.
_STANDARD: dict[str, Callable[[Case], Refusals]] = {
    rule.__name__.replace("_", "-"): rule
    for rule in (
        *(sensor, size, one_writer, probe, waits, freeze, stop, trajectory),
        *(protected, review, budget, effect_once, acceptance),
    )
}


def standard_policy(name: str) -> Policy:
    """One of the rules above, in the shape that the hook asks for."""
    return lambda situation: next(iter(_STANDARD[name](cast(Case, situation))), None)


def ask_all(case: Case, plugins: Plugins) -> Refusals:
    """What every installed policy says of a move. A policy that crashes refuses."""
    rank = {name: place for place, name in enumerate(_STANDARD)}
    refusals = []
    for each in sorted(plugins.all(GovernorPolicy), key=lambda p: rank.get(p.name, len(rank))):
        try:
            if (answer := each.load()(case)) is not None:
                # The round trip checks the answer's types before it can reach the record.
                encoded = msgspec.json.encode(answer)
                refusals.append(msgspec.json.decode(encoded, type=PolicyRefusal))
        except (Exception, SystemExit) as error:
            message = f"the policy '{each.name}' crashed: {type(error).__name__}: {error}"
            refusals.append(PolicyRefusal(each.name, message, "repair or uninstall its plugin"))
    return refusals

"""The decision: a pure function of the record, its latest reading and the clock.

`decide` proposes the next step, and `situation` sets out the facts that policies judge it by.
"""

from typing import Literal, NamedTuple

from sykli_core import Situation, abridge

from . import clock
from .definition import Strategy
from .progress import cap_of, is_capped, is_in_bounds
from .record import Move, Record

COMPLETION, NOTIFIER = "completion", "notification"
_COUNTERS = ("{cycle}", "{attempt}")


class Step(NamedTuple):
    kind: Literal["act", "complete", "end_cycle", "stack", "await_children"]
    move: Move = "stay"
    strategy: Strategy | None = None


def decide(record: Record, now: float) -> Step:
    loop, reading = record.loop, record.reading
    if loop.workstreams and not record.children:
        return Step("stack", "stack")
    if any(child.status == "open" for child in record.children.values()):
        return Step("await_children")
    if not (reading and is_in_bounds(loop, reading)):
        return repair(record, now)
    # Keeping something true takes no work while it holds; the other models work in each cycle.
    is_due = loop.is_continuing and loop.model != "maintenance" and not record.cycle_attempts
    if is_due and loop.repairs:
        return repair(record, now)
    for delivery in loop.deliveries:
        if not _is_delivered(record, delivery):
            return Step("act", "stay", delivery)
    return Step("end_cycle") if loop.is_continuing else Step("complete", "stop")


def repair(record: Record, now: float) -> Step:
    """Stay with the strategy, or go up to a fallback once it is used up."""
    if is_used_up(record, record.current) and (fallback := fallback_of(record)):
        return Step("act", "up", fallback)
    return Step("act", "stay", record.current)


def fallback_of(record: Record) -> Strategy | None:
    repairs, current = record.loop.repairs, record.current
    place = repairs.index(current) if current in repairs else 0
    others = [*repairs[place + 1 :], *repairs[:place]]
    usable = (s for s in others if not is_used_up(record, s) and not missing_probes(record, s))
    return next(usable, None)


def is_used_up(record: Record, strategy: Strategy) -> bool:
    claim = record.claims.get(effect_key(record, strategy))
    return is_capped(record, strategy) or bool(claim or _spent_share(record, strategy))


def effect_key(record: Record, strategy: Strategy) -> str:
    """The key under which a non-local effect fires once; empty for a local one."""
    if record.loop.effects_of(strategy) == "local":
        return ""
    key = _key_pattern(record, strategy).replace("{cycle}", str(record.cycle))
    return key.replace("{attempt}", str(record.attempts + 1))


def has_numbered_key(record: Record, strategy: Strategy) -> bool:
    return any(counter in _key_pattern(record, strategy) for counter in _COUNTERS)


def _key_pattern(record: Record, strategy: Strategy) -> str:
    usual = f"{strategy.id}:{{cycle}}" if record.loop.is_continuing else strategy.id
    return strategy.effect_key or usual


def _is_delivered(record: Record, delivery: Strategy) -> bool:
    claims = record.claims.values()
    return effect_key(record, delivery) in record.claims or any(
        claim.strategy == delivery.id and claim.is_numbered for claim in claims
    )


def missing_probes(record: Record, strategy: Strategy | None) -> tuple[str, ...]:
    loop = record.loop
    needs_notifier = loop.detached and loop.notification and not loop.manual_checkpoint
    names = [*loop.probes_for(strategy), *([NOTIFIER] if needs_notifier else [])]
    results = {name: record.probes.get(name) for name in names}
    return tuple(
        f"{name} ({result.status if result else 'not probed'})"
        for name, result in results.items()
        if not (result and result.is_usable)
    )


def spent_budget(record: Record, now: float) -> str:
    limits = record.loop.limits
    if limits.attempts and record.attempts >= limits.attempts * record.budgets:
        return f"the budget of attempts ({limits.attempts * record.budgets}) is spent"
    if time_left(record, now) == 0:
        allowed = clock.seconds(limits.elapsed) * record.budgets
        return f"the budget of time ({clock.span(allowed)}) is spent"
    return ""


def time_left(record: Record, now: float) -> float | None:
    allowed = clock.seconds(record.loop.limits.elapsed) * record.budgets
    return max(allowed - record.elapsed_by(now), 0) if allowed else None


def _spent_share(record: Record, strategy: Strategy) -> str:
    made, capacity = record.tally(strategy).attempts, record.loop.capacity_of(strategy)
    if strategy.attempts and made >= strategy.attempts * record.budgets:
        return f"'{strategy.id}' has used its share of the budget"
    is_dry = capacity is not None and made >= capacity * record.budgets
    return f"'{strategy.id}' has no actionable capacity left" if is_dry else ""


def doubtful_effects(record: Record) -> list[str]:
    return [key for key, claim in record.claims.items() if claim.outcome in (None, "failed")]


def _spent_effect(record: Record, strategy: Strategy | None) -> str:
    if doubtful := doubtful_effects(record):
        return f"the effect '{abridge(doubtful)}' was started, and may or may not have happened"
    key = effect_key(record, strategy) if strategy else ""
    return f"the effect '{key}' has already fired" if key in record.claims else ""


def _awaited_verdict(record: Record, scope: str, subject: str, now: float) -> str:
    given, code = record.acceptance, record.reading.code if record.reading else ""
    if given is None:
        return f"{subject} needs the owner's verdict"
    if given.verdict not in ("accepted", "narrowed"):
        return f"{subject} needs the owner's acceptance, and the verdict is '{given.verdict}'"
    if given.scope and scope not in given.scope:
        return f"{subject} is outside what the owner accepted"
    if given.standing_until is not None:
        return "" if now < given.standing_until else "the owner's standing acceptance has expired"
    return "" if given.code == code else f"the code changed after the owner accepted {subject}"


def situation(record: Record, step: Step, now: float) -> Situation:
    loop, reading, strategy = record.loop, record.reading, step.strategy
    effects = loop.effects_of(strategy) if strategy else None
    is_completion, verdict = step.kind == "complete", ""
    red: list[str] = []
    if is_completion or effects not in (None, "local"):
        results = (reading.criteria | reading.others) if reading else {}
        gate = strategy.gate if strategy else ()
        red = [n for n in gate if results.get(n) != "pass"] if gate else _gaps(record)
    if is_completion and loop.is_risky:
        verdict = _awaited_verdict(record, COMPLETION, "completion", now)
    elif strategy and loop.needs_verdict(strategy):
        what = f" ({strategy.payload} to {strategy.destination})" if strategy.destination else ""
        verdict = _awaited_verdict(record, strategy.id, f"'{strategy.id}'{what}", now)
    is_late = step.kind == "end_cycle" and time_left(record, now) == 0
    spent = spent_budget(record, now) if strategy or step.kind == "stack" or is_late else ""
    is_repeat = strategy is not None and step.move != "down"
    fallback = fallback_of(record)
    is_due = record.review_at is not None and now >= record.review_at
    return Situation(
        loop=record.name,
        now=clock.local(now),
        move=step.move,
        stop_reason="done" if is_completion else None,
        effects=effects,
        state=record.state,
        variety=record.variety,
        objective=loop.objective,
        owner=loop.owner,
        attempts=record.attempts,
        strategy=strategy.id if strategy else None,
        deficient_windows=record.tally(strategy).deficient if strategy else 0,
        no_progress_cap=cap_of(record, strategy) if strategy else None,
        fallback=fallback.id if fallback else None,
        revision=record.canonical_revision,
        red_gates=tuple(red),
        changed_files=tuple(record.unreviewed) if is_completion or verdict else (),
        missing_capabilities=missing_probes(record, strategy),
        spent_budget=spent or (_spent_share(record, strategy) if strategy and is_repeat else ""),
        spent_effect=_spent_effect(record, strategy),
        awaited_verdict="" if red else verdict,
        due_review=f"the review was due at {clock.shown(record.review_at or 0)}" if is_due else "",
    )


def _gaps(record: Record) -> list[str]:
    return record.reading.gaps if record.reading else list(record.loop.criteria)

"""Chooses a loop's next step from its record and latest reading. The policies then judge it."""

from typing import Literal, NamedTuple

from ..model import clock
from ..model.loop import Strategy
from ..model.record import NOTIFIER, Move, Record
from .progress import is_capped, is_in_bounds

_COUNTERS = ("{cycle}", "{attempt}")


class Step(NamedTuple):
    kind: Literal["act", "complete", "end_cycle", "stack", "await_children"]
    move: Move = "stay"
    strategy: Strategy | None = None


#: For the checks that come before any step is chosen.
NO_STEP = Step("act")


def decide(record: Record) -> Step:
    loop, reading = record.loop, record.reading
    if loop.workstreams and not record.children:
        return Step("stack", "stack")
    if any(child.status == "open" for child in record.children.values()):
        return Step("await_children")
    if not (reading and is_in_bounds(loop, reading)):
        return repair(record)
    # Maintenance needs no work while the checks pass. The other models work in every cycle.
    is_due = loop.is_continuing and loop.model != "maintenance" and not record.cycle_attempts
    if is_due and loop.repairs:
        return repair(record)
    for delivery in loop.deliveries:
        if not _is_delivered(record, delivery):
            return Step("act", "stay", delivery)
    return Step("end_cycle") if loop.is_continuing else Step("complete", "stop")


def repair(record: Record) -> Step:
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
    return is_capped(record, strategy) or bool(claim or spent_share(record, strategy))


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


def spent_share(record: Record, strategy: Strategy) -> str:
    made, capacity = record.tally(strategy).attempts, record.loop.capacity_of(strategy)
    if strategy.attempts and made >= strategy.attempts * record.budgets:
        return f"'{strategy.id}' has used its share of the budget"
    is_dry = capacity is not None and made >= capacity * record.budgets
    return f"'{strategy.id}' has no actionable capacity left" if is_dry else ""


def doubtful_effects(record: Record) -> list[str]:
    return [key for key, claim in record.claims.items() if claim.outcome in (None, "failed")]

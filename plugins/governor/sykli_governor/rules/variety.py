"""How much can go wrong in a loop, and so how much harness it needs."""

from ..model.clock import seconds
from ..model.loop import VARIETIES, Loop, Variety

HARNESS: dict[Variety, str] = {
    "low": "act once and verify; no record but the receipt",
    "medium": "control.md, verification.md, a lease and a no-progress cap",
    "high": "the records, plus an owner, probes, an explicit budget and a retirement",
    "extreme": "all of high, plus every progress field up front and integrated verification",
}


def _variety(loop: Loop, *, asking: bool = False) -> tuple[Variety, str]:
    """The loop's variety, and the first condition that puts it there."""
    risky, children = loop.is_risky, len(loop.workstreams)
    unattended = "detached" if loop.detached else "recurring" if loop.is_recurring else ""
    is_slow = seconds(loop.feedback_latency) > seconds(loop.cadence)
    conditions: list[tuple[Variety, object, str]] = [
        ("extreme", risky and children > 1, "risky, with several workstreams"),
        ("extreme", unattended and risky, f"{unattended} and risky"),
        ("extreme", unattended and children > 1, f"{unattended}, with several workstreams"),
        ("extreme", unattended and loop.ambiguous, f"{unattended} and ambiguous"),
        ("extreme", unattended and len(loop.repairs) > 1, f"{unattended}, with fallbacks"),
        ("extreme", unattended and is_slow, f"{unattended}, with slow feedback"),
        ("high", loop.reach != "local", f"it has {loop.reach} effects"),
        ("high", loop.dependents, "it has dependents"),
        ("high", risky, "it is irreversible"),
        ("high", loop.detached, "it is detached"),
        ("high", loop.is_continuing, "it is continuing"),
        ("high", loop.trigger != "immediate", f"its trigger is {loop.trigger}"),
        ("high", loop.durable, "it is durable"),
        ("high", loop.ambiguous, "it is ambiguous"),
        ("high", loop.brownfield, "it is brownfield"),
        ("high", children, "it has workstreams"),
        ("medium", loop.limits.attempts != 1, "it may take several attempts"),
        ("medium", len(loop.strategy) > 1, "it has several strategies"),
        ("medium", asking or not loop.is_driven, "an outside agent asks for its moves"),
        ("low", True, "one local, reversible attempt"),
    ]
    return next((level, reason) for level, holds, reason in conditions if holds)


def harness(loop: Loop, *, asking: bool = False) -> tuple[Variety, str]:
    """The smallest that will do, unless the definition asks for a larger one; and why."""
    needed, reason = _variety(loop, asking=asking)
    if loop.harness and VARIETIES.index(loop.harness) > VARIETIES.index(needed):
        return loop.harness, "the definition asks for it"
    return needed, reason

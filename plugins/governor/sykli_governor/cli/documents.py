"""What `sykli govern` prints under `--json`."""

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from sykli_core import PolicyRefusal

from ..engine.turn import Outcome
from ..model import clock
from ..model.loop import Strategy, Variety
from ..model.record import (
    Acceptance,
    ChildStatus,
    EffectOutcome,
    Event,
    Health,
    Lease,
    Move,
    ProbeResult,
    Record,
    Result,
    State,
    Wait,
)
from ..rules import progress
from ..storage.pages import feedback


class StrategyStatus(Struct, kw_only=True):
    id: str
    attempts: int
    deficient_windows: int
    no_progress_cap: int
    last_delta: float | None
    health: Health


class ChildSummary(Struct):
    status: ChildStatus
    revision: int
    expires_at: float


class LoopStatus(Struct, kw_only=True, tag_field="schema", tag="sykli-loop.v1"):
    """Where a loop stands. While its record cannot be read, most fields are null or empty."""

    name: str
    state: State
    refusals: list[PolicyRefusal]
    allowed: bool | None
    remark: str
    folder: str | None

    canonical_revision: int | None = None
    variety: Variety | None = None
    variety_reason: str = ""
    health: Health = "unknown"
    objective: str = ""
    reason: str = ""
    round: int | None = None
    cycle: int | None = None
    move: Move | None = None
    strategy: str | None = None
    strategies: list[StrategyStatus] = []
    attempts: int | None = None
    elapsed_seconds: float | None = None
    criteria: dict[str, Result] = {}
    receipt: str | None = None
    trend: list[float] = []
    wait: Wait | None = None
    lease: Lease | None = None
    probes: dict[str, ProbeResult] = {}
    effects: dict[str, EffectOutcome | None] = {}
    children: dict[str, ChildSummary] = {}
    acceptance: Acceptance | None = None
    leftovers: list[str] = []
    feedback: str = ""


class LoopLog(Struct, tag_field="schema", tag="sykli-loop-log.v1"):
    """A loop's events or, with `--attempt`, that attempt's output."""

    name: str
    events: list[Event] | UnsetType = UNSET
    output: str | UnsetType = UNSET


def strategy_status(record: Record, strategy: Strategy) -> StrategyStatus:
    tally = record.tally(strategy)
    return StrategyStatus(
        id=strategy.id,
        attempts=tally.attempts,
        deficient_windows=tally.deficient,
        no_progress_cap=progress.cap_of(record, strategy),
        last_delta=tally.last_delta,
        health=progress.health(record, strategy),
    )


def loop_status(outcome: Outcome) -> LoopStatus:
    record, now = outcome.record, clock.now()
    basics = LoopStatus(
        name=outcome.name,
        state=outcome.state,
        refusals=outcome.obstacles,
        allowed=outcome.allowed,
        remark=outcome.remark,
        folder=outcome.folder,
    )
    if record is None:
        return basics
    return replace(
        basics,
        canonical_revision=record.canonical_revision,
        variety=record.variety,
        variety_reason=record.variety_reason,
        health=progress.loop_health(record, now),
        objective=record.loop.objective,
        reason=record.transition.text if record.transition else "",
        round=record.round,
        cycle=record.cycle,
        move=record.move,
        strategy=record.current.id,
        strategies=[strategy_status(record, each) for each in record.loop.strategies],
        attempts=record.attempts,
        elapsed_seconds=round(record.elapsed_by(now), 3),
        criteria=record.reading.criteria if record.reading else {},
        receipt=record.reading.receipt if record.reading else None,
        trend=record.trend,
        wait=record.wait and replace(record.wait, refusals=[]),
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

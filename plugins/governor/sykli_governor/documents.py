"""What `sykli govern` prints under `--json`."""

from msgspec import UNSET, Struct, UnsetType

from sykli_core import PolicyRefusal

from .definition import Variety
from .record import (
    Acceptance,
    ChildStatus,
    EffectOutcome,
    Event,
    Health,
    Lease,
    Move,
    ProbeResult,
    Result,
    State,
    Wait,
)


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
    """Where a loop stands. The optional fields are absent while it has no record."""

    name: str
    state: State
    canonical_revision: int | None
    variety: Variety | None
    health: Health
    strategies: list[StrategyStatus]
    refusals: list[PolicyRefusal]
    allowed: bool | None
    remark: str
    folder: str | None

    objective: str | UnsetType = UNSET
    variety_reason: str | UnsetType = UNSET
    reason: str | UnsetType = UNSET
    round: int | UnsetType = UNSET
    cycle: int | UnsetType = UNSET
    move: Move | UnsetType | None = UNSET
    strategy: str | UnsetType = UNSET
    attempts: int | UnsetType = UNSET
    elapsed_seconds: float | UnsetType = UNSET
    criteria: dict[str, Result] | UnsetType = UNSET
    receipt: str | UnsetType | None = UNSET
    trend: list[float] | UnsetType = UNSET
    wait: Wait | UnsetType | None = UNSET
    lease: Lease | UnsetType | None = UNSET
    probes: dict[str, ProbeResult] | UnsetType = UNSET
    effects: dict[str, EffectOutcome | None] | UnsetType = UNSET
    children: dict[str, ChildSummary] | UnsetType = UNSET
    acceptance: Acceptance | UnsetType | None = UNSET
    leftovers: list[str] | UnsetType = UNSET
    feedback: str | UnsetType = UNSET


class LoopLog(Struct, tag_field="schema", tag="sykli-loop-log.v1"):
    """A loop's events or, with `--attempt`, that attempt's output."""

    name: str
    events: list[Event] | UnsetType = UNSET
    output: str | UnsetType = UNSET

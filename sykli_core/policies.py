"""What a governor policy is given, and what it answers."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

from msgspec import Struct

Move = Literal["stay", "down", "up", "stack", "stop"]
Effects = Literal["local", "external", "release"]


class Situation(Struct, frozen=True, kw_only=True):
    """A move that a loop is about to make, and the facts around it."""

    loop: str
    #: The governor's clock, in the local time zone.
    now: datetime
    move: Move
    #: For `stop`: `done`, `wait` (hand over to a person, a time or an event) or `unproven`.
    stop_reason: Literal["done", "wait", "unproven"] | None = None
    #: How far the move reaches. None if it starts nothing.
    effects: Effects | None = None
    state: str = "designing"
    variety: str = "low"
    objective: str = ""
    owner: str = ""
    #: Attempts made so far, by all strategies.
    attempts: int = 0

    #: The strategy that the move would run, its deficient windows, and how many it may have.
    strategy: str | None = None
    deficient_windows: int = 0
    no_progress_cap: int | None = None
    #: The next approved strategy that could run in its place.
    fallback: str | None = None

    revision: int = 0
    #: The revision that the caller believes to be current, if it said.
    expected_revision: int | None = None
    #: Tasks that must pass before this move, and do not.
    red_gates: tuple[str, ...] = ()
    #: Protected files that differ from what the owner approved.
    changed_files: tuple[str, ...] = ()
    #: Capabilities that the move needs, and that this activation's probes did not confirm.
    missing_capabilities: tuple[str, ...] = ()

    # The rest say, in words, what stands in the way. Each is empty when nothing does.
    other_writer: str = ""
    record_fault: str = ""
    sensor_gaps: tuple[str, ...] = ()
    harness_gaps: tuple[str, ...] = ()
    wait_gaps: tuple[str, ...] = ()
    child_gaps: tuple[str, ...] = ()
    spent_budget: str = ""
    spent_effect: str = ""
    awaited_verdict: str = ""
    unapproved_change: str = ""
    due_review: str = ""


class PolicyRefusal(Struct, frozen=True, omit_defaults=True):
    """Why a move may not be made. With `retry_at` the loop waits until then, else for its owner."""

    rule: str
    message: str
    hint: str = ""
    retry_at: datetime | None = None


#: None allows the move. A policy that raises refuses it.
Policy = Callable[[Situation], PolicyRefusal | None]

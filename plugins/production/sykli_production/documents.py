"""What the production commands print as JSON."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from .contract.model import Binding, Source, Target
from .engine.progress import Reason, State
from .storage.blobs import Artifact
from .storage.records import Context, Envelope, ExecutionFailed


class Document(Struct, tag_field="schema"):
    pass


class Available(Struct, tag_field="kind", tag="available"):
    locations: list[str]


class Unavailable(Struct, tag_field="kind", tag="unavailable"):
    reason: str


class Delivery(Struct):
    artifact: Artifact
    availability: Available | Unavailable


class Complete(Struct, tag_field="kind", tag="complete"):
    products: dict[str, Artifact]
    satisfied_checks: dict[str, str | None]


class Incomplete(Struct, tag_field="kind", tag="incomplete"):
    outstanding: list[str]


class Leases(Struct):
    executor_lease_held: bool
    attempt_lease_held: dict[str, bool]


class Evaluation(Document):
    """The fields that a view and its summary share."""

    production: str
    contract: str
    target: str
    inputs: dict[str, Artifact]
    context: Context
    through_sequence: int
    evaluator_version: Literal["local.v1"]
    policy: Literal["all-selected.v1"]
    evaluation_inputs: Leases
    evaluated_at: int
    assessment: Complete | Incomplete
    delivery: dict[str, Delivery]
    delivery_success: bool
    trust: str


class Work(Struct):
    state: State
    required_because: list[str]


class FullView(Evaluation, tag="sykli-production-view.v1"):
    work: dict[str, Work]
    records: list[Envelope]


class AttemptAddress(Struct):
    production: str
    attempt: str


class DiagnosedWork(Work):
    diagnostics: AttemptAddress | None
    failure: ExecutionFailed | None


class Busy(Struct, tag_field="kind", tag="production-busy"):
    pass


class Unresolved(Struct, tag_field="kind", tag="attempt-unresolved"):
    attempt: str


class Summary(Evaluation, tag="sykli-production-state.v1"):
    work: dict[str, DiagnosedWork]
    ready: list[str]
    execution_blockers: list[Busy | Unresolved]


class Diagnostics(Document, tag="sykli-production-diagnostics.v1"):
    production: str
    attempt: str
    operation: str
    records: list[Envelope]
    output: str


class Row(Struct):
    production: str
    #: None if the production cannot be read.
    target: str | None
    state: str


class Listing(Document, tag="sykli-production-list.v1"):
    productions: list[Row]


class Targets(Document, tag="sykli-targets.v1"):
    contract: str
    targets: dict[str, Target]


class Plan(Document, kw_only=True, tag="sykli-production-plan.v1"):
    contract: str
    target: str
    production: str | None
    resolved_inputs: dict[str, Artifact]
    selected: dict[str, list[str]]
    inputs: dict[str, Source]
    products: dict[str, Binding]
    context: Context
    blockers: list[Reason]


class Error(Document, kw_only=True, tag="sykli-production-error.v1"):
    error: str
    code: str
    hint: str
    details: list[str]


class Draft(Document, kw_only=True, tag="sykli-production-init.v1"):
    contract: str
    target: str
    #: The package and program that were chosen, under the name of their ecosystem.
    cargo: Mapping[str, str] | None
    go: Mapping[str, str] | None
    review: list[str]

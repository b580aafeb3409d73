"""The `sykli-ci-shadow.v1` report: what reuse would have claimed, beside what really happened."""

from collections.abc import Collection, Sequence
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType, to_builtins

from sykli_core import Plan, Receipt, TaskRecord, printable

from ..changes import Change

Verdict = Literal[
    "not_proposed",
    "context_mismatch",
    "not_independently_executed",
    "agrees",
    "disagrees",
    "unproven",
]
#: The only change that counts as accounted for although no task declares it.
_EXEMPT = Change("M", "README.md")


class TaskComparison(Struct, frozen=True):
    task: str
    affected: bool
    #: As in `sykli plan --explain`.
    cache: dict[str, Any]
    full_outcome: str
    full_source: str
    full_duration_ms: int
    comparison: Verdict


class PathCoverage(Struct, frozen=True):
    status: Literal["accounted", "unresolved"]
    exempted_paths: list[str]
    unresolved_paths: list[str]


class Report(Struct, kw_only=True):
    """An `unavailable` report has only the first four fields and `error`."""

    schema: str = "sykli-ci-shadow.v1"
    status: Literal["observed", "unavailable"]
    advisory: bool = True
    experiment_ms: int = 0
    error: str | UnsetType = UNSET
    base_commit: str | UnsetType = UNSET
    candidate_commit: str | UnsetType = UNSET
    pr_head: str | UnsetType | None = UNSET
    binary_sha256: str | UnsetType = UNSET
    full_receipt_sha256: str | UnsetType = UNSET
    changes: list[Change] | UnsetType = UNSET
    baseline_run_ms: int | UnsetType = UNSET
    baseline_outcome: str | UnsetType = UNSET
    inspection_ms: int | UnsetType = UNSET
    unmapped_paths: list[str] | UnsetType = UNSET
    coverage: PathCoverage | UnsetType = UNSET
    tasks: list[TaskComparison] | UnsetType = UNSET
    disagreements: list[str] | UnsetType = UNSET
    potential_reused_task_ms: int | UnsetType = UNSET
    coverage_qualified_reused_task_ms: int | UnsetType = UNSET
    full_task_ms: int | UnsetType = UNSET


def compare(
    baseline: Receipt,
    full: Receipt,
    proposal: Plan,
    changes: Sequence[Change],
    affected: Collection[str],
) -> Report:
    """`proposal` explains the candidate, given only the results of `baseline`."""
    before, after = ({record.name: record for record in each.tasks} for each in (baseline, full))
    tasks = []
    for explanation in proposal.explanations or ():
        name, record = explanation.task, after[explanation.task]
        reused = before.get(name) if explanation.cache.status == "available" else None
        tasks.append(
            TaskComparison(
                name,
                name in affected,
                to_builtins(explanation.cache),
                record.outcome,
                record.source,
                record.duration_ms,
                _verdict(reused, record),
            )
        )
    changes = [Change(change.status, printable(change.path)) for change in changes]
    covered = proposal.input_coverage.paths if proposal.input_coverage else []
    undeclared = {each.path for each in covered if each.kind == "unmapped"}
    unmapped = [change for change in changes if change.path in undeclared]
    unresolved = [change.path for change in unmapped if change != _EXEMPT]
    reusable_ms = sum(each.full_duration_ms for each in tasks if each.comparison == "agrees")
    return Report(
        status="observed",
        changes=changes,
        baseline_run_ms=baseline.duration_ms,
        baseline_outcome=baseline.outcome,
        unmapped_paths=[change.path for change in unmapped],
        coverage=PathCoverage(
            "unresolved" if unresolved else "accounted",
            [change.path for change in unmapped if change == _EXEMPT],
            unresolved,
        ),
        tasks=tasks,
        disagreements=[each.task for each in tasks if each.comparison == "disagrees"],
        potential_reused_task_ms=reusable_ms,
        coverage_qualified_reused_task_ms=0 if unresolved else reusable_ms,
        full_task_ms=sum(each.full_duration_ms for each in tasks),
    )


def _verdict(reused: TaskRecord | None, full: TaskRecord) -> Verdict:
    if reused is None:
        return "not_proposed"
    # A task that never started has no key and no context. Equal keys prove equal contexts even
    # where the digests differ, since each checkout salts the digests of secrets in its own way.
    if full.key not in (None, reused.key) and (
        full.runtime_fingerprint != reused.runtime_fingerprint
        or full.inherited_digests != reused.inherited_digests
    ):
        return "context_mismatch"
    if full.outcome in ("cached", "blocked"):
        return "not_independently_executed"
    if full.outcome != "passed" or full.output_digests != reused.output_digests:
        return "disagrees"
    return "agrees" if full.importable and not full.flaky else "unproven"

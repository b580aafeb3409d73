"""The job summary of a run."""

from collections import Counter
from collections.abc import Sequence

from sykli_core import Receipt, TaskRecord, abridge, format_duration

from ..failures import Failure
from ..markup import folded, paragraph, table

_WORST_FIRST = ("errored", "failed", "blocked", "passed", "cached")


def run_summary(receipt: Receipt, failures: Sequence[Failure]) -> str:
    records = sorted(receipt.tasks, key=lambda record: _WORST_FIRST.index(record.outcome))
    counts = [f"{n} {outcome}" for outcome, n in Counter(r.outcome for r in records).items()]
    facts = f"{', '.join(counts) or 'no tasks'} in {format_duration(receipt.duration_ms)}"
    if saved := sum(record.saved_ms or 0 for record in records):
        facts += f"; reuse saved {format_duration(saved)} of task time"
    rows = [(r.name, r.outcome, format_duration(r.duration_ms), _remark(r)) for r in records]
    return "".join(
        [
            paragraph(f"sykli: {receipt.outcome}", "h2"),
            paragraph(f"{facts}. Tree {receipt.subject.tree_oid}."),
            table(("Task", "Outcome", "Time", "Why"), rows),
            *(folded(failure.title, failure.excerpt) for failure in failures),
        ]
    )


def _remark(record: TaskRecord) -> str:
    remarks = [record.error] if record.error else [reason.message for reason in record.reasons]
    if record.not_stored:
        remarks.insert(0, f"not stored: {record.not_stored.message}")
    return abridge(remarks, 3)

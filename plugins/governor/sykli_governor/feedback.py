"""What a strategy or an agent is told before an attempt."""

from .pages import budget_used, trend
from .record import Record


def feedback(record: Record, failures: str) -> str:
    loop = record.loop
    readings = [each.text for each in record.recent if each.kind in ("baseline", "reading")]
    rules = [
        f"The work is done when these sykli tasks pass: {', '.join(loop.criteria)}.",
        "Do not add, change or delete tests, their configuration, or sykli's own files.",
        *loop.constraints,
    ]
    sections = {
        "Objective": [loop.objective, loop.done_or_health],
        "Rules": rules,
        "From the owner": record.answers,
        "Readings so far": [*readings, trend(record), budget_used(record, record.elapsed_at)],
        "Failing tasks": [failures.rstrip()],
    }
    bodies = {title: "\n".join(filter(None, lines)) for title, lines in sections.items()}
    return "\n".join(f"## {title}\n\n{body}\n" for title, body in bodies.items() if body)

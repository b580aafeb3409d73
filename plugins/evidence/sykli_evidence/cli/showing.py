"""Observations and assessments for people: as lines of text, or as a Mermaid graph."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from sykli_core import counted
from sykli_core.cli import say

from ..assessment import Assessment
from ..bundle import Gap
from ..observations import Candidate, Observations
from ..rules.findings import Finding
from ..transcript import Coverage

_COLOURS = {
    "established": "green",
    "satisfied": "green",
    "refuted": "red",
    "unproven": "yellow",
    "conflict": "magenta",
}
_LISTED = 20


def show_observations(seen: Observations) -> None:
    _show_candidate(seen.candidate)
    for title, labels in (
        ("workflows", [f"{each.name} ({each.id})" for each in seen.workflows.records]),
        ("runs", [each.label for each in seen.runs.records]),
        ("reviews", [each.label for each in seen.reviews.records]),
    ):
        say(f"{title}: {len(labels)}")
        _list(labels)
    _show_gaps(seen.gaps, seen.coverage)


def show_assessment(assessment: Assessment) -> None:
    _show_candidate(assessment.candidate)
    for name, finding in assessment.obligations.items():
        _show_heading(name, finding)
        _list([f"for: {each.label}" for each in finding.support])
        _list([f"against: {each.label}" for each in finding.counterevidence])
        # Other workflows' runs are always excluded, so counting them here would only be noise.
        reasons = Counter(e.reason for e in finding.excluded if e.reason != "wrong-workflow")
        if reasons:
            say(f"  excluded: {', '.join(f'{n} {why}' for why, n in reasons.items())}", dim=True)
    _show_gaps(assessment.gaps, assessment.coverage)
    _show_result(assessment)


def show_why(assessment: Assessment, name: str) -> None:
    finding = assessment.obligations[name]
    _show_candidate(assessment.candidate)
    _show_heading(name, finding)
    say(f"  rule: {finding.rule}")
    for role, evidence in (
        *(("for", each) for each in finding.support),
        *(("against", each) for each in finding.counterevidence),
        *((f"excluded as {each.reason}", each) for each in finding.excluded),
    ):
        say(f"  {role}: {evidence.label}")
        say(f"    {evidence.reference}", dim=True)
    _show_gaps(assessment.gaps, assessment.coverage)
    _show_result(assessment)


def mermaid(assessment: Assessment) -> Iterator[str]:
    candidate = assessment.candidate
    title = f"{candidate.repository.name} pull request {candidate.number}: {assessment.result}"
    yield "flowchart LR"
    yield f"    verdict[{_quoted(title)}]"
    for index, (name, finding) in enumerate(assessment.obligations.items()):
        node = f"requirement{index}"
        yield f"    {node}[{_quoted(f'{name}: {finding.result} ({finding.reason})')}] --> verdict"
        excluded = Counter(each.reason for each in finding.excluded)
        edges = [
            *(("-->|for|", each.label) for each in finding.support),
            *(("-->|against|", each.label) for each in finding.counterevidence),
            *(("-.->|excluded|", f"{counted(n, 'record')}: {why}") for why, n in excluded.items()),
            *([("-.->|missing|", finding.missing)] if finding.missing else []),
        ]
        for number, (arrow, label) in enumerate(edges):
            yield f"    {node}_{number}({_quoted(label)}) {arrow} {node}"
    for index, gap in enumerate(assessment.gaps):
        yield f"    gap{index}({_quoted(f'{gap.scope}: {gap.code}')}) -.->|gap| verdict"


def _quoted(text: str) -> str:
    # Names come from strangers. As entity codes they cannot be syntax, Markdown or HTML.
    safe = re.sub(r"[^A-Za-z0-9 ,.:()/-]|:(?! )", lambda found: f"#{ord(found[0])};", text)
    return f'"{safe}"'


def _show_candidate(candidate: Candidate) -> None:
    name = f"{candidate.repository.name}#{candidate.number}"
    say(f"pull request: {name} at {candidate.head.commit}", bold=True)


def _show_heading(name: str, finding: Finding) -> None:
    say(f"{finding.result}: {name} ({finding.reason})", fg=_COLOURS[finding.result])
    if finding.missing:
        say(f"  missing: {finding.missing}")


def _show_gaps(gaps: Sequence[Gap], coverage: Mapping[str, Coverage]) -> None:
    for gap in gaps:
        say(f"gap: {gap.scope} ({gap.code}): {gap.detail}", fg="yellow")
    for name, covered in coverage.items():
        if not covered.complete and all(gap.scope != name for gap in gaps):
            say(f"incomplete: {name} ({covered.note})", fg="yellow")


def _show_result(assessment: Assessment) -> None:
    line = f"result: {assessment.result} as of {assessment.evaluated_at} (advisory)"
    say(line, fg=_COLOURS[assessment.result], bold=True)


def _list(lines: Sequence[str]) -> None:
    for line in lines[:_LISTED]:
        say(f"  {line}")
    if len(lines) > _LISTED:
        say(f"  and {len(lines) - _LISTED} more, which --json lists")

"""`workflow-reported-success.v1`: the latest attempt of the latest run for this head passed."""

from .findings import Finding, cite, contradictions, distinct
from .github import Numbered, Run
from .observations import Candidate, Listing
from .requirements import WorkflowSource

_UNLINKED = "association-missing"


def judge_workflow(
    finding: Finding, source: WorkflowSource, candidate: Candidate, runs: Listing[Run]
) -> Finding:
    relevant = []
    for reference, run in runs.records:
        if reason := _irrelevance(run, source, candidate):
            finding.exclude(reference, run, reason)
        else:
            relevant.append((reference, run))
    relevant = distinct(relevant)
    if conflicting := contradictions(relevant, lambda run: (run.id, run.run_attempt)):
        finding.counterevidence = conflicting
        return finding.conclude(
            "conflict", "contradictory-run-reports", "one consistent report of each attempt"
        )
    if not runs.coverage.complete:
        missing = f"a complete list of runs ({runs.coverage.note})"
        return finding.conclude("unproven", "selection-incomplete", missing)
    if not relevant and any(each.reason == _UNLINKED for each in finding.excluded):
        missing = "a run that GitHub links to this pull request, which it does not do for forks"
        return finding.conclude("unproven", _UNLINKED, missing)
    if not relevant:
        missing = f"a pull_request run of workflow {source.workflow_id} on this commit"
        return finding.conclude("unproven", "run-missing", missing)
    reference, latest = max(relevant, key=lambda each: (each[1].run_number, each[1].run_attempt))
    if any(run.run_number == latest.run_number and run.id != latest.id for _, run in relevant):
        missing = f"a single run numbered {latest.run_number}"
        return finding.conclude("unproven", "selection-ambiguous", missing)
    for other, run in relevant:
        if run is not latest:
            finding.exclude(other, run, "superseded")
    return _judge_latest(finding, reference, latest)


def _judge_latest(finding: Finding, reference: str, run: Run) -> Finding:
    if (run.status, run.conclusion) == ("completed", "success"):
        finding.support = cite([(reference, run)])
        return finding.conclude("satisfied", "provider-reported-success")
    if (run.status, run.conclusion) == ("completed", "failure"):
        finding.counterevidence = cite([(reference, run)])
        return finding.conclude("refuted", "provider-reported-failure")
    finding.exclude(reference, run, "not-terminal-success")
    missing = f"an attempt of run {run.id}, or a later run, that completes with success"
    return finding.conclude("unproven", f"provider-outcome:{run.outcome}", missing)


def _irrelevance(run: Run, source: WorkflowSource, candidate: Candidate) -> str | None:
    if run.workflow_id != source.workflow_id:
        return "wrong-workflow"
    if run.repository.id != candidate.repository.id:
        return "wrong-repository"
    if run.head_sha != candidate.head.commit:
        return "wrong-commit"
    if run.head_repository != Numbered(candidate.head.repository_id):
        return "wrong-head-repository"
    if run.event != source.event:
        return "wrong-event"
    if not run.pull_requests:
        return _UNLINKED
    # A run also lists pull requests that other repositories opened from its branch.
    linked = {(pull.base.repo.id, pull.number) for pull in run.pull_requests}
    return None if (candidate.repository.id, candidate.number) in linked else "wrong-pull-request"

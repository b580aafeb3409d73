"""`workflow-reported-success.v1`: the latest attempt of the latest run for this head passed."""

from ..github import Numbered, Run
from ..observations import Candidate, Observations
from ..requirements import WorkflowSource
from .findings import Finding, cite, contradictions, distinct

_UNLINKED = "association-missing"


def judge_workflow(finding: Finding, source: WorkflowSource, seen: Observations) -> Finding:
    runs, relevant = seen.runs, []
    for run in runs.records:
        if reason := _irrelevance(run, source, seen.candidate):
            finding.exclude(run, reason)
        else:
            relevant.append(run)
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
        missing = "a run linked to the pull request; GitHub links none if it is closed or a fork's"
        return finding.conclude("unproven", _UNLINKED, missing)
    if not relevant:
        missing = f"a pull_request run of workflow {source.workflow_id} on this commit"
        return finding.conclude("unproven", "run-missing", missing)
    latest = max(relevant, key=lambda run: (run.run_number, run.run_attempt))
    if any(run.run_number == latest.run_number and run.id != latest.id for run in relevant):
        missing = f"a single run numbered {latest.run_number}"
        return finding.conclude("unproven", "selection-ambiguous", missing)
    for run in relevant:
        if run is not latest:
            finding.exclude(run, "superseded")
    return _judge_latest(finding, latest)


def _judge_latest(finding: Finding, run: Run) -> Finding:
    if (run.status, run.conclusion) == ("completed", "success"):
        finding.support = [cite(run)]
        return finding.conclude("satisfied", "provider-reported-success")
    if (run.status, run.conclusion) == ("completed", "failure"):
        finding.counterevidence = [cite(run)]
        return finding.conclude("refuted", "provider-reported-failure")
    finding.exclude(run, "not-terminal-success")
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

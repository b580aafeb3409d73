"""A first requirements file, from the workflows and reviewers that a pull request shows."""

import re
from typing import NamedTuple

from sykli_core import SykliError

from .observations import Observations
from .requirements import (
    NAME_LENGTH,
    Approval,
    ApprovalSource,
    RequiredRepository,
    Requirement,
    Requirements,
    WorkflowSource,
    WorkflowSuccess,
)

_AGE_SECONDS = 900
_APPROVAL = "approval"
# Anyone can review a public pull request, and a stranger must not slip into the allowed accounts.
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


class Draft(NamedTuple):
    requirements: Requirements
    #: What the ids in the requirements stand for, and what the draft leaves out.
    legend: list[str]


def draft(seen: Observations) -> Draft:
    for name in ("runs", "reviews"):
        if note := seen.coverage[name].note:
            message = f"a draft could leave something out: the {name} are incomplete ({note})"
            hint = "try again, or draft from another pull request"
            details = [gap.detail for gap in seen.gaps]
            raise SykliError("provider-unavailable", message, hint, details)
    wanted: dict[str, Requirement] = {}
    legend = []
    for workflow_id, title in _workflows(seen).items():
        name = re.sub(r"^[^a-z]+", "", re.sub(r"[^a-z0-9]+", "-", title.lower())).rstrip("-")
        name = name[: NAME_LENGTH // 2] or "workflow"
        while name in wanted or name == _APPROVAL:
            name += f"-{workflow_id}"
        source = WorkflowSource("github", workflow_id, "pull_request")
        wanted[name] = WorkflowSuccess("latest-run-latest-attempt", source)
        legend.append(f"{name}: workflow {workflow_id} is {title}")
    if accounts := _reviewers(seen):
        wanted[_APPROVAL] = Approval(ApprovalSource("github"), tuple(sorted(accounts)), 1)
        legend += (f"{_APPROVAL}: account {number} is {accounts[number]}" for number in accounts)
    if not wanted:
        message = "the pull request has no workflow run and no reviewer to draft requirements from"
        raise SykliError("nothing-to-draft", message, "name a pull request that has either")
    if not accounts:
        legend.append("no approval is required: no member or collaborator was seen reviewing")
    repository = RequiredRepository("github.com", seen.candidate.repository.id)
    return Draft(
        Requirements("sykli-requirements.v1", "review-readiness", repository, _AGE_SECONDS, wanted),
        legend,
    )


def _workflows(seen: Observations) -> dict[int, str]:
    """The workflows that ran for the pull request, whatever their outcome."""
    titles = {workflow.id: workflow.name for workflow in seen.workflows.records}
    ran = {
        run.workflow_id: titles.get(run.workflow_id) or run.name or "workflow"
        for run in seen.runs.records
        if run.event == "pull_request"
    }
    return dict(sorted(ran.items()))


def _reviewers(seen: Observations) -> dict[int, str]:
    users = [each.user for each in seen.reviews.records if each.author_association in _INSIDERS]
    users += seen.pull.requested_reviewers or ()
    author = seen.candidate.author_user_id
    return {user.id: user.login for user in users if user and user.id != author}

"""The `sykli-assessment.v1` document: every requirement judged against one collection."""

from typing import Literal

from msgspec import Struct

from sykli_core import SykliError

from .bundle import Bundle, Gap, Interval, add_to_bundle
from .formats import format_time, identity, parse_time
from .observations import Candidate, Observations
from .requirements import Approval, Requirement, Requirements
from .rules.approval import judge_approval
from .rules.findings import Finding
from .rules.workflow import judge_workflow
from .transcript import Coverage

Overall = Literal["established", "refuted", "unproven", "conflict"]
EXIT_CODES: dict[Overall, int] = {"established": 0, "refuted": 1, "unproven": 3, "conflict": 4}
TRUST, AUTHENTICITY, MODE = "trusted-local-collector-and-store", "not-established", "advisory"
_REQUEST = "sykli-request.v1"
_LIMITATIONS = (
    "This is what GitHub reported during the collection interval; it may have changed since.",
    "A reported success does not show which code or commands the workflow ran.",
    "Responses are not signed: whoever can write the bundle can forge it.",
    "Branch protection, code owners and mergeability are not evaluated.",
)


class Assessment(Struct, frozen=True, kw_only=True):
    schema: str = "sykli-assessment.v1"
    kind: str = "assessment"
    request: str
    collection: str
    requirements: str
    candidate: Candidate
    result: Overall
    obligations: dict[str, Finding]
    evaluated_at: str
    evaluation_basis: Literal["collection-end", "explicit"]
    collection_interval: Interval
    evaluator: str = "review-readiness.v1"
    trust: str = TRUST
    authenticity: str = AUTHENTICITY
    mode: str = MODE
    coverage: dict[str, Coverage]
    gaps: list[Gap]
    limitations: tuple[str, ...] = _LIMITATIONS

    @property
    def identity(self) -> str:
        return identity(self.schema, self)


class Why(Struct, frozen=True, kw_only=True):
    """One requirement of an assessment."""

    schema: str = "sykli-why.v1"
    obligation: str
    result: Finding
    gaps: list[Gap]
    assessment: str


def evaluate(
    bundle: Bundle, seen: Observations, requirements: Requirements, at: str | None = None
) -> Assessment:
    candidate, interval = seen.candidate, bundle.manifest.interval
    requirements.require_repository(candidate.repository.id, candidate.repository.name)
    moment = interval.end if at is None else at
    if parse_time(moment) < parse_time(interval.start):
        message = f"{moment} is before the collection, which started at {interval.start}"
        raise SykliError("invalid-time", message, "name a later time, or leave out --at")
    # Gaps are found again from the responses, so removing one from the manifest changes nothing.
    recorded = {(gap.scope, gap.code) for gap in bundle.manifest.gaps}
    gaps = bundle.manifest.gaps + [g for g in seen.gaps if (g.scope, g.code) not in recorded]
    # In order of precedence: the first gap in a requirement's scope becomes its reason.
    obstacles = [gap for gap in gaps if gap.scope == "candidate"]
    expiry = parse_time(interval.end) + requirements.max_observation_age_seconds
    if parse_time(moment) > expiry:
        obstacles.append(Gap("candidate", "stale", f"this one expired at {format_time(expiry)}"))
    findings = {
        name: _judge(requirement, seen, obstacles + gaps)
        for name, requirement in sorted(requirements.requirements.items())
    }
    return Assessment(
        request=identity(_REQUEST, _request(requirements, candidate)),
        collection=bundle.identity,
        requirements=requirements.identity,
        candidate=candidate,
        result=_overall({finding.result for finding in findings.values()}),
        obligations=findings,
        evaluated_at=moment,
        evaluation_basis="collection-end" if at is None else "explicit",
        collection_interval=interval,
        coverage=seen.coverage,
        gaps=gaps,
    )


def save_assessment(folder: str, requirements: Requirements, assessment: Assessment) -> None:
    request = _request(requirements, assessment.candidate)
    add_to_bundle(folder, "requirements", assessment.requirements, requirements)
    add_to_bundle(folder, "requests", assessment.request, request)
    add_to_bundle(folder, "assessments", assessment.identity, assessment)


def _judge(requirement: Requirement, seen: Observations, gaps: list[Gap]) -> Finding:
    kind, candidate = str(requirement.__struct_config__.tag), seen.candidate
    subject = f"{candidate.repository.name}#{candidate.number}@{candidate.head.commit}"
    finding = Finding(kind, f"{kind}.v1", subject)
    scopes = "candidate", "reviews" if isinstance(requirement, Approval) else "runs"
    if gap := next((gap for gap in gaps if gap.scope in scopes), None):
        return finding.conclude("unproven", gap.code, f"a new collection: {gap.detail}")
    if isinstance(requirement, Approval):
        return judge_approval(finding, requirement, seen)
    return judge_workflow(finding, requirement.source, seen)


def _overall(results: set[str]) -> Overall:
    if "conflict" in results:
        return "conflict"
    if "refuted" in results:
        return "refuted"
    return "established" if results == {"satisfied"} else "unproven"


def _request(requirements: Requirements, candidate: Candidate) -> dict[str, object]:
    """What was asked about which code. It holds no time, so it is the same for each collection."""
    return {
        "schema": _REQUEST,
        "purpose": requirements.purpose,
        "requirements": requirements.identity,
        "host": candidate.repository.host,
        "repository_id": candidate.repository.id,
        "number": candidate.number,
        "head_repository_id": candidate.head.repository_id,
        "head_commit": candidate.head.commit,
        "base_repository_id": candidate.base.repository_id,
        "base_commit": candidate.base.commit,
        "author_user_id": candidate.author_user_id,
    }

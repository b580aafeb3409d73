"""`candidate-approval.v1`: enough allowed accounts approve this head, and none asks for changes."""

from sykli_core import counted

from .findings import Finding, cite, contradictions, distinct, grouped
from .github import Review
from .observations import Candidate, Listing
from .requirements import Approval

_DECISIVE = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")


def judge_approval(
    finding: Finding, approval: Approval, candidate: Candidate, reviews: Listing[Review]
) -> Finding:
    if not reviews.coverage.complete:
        missing = f"a complete list of reviews ({reviews.coverage.note})"
        return finding.conclude("unproven", "selection-incomplete", missing)
    records = distinct(reviews.records)
    if conflicting := contradictions(records, lambda review: review.id):
        finding.counterevidence = conflicting
        return finding.conclude(
            "conflict", "contradictory-review-reports", "one consistent report of each review"
        )
    allowed, decisive = set(approval.allowed_user_ids), []
    for reference, review in records:
        if reason := _irrelevance(review, allowed):
            finding.exclude(reference, review, reason)
        elif review.state not in _DECISIVE:
            missing = f"a state that sykli knows for {review.label}"
            return finding.conclude("unproven", "unsupported-review-state", missing)
        elif review.submitted_at is None:
            missing = f"a submission time for {review.label}"
            return finding.conclude("unproven", "ordering-ambiguous", missing)
        else:
            decisive.append((reference, review))
    standing = []
    for own in grouped(decisive, lambda review: review.user and review.user.id):
        *older, newest = sorted(own, key=lambda each: each[1].second or 0)
        if older and older[-1][1].second == newest[1].second:
            missing = f"a later review: another shares the second of {newest[1].label}"
            return finding.conclude("unproven", "ordering-ambiguous", missing)
        for reference, review in older:
            finding.exclude(reference, review, "superseded")
        standing.append(newest)
    return _count(finding, approval, candidate, standing)


def _irrelevance(review: Review, allowed: set[int]) -> str | None:
    if review.user is None:
        return "reviewer-unknown"
    if review.user.id not in allowed:
        return "reviewer-not-allowed"
    return "not-decisive" if review.state in ("PENDING", "COMMENTED") else None


def _count(
    finding: Finding, approval: Approval, candidate: Candidate, standing: list[tuple[str, Review]]
) -> Finding:
    for reference, review in standing:
        is_author = review.user is not None and review.user.id == candidate.author_user_id
        # A dismissed review still hides the account's earlier ones, or they would come back.
        if review.state == "DISMISSED":
            finding.exclude(reference, review, "dismissed")
        elif review.state == "CHANGES_REQUESTED":
            finding.counterevidence += cite([(reference, review)])
        elif review.commit_id != candidate.head.commit:
            finding.exclude(reference, review, "stale-approval")
        elif is_author and approval.exclude_pr_author:
            finding.exclude(reference, review, "self-review")
        else:
            finding.support += cite([(reference, review)])
    if finding.counterevidence:
        return finding.conclude("refuted", "changes-requested")
    if (short := approval.minimum - len(finding.support)) > 0:
        missing = f"{counted(short, 'more approval')} of this commit by an allowed account"
        return finding.conclude("unproven", "approval-missing", missing)
    return finding.conclude("satisfied", "approval-present")

"""What a set of responses shows about a pull request, and what it leaves open.

Collecting and assessing both come through here, so a verdict rests on the saved bytes alone.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from . import github
from .bundle import PAGE_LIMIT, Gap, Response
from .formats import MALFORMED

T = TypeVar("T")
Reported = TypeVar("Reported", github.Run, github.Review)
#: A page's records, its `total_count` if it has one, and the JSON pointer to the records.
Page = tuple[Sequence[T], int | None, str]


class CandidateRepository(Struct, frozen=True):
    host: str
    id: int
    name: str


class Head(Struct, frozen=True):
    repository_id: int
    commit: str
    tree: str | None


class Base(Struct, frozen=True):
    repository_id: int
    commit: str


class Candidate(Struct, frozen=True):
    """The exact code that evidence has to be about."""

    repository: CandidateRepository
    number: int
    head: Head
    base: Base
    author_user_id: int | None


class Coverage(Struct, frozen=True):
    complete: bool
    pages: int
    observed: int
    total: int | None
    note: str | None


class Listing(Struct, Generic[T], frozen=True):
    #: Each record, by its place in the saved responses.
    records: list[tuple[str, T]]
    coverage: Coverage
    fault: Gap | None


class Observations(NamedTuple):
    candidate: Candidate
    pull: github.Pull
    workflows: Listing[github.Workflow]
    runs: Listing[github.Run]
    reviews: Listing[github.Review]
    gaps: list[Gap]

    @property
    def coverage(self) -> dict[str, Coverage]:
        return {name: getattr(self, name).coverage for name in ("workflows", "runs", "reviews")}


class UnusableError(Exception):
    """A response cannot serve. `code` is that of the gap it leaves."""

    def __init__(self, code: str, detail: str):
        super().__init__(detail)
        self.code = code


class Transcript:
    """Responses and their bodies. `troubles` words each role's failure better than a status."""

    def __init__(
        self,
        responses: Sequence[Response],
        objects: Mapping[str, bytes],
        troubles: Mapping[str, str],
    ):
        self._responses, self._objects, self._troubles = responses, objects, troubles
        # A confirmation usually repeats the first reading byte for byte.
        self._decoded: dict[tuple[str, object], Any] = {}

    def response(self, role: str, page: int = 1) -> Response:
        for response in self._responses:
            if (response.role, response.page) == (role, page):
                return response
        raise UnusableError("provider-unavailable", f"page {page} of {role} was not collected")

    def decode(self, response: Response, model: type[T]) -> T:
        if response.status != 200 or response.object is None:
            code = "provider-denied" if response.status in (401, 403) else "provider-unavailable"
            trouble = self._troubles.get(response.role, "no response")
            raise UnusableError(code, f"{response.endpoint}: {trouble}")
        key = response.object, model
        if key not in self._decoded:
            try:
                self._decoded[key] = msgspec.json.decode(self._objects[key[0]], type=model)
            except MALFORMED as error:
                detail = f"{response.endpoint}: {error}"
                raise UnusableError("unsupported-response", detail) from None
        decoded: T = self._decoded[key]
        return decoded

    def single(self, role: str, model: type[T]) -> T:
        return self.decode(self.response(role), model)


def read_candidate(transcript: Transcript, number: int) -> Candidate:
    """Raises `UnusableError` if the repository and the pull request do not identify one."""
    repository = transcript.single("repository", github.Repository)
    pull = transcript.single("pull", github.Pull)
    if pull.head.repo is None:
        raise UnusableError("wrong-subject", "the repository of its head no longer exists")
    if pull.number != number or pull.base.repo != github.Numbered(repository.id):
        raise UnusableError("wrong-subject", "the response describes another pull request")
    return Candidate(
        CandidateRepository("github.com", repository.id, repository.full_name),
        number,
        Head(pull.head.repo.id, pull.head.sha, None),
        Base(repository.id, pull.base.sha),
        pull.user.id if pull.user else None,
    )


def observe(transcript: Transcript, number: int) -> Observations:
    candidate, pull = read_candidate(transcript, number), transcript.single("pull", github.Pull)
    tree, tree_gap = _tree(transcript, candidate.head.commit)
    head = msgspec.structs.replace(candidate.head, tree=tree)
    workflows = _listing(transcript, "workflows", _workflow_page)
    runs, runs_gap = _confirmed(transcript, "runs", _run_page)
    reviews, reviews_gap = _confirmed(transcript, "reviews", _review_page)
    gaps = _movement(transcript, pull), tree_gap, workflows.fault, runs_gap, reviews_gap
    candidate = msgspec.structs.replace(candidate, head=head)
    return Observations(candidate, pull, workflows, runs, reviews, [gap for gap in gaps if gap])


def _tree(transcript: Transcript, head: str) -> tuple[str | None, Gap | None]:
    try:
        commit = transcript.single("commit", github.Commit)
    except UnusableError as error:
        return None, Gap("tree", error.code, str(error))
    if commit.sha != head:
        return None, Gap("tree", "wrong-subject", f"asked for commit {head}, got {commit.sha}")
    return commit.tree.sha, None


def _movement(transcript: Transcript, first: github.Pull) -> Gap | None:
    try:
        second = transcript.single("pull-confirm", github.Pull)
    except UnusableError as error:
        return Gap("candidate", "candidate-unconfirmed", str(error))
    if first.head.sha != second.head.sha:
        detail = f"its head moved from {first.head.sha} to {second.head.sha}"
    elif first.head.repo != second.head.repo:
        detail = "the repository of its head changed"
    elif first.base.sha != second.base.sha:
        detail = f"its base moved from {first.base.sha} to {second.base.sha}"
    else:
        return None
    return Gap("candidate", "candidate-moved", f"{detail} while it was being read")


def _workflow_page(transcript: Transcript, response: Response) -> Page[github.Workflow]:
    page = transcript.decode(response, github.WorkflowPage)
    return page.workflows, page.total_count, "/workflows"


def _run_page(transcript: Transcript, response: Response) -> Page[github.Run]:
    page = transcript.decode(response, github.RunPage)
    return page.workflow_runs, page.total_count, "/workflow_runs"


def _review_page(transcript: Transcript, response: Response) -> Page[github.Review]:
    return transcript.decode(response, list[github.Review]), None, ""


def _listing(
    transcript: Transcript, role: str, read_page: Callable[[Transcript, Response], Page[T]]
) -> Listing[T]:
    records: list[tuple[str, T]] = []
    totals: list[int | None] = []
    fault = note = None
    try:
        for number in range(1, PAGE_LIMIT + 1):
            response = transcript.response(role, number)
            found, total, pointer = read_page(transcript, response)
            place = f"sha256:{response.object}#{pointer}"
            records += ((f"{place}/{index}", record) for index, record in enumerate(found))
            totals.append(total)
            if not response.next:
                break
        else:
            note = f"there is more after the limit of {PAGE_LIMIT} pages"
    except UnusableError as error:
        fault, note = Gap(role, error.code, str(error)), f"page {len(totals) + 1} is unusable"
    if not note and (others := [each for each in totals if each not in (None, len(records))]):
        note = f"GitHub counts {others[0]}, but listed {len(records)}"
    total = totals[0] if totals else None
    return Listing(records, Coverage(not note, len(totals), len(records), total, note), fault)


def _confirmed(
    transcript: Transcript, role: str, read_page: Callable[[Transcript, Response], Page[Reported]]
) -> tuple[Listing[Reported], Gap | None]:
    """A listing, and the gap that it leaves unless a second reading agrees with it."""
    first = _listing(transcript, role, read_page)
    if first.fault:
        return first, first.fault
    second = _listing(transcript, f"{role}-confirm", read_page)
    if second.fault:
        return first, Gap(role, "confirmation-missing", second.fault.detail)
    before, after = (Counter(each.report for _, each in it.records) for it in (first, second))
    if before != after:
        return first, Gap(role, "race", f"the {role} changed while they were being read")
    if first.coverage.complete and second.coverage.note:
        return first, Gap(role, "confirmation-missing", second.coverage.note)
    return first, None

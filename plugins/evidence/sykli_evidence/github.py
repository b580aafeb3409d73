"""The parts of GitHub's REST responses that are read. A field without a default is required."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

ObjectId = Annotated[str, Meta(pattern=r"^[0-9a-f]{40}\Z")]


class Part(Struct, frozen=True, gc=False):
    pass


class Numbered(Part, frozen=True):
    id: int


class Repository(Part, frozen=True):
    id: int
    full_name: str


class User(Part, frozen=True):
    id: int
    login: str = ""


class Branch(Part, frozen=True):
    sha: ObjectId
    #: Null once a fork is deleted.
    repo: Numbered | None


class Pull(Part, frozen=True):
    number: int
    head: Branch
    base: Branch
    user: User | None
    requested_reviewers: tuple[User, ...] | None = None


class Tree(Part, frozen=True):
    sha: ObjectId


class Commit(Part, frozen=True):
    sha: str
    tree: Tree


class Workflow(Part, frozen=True):
    id: int
    name: str
    path: str = ""
    state: str = ""


class LinkedBase(Part, frozen=True):
    repo: Numbered


class LinkedPull(Part, frozen=True):
    number: int
    base: LinkedBase


class Run(Part, frozen=True):
    id: int
    workflow_id: int
    run_number: int
    run_attempt: int
    event: str
    head_sha: str
    status: str | None
    conclusion: str | None
    repository: Numbered
    head_repository: Numbered | None
    pull_requests: tuple[LinkedPull, ...] | None
    name: str | None = None

    @property
    def outcome(self) -> str:
        return (self.conclusion if self.status == "completed" else self.status) or "unknown"

    @property
    def report(self) -> tuple[object, ...]:
        """What two readings of it must agree on."""
        return self.id, self.run_attempt, self.status, self.conclusion

    @property
    def label(self) -> str:
        title = self.name or f"workflow {self.workflow_id}"
        attempt = f"run {self.id}, attempt {self.run_attempt}"
        return f"{title} #{self.run_number} ({attempt}): {self.outcome}"


class Review(Part, frozen=True):
    id: int
    state: str
    user: User | None
    commit_id: str | None = None
    submitted_at: Annotated[datetime, Meta(tz=True)] | None = None
    author_association: str = ""

    @property
    def second(self) -> int | None:
        return None if self.submitted_at is None else int(self.submitted_at.timestamp())

    @property
    def report(self) -> tuple[object, ...]:
        """What two readings of it must agree on."""
        return self.id, self.state, self.commit_id

    @property
    def label(self) -> str:
        who = f"{self.user.login or 'account'} ({self.user.id})" if self.user else "a deleted user"
        return f"review {self.id} by {who}: {self.state} at {(self.commit_id or 'no commit')[:12]}"


class WorkflowPage(Part, frozen=True):
    total_count: int
    workflows: list[Workflow]


class RunPage(Part, frozen=True):
    total_count: int
    workflow_runs: list[Run]

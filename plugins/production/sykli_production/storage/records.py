"""The documents in a store: a request, and the records of what was done about it."""

from typing import Final, Literal

from ..contract.model import Contract, Profile, Strict, Variant
from .blobs import Artifact

REQUEST_SCHEMA: Final = "sykli-production-request.v1"


class Context(Strict, frozen=True):
    """The machine that a production belongs to."""

    profile: Profile
    os: str
    architecture: str
    shell: str | None
    environment: dict[str, str]
    #: The digest of each tool's file; None if it is not on PATH.
    tools: dict[str, str | None]
    versions: dict[str, str]

    @property
    def missing_tools(self) -> list[str]:
        return [name for name, digest in self.tools.items() if digest is None]


class Request(Strict, frozen=True):
    """All that a production depends on. The request's id is the production's id."""

    schema: Literal["sykli-production-request.v1"]
    contract: Contract
    contract_id: str
    target: str
    inputs: dict[str, Artifact]
    context: Context


class Produced(Variant, frozen=True, tag="produced"):
    outputs: dict[str, Artifact]

    def describe(self) -> str:
        return f"produced {', '.join(self.outputs)}"


class Checked(Variant, frozen=True, tag="checked"):
    outcome: Literal["passed", "failed"]
    subject: Artifact
    assertion: str

    def describe(self) -> str:
        return f"the check '{self.assertion}' {self.outcome}"


class ExecutionFailed(Variant, frozen=True, tag="execution-failed"):
    code: Literal[
        "command-failed",
        "output-validation-failed",
        "spawn-failed",
        "preparation-or-collection-failed",
        "execution-unobserved-or-capture-incomplete",
        "interrupted",
        "abandoned",
    ]
    message: str

    def describe(self) -> str:
        return self.message


Result = Produced | Checked | ExecutionFailed


def is_success(result: Result) -> bool:
    return result.outcome == "passed" if isinstance(result, Checked) else result.kind == "produced"


class Observation(Strict, frozen=True):
    """How a command ended."""

    exit_code: int | None
    signal: int | None
    duration_ms: int
    stdout_digest: str
    stderr_digest: str


class Started(Variant, frozen=True, tag="started"):
    attempt: str
    operation: str
    inputs: dict[str, Artifact]
    #: The executor's process id, so that a person can stop it.
    process: int


class Finished(Variant, frozen=True, tag="finished"):
    attempt: str
    result: Result
    observation: Observation | None


class ContactLost(Variant, frozen=True, tag="contact-lost"):
    attempt: str


class Abandoned(Variant, frozen=True, tag="abandoned"):
    attempt: str


Fact = Started | Finished | ContactLost | Abandoned


class Record(Strict, frozen=True):
    schema: Literal["sykli-production-record.v1"]
    production: str
    sequence: int
    previous: str | None
    #: Milliseconds since 1970.
    recorded_at: int
    fact: Fact


class Envelope(Strict, frozen=True):
    id: str
    record: Record

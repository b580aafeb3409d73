"""Replays a production's facts, and refuses any that could not have happened."""

from collections.abc import Mapping

from msgspec import Struct

from ..contract.model import Binding, OperationOutput, TargetInput
from .blobs import Artifact
from .records import (
    Abandoned,
    Checked,
    ContactLost,
    ExecutionFailed,
    Fact,
    Finished,
    Observation,
    Produced,
    Request,
    Result,
    Started,
    is_success,
)


class Contradiction(Exception):
    """A record cannot follow from the records before it."""


class Attempt(Struct, gc=False):
    started: Started
    result: Result | None = None
    observation: Observation | None = None
    is_lost: bool = False

    @property
    def id(self) -> str:
        return self.started.attempt


class History:
    def __init__(self, request: Request):
        self.target = request.contract.targets[request.target]
        #: The operations to run, in dependency order, each with why it is required.
        self.selected = self.target.select()
        self.attempts: dict[str, Attempt] = {}
        #: By operation: the last attempt, and any attempt that has no result.
        self.latest: dict[str, Attempt] = {}
        self.unresolved: dict[str, Attempt] = {}
        self._by_inputs: dict[object, Attempt] = {}
        #: Every artifact that a source or any successful attempt has supplied.
        self._offered: set[tuple[Binding, Artifact]] = {
            (TargetInput(port), artifact) for port, artifact in request.inputs.items()
        }

    def latest_on(self, operation: str, inputs: Mapping[str, Artifact]) -> Attempt | None:
        """The operation's last attempt on exactly these bytes. It supersedes earlier ones."""
        return self._by_inputs.get((operation, frozenset(inputs.items())))

    def apply(self, fact: Fact) -> None:
        if isinstance(fact, Started):
            return self._start(fact)
        attempt = self.attempts.get(fact.attempt)
        if attempt is None or attempt.result:
            raise Contradiction("its attempt has not started, or has a result already")
        if attempt.is_lost and not isinstance(fact, Abandoned):
            raise Contradiction("its attempt was lost")
        if isinstance(fact, ContactLost):
            attempt.is_lost = True
            return None
        if isinstance(fact, Finished):
            self._accept(attempt.started, fact)
            attempt.result, attempt.observation = fact.result, fact.observation
        else:
            attempt.result = ExecutionFailed("abandoned", "it was lost, and then abandoned")
        del self.unresolved[attempt.started.operation]
        return None

    def _start(self, fact: Started) -> None:
        name = fact.operation
        if name not in self.selected or name in self.unresolved or fact.attempt in self.attempts:
            raise Contradiction("its operation is not selected, or is under way already")
        if not (fact.attempt.isascii() and fact.attempt.isalnum()):
            raise Contradiction("its attempt has no valid id")
        declared = self.target.operations[name].inputs
        if fact.inputs.keys() != declared.keys() or not self._offered.issuperset(
            (each.origin, fact.inputs[port]) for port, each in declared.items()
        ):
            raise Contradiction("its inputs are not those that the contract binds")
        attempt = self.attempts[fact.attempt] = Attempt(fact)
        self.latest[name] = self.unresolved[name] = attempt
        self._by_inputs[name, frozenset(fact.inputs.items())] = attempt

    def _accept(self, started: Started, fact: Finished) -> None:
        operation, result = self.target.operations[started.operation], fact.result
        seen = fact.observation
        if is_success(result) and not (seen and seen.exit_code == 0 and seen.signal is None):
            raise Contradiction("it claims a success without an exit code of 0")
        if isinstance(result, Checked):
            subject = started.inputs.get(operation.subject_input or "")
            if (result.subject, result.assertion) != (subject, operation.assertion):
                raise Contradiction("it checks another subject or assertion than the contract's")
        elif isinstance(result, Produced):
            made = {port: artifact.type for port, artifact in result.outputs.items()}
            if not made or made != {port: each.type for port, each in operation.outputs.items()}:
                raise Contradiction("its outputs are not those that the contract declares")
            for port, artifact in result.outputs.items():
                self._offered.add((OperationOutput(started.operation, port), artifact))

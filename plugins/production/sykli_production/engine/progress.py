"""The state of each operation, as the records and the stored bytes show it."""

from collections.abc import Container
from functools import cache
from typing import Literal

from msgspec import Struct

from ..contract.model import Binding, OperationOutput, TargetInput
from ..storage.blobs import Artifact
from ..storage.records import Produced, is_success
from ..storage.store import Production


class Reason(Struct, frozen=True, omit_defaults=True):
    kind: Literal["dependency-unsatisfied", "missing-input", "missing-tool", "artifact-unavailable"]
    message: str
    operation: str | None = None
    port: str | None = None
    tool: str | None = None


class State(Struct, frozen=True, omit_defaults=True):
    kind: Literal["ready", "blocked", "running", "satisfied", "failed", "indeterminate"]
    attempt: str | None = None
    reasons: tuple[Reason, ...] = ()


def missing_tool(name: str) -> Reason:
    return Reason("missing-tool", f"the tool {name} is not on PATH", tool=name)


class Progress:
    """`alive` holds the ids of the attempts whose executors still run."""

    def __init__(self, production: Production, alive: Container[str] = ()):
        self._production, self._alive = production, alive
        #: Many operations can share an input, whose bytes need checking only once.
        self.fault = cache(production.store.blobs.fault)
        self.states: dict[str, State] = {}
        #: What the sources and the satisfied operations offer.
        self.artifacts: dict[Binding, Artifact] = {
            TargetInput(port): artifact for port, artifact in production.request.inputs.items()
        }
        for name in production.history.selected:
            self.update(name)

    def update(self, name: str) -> State:
        """Judge an operation again. The operations that it needs must have been judged first."""
        state = self.states[name] = self._judge(name)
        if state.kind == "satisfied" and state.attempt:
            result = self._production.history.attempts[state.attempt].result
            for port, artifact in result.outputs.items() if isinstance(result, Produced) else ():
                self.artifacts[OperationOutput(name, port)] = artifact
        return state

    def inputs_of(self, name: str) -> dict[str, Artifact]:
        """The operation's inputs that exist so far, by port."""
        inputs = self._production.history.target.operations[name].inputs.items()
        return {
            p: self.artifacts[each.origin] for p, each in inputs if each.origin in self.artifacts
        }

    def obstacles(self, name: str) -> tuple[Reason, ...]:
        """Why the operation could not be started now."""
        production = self._production
        reasons = list(map(missing_tool, production.request.context.missing_tools))
        for port, each in production.history.target.operations[name].inputs.items():
            if artifact := self.artifacts.get(each.origin):
                if fault := self.fault(artifact):
                    reasons.append(Reason("artifact-unavailable", f"{port}: {fault}", port=port))
            elif isinstance(each.origin, OperationOutput):
                needed = each.origin.operation
                reasons.append(Reason("dependency-unsatisfied", f"needs {needed}", needed, port))
            else:
                reasons.append(Reason("missing-input", f"{port} was not captured", port=port))
        return tuple(reasons)

    def _judge(self, name: str) -> State:
        history = self._production.history
        if attempt := history.unresolved.get(name):
            is_running = attempt.id in self._alive and not attempt.is_lost
            return State("running" if is_running else "indeterminate", attempt.id)
        if (attempt := history.latest_on(name, self.inputs_of(name))) and attempt.result:
            return State("satisfied" if is_success(attempt.result) else "failed", attempt.id)
        reasons = self.obstacles(name)
        return State("blocked", reasons=reasons) if reasons else State("ready")

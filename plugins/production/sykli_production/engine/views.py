"""A production at one moment, and the JSON documents that show it."""

from msgspec.structs import asdict

from sykli_core import printable

from ..documents import (
    AttemptAddress,
    Available,
    Busy,
    Complete,
    Delivery,
    DiagnosedWork,
    Evaluation,
    FullView,
    Incomplete,
    Leases,
    Summary,
    Unavailable,
    Unresolved,
    Work,
)
from ..storage.blobs import Artifact
from ..storage.identity import short
from ..storage.records import Checked, ExecutionFailed, Produced
from ..storage.store import Production, now_ms
from .progress import Progress

_TRUST = "records and bytes agree with each other; who wrote them is not established"


class View:
    def __init__(self, production: Production):
        self.production, history = production, production.history
        # An executor records its result, then releases its lease. If a record arrives while the
        # leases are being checked, a finished attempt would look lost, so check again.
        while True:
            self.is_busy = production.is_leased()
            self._leases = {a.id: production.is_leased(a.id) for a in history.unresolved.values()}
            if not production.refresh():
                break
        progress = Progress(production, {attempt for attempt, held in self._leases.items() if held})
        self.states, self._fault = progress.states, progress.fault
        self.outstanding = [name for name, s in self.states.items() if s.kind != "satisfied"]
        self.delivery = {
            name: self._deliver(progress.artifacts[binding])
            for name, binding in history.target.products.items()
            if binding in progress.artifacts
        }
        has_all_products = self.delivery.keys() == history.target.products.keys()
        self.is_complete = has_all_products and not self.outstanding
        self.is_delivered = self.is_complete and all(
            isinstance(each.availability, Available) for each in self.delivery.values()
        )

    @property
    def verdict(self) -> str:
        if self.is_complete:
            return "delivered" if self.is_delivered else "unavailable"
        kinds = {state.kind for state in self.states.values()}
        return next((k for k in ("running", "indeterminate", "failed") if k in kinds), "incomplete")

    def failure(self, name: str) -> ExecutionFailed | None:
        """Why an operation is in the state `failed`."""
        if (state := self.states[name]).kind != "failed" or not state.attempt:
            return None
        attempt = self.production.history.attempts[state.attempt]
        if isinstance(attempt.result, Checked):
            code = f" (exit code {attempt.observation.exit_code})" if attempt.observation else ""
            return ExecutionFailed("command-failed", attempt.result.describe() + code)
        return attempt.result if isinstance(attempt.result, ExecutionFailed) else None

    def document(self) -> FullView:
        because = self.production.history.selected
        work = {name: Work(state, because[name]) for name, state in self.states.items()}
        return FullView(**asdict(self._evaluation()), work=work, records=self.production.records)

    def summary(self) -> Summary:
        blockers: list[Busy | Unresolved] = [Busy()] if self.is_busy else []
        work, because = {}, self.production.history.selected
        for name, state in self.states.items():
            where = AttemptAddress(self.production.id, state.attempt) if state.attempt else None
            work[name] = DiagnosedWork(state, because[name], where, self.failure(name))
            if state.attempt and state.kind in ("running", "indeterminate"):
                blockers.append(Unresolved(state.attempt))
        ready = [name for name, s in self.states.items() if s.kind == "ready" and not blockers]
        shared = asdict(self._evaluation())
        return Summary(**shared, work=work, ready=ready, execution_blockers=blockers)

    def next_step(self) -> str | None:
        """The arguments of the `sykli` command that moves the production on."""
        resume = f"resume {short(self.production.id)}"
        if self.is_delivered or self.is_busy:
            return None
        for state in self.states.values():
            if state.kind == "indeterminate" and state.attempt:
                return f"{resume} --abandon {short(state.attempt)}"
        if any(state.kind == "ready" for state in self.states.values()):
            return resume
        failed = [name for name, state in self.states.items() if state.kind == "failed"]
        retry = next(iter(failed or self._makers_of_lost_artifacts()), None)
        return f"{resume} --retry {retry}" if retry else None

    def _makers_of_lost_artifacts(self) -> list[str]:
        history = self.production.history
        return [
            name
            for name, state in self.states.items()
            if state.attempt
            and isinstance(result := history.attempts[state.attempt].result, Produced)
            and any(map(self._fault, result.outputs.values()))
        ]

    def _deliver(self, artifact: Artifact) -> Delivery:
        blobs = self.production.store.blobs
        if fault := self._fault(artifact):
            return Delivery(artifact, Unavailable(fault))
        return Delivery(artifact, Available([printable(blobs.path(artifact.content))]))

    def _assessment(self) -> Complete | Incomplete:
        if not self.is_complete:
            return Incomplete(self.outstanding)
        checks = self.production.history.target.required_checks
        return Complete(
            products={name: each.artifact for name, each in self.delivery.items()},
            satisfied_checks={name: self.states[name].attempt for name in checks},
        )

    def _evaluation(self) -> Evaluation:
        request = self.production.request
        return Evaluation(
            production=self.production.id,
            contract=request.contract_id,
            target=request.target,
            inputs=request.inputs,
            context=request.context,
            through_sequence=len(self.production.records),
            evaluator_version="local.v1",
            policy="all-selected.v1",
            evaluation_inputs=Leases(self.is_busy, self._leases),
            evaluated_at=now_ms(),
            assessment=self._assessment(),
            delivery=self.delivery,
            delivery_success=self.is_delivered,
            trust=_TRUST,
        )

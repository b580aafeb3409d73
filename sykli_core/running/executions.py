"""The part of a run that executes tasks. A run of nothing but hits never imports it."""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from msgspec import UNSET, Struct
from msgspec.structs import replace

from ..checkout.answers import is_inside
from ..checkout.checkout import Checkout
from ..checkout.environment import WORKTREE_CACHE
from ..checkout.outputs import declared_outputs
from ..contract.model import Task
from ..deciding.decisions import Decision, fingerprint, last_fingerprint
from ..errors import SykliError
from ..files.filesets import differences
from ..interfaces import Streams, Tracer
from ..receipt import Reason, TaskRecord
from ..store.entries import UnusableEntry
from ..wording import abridge
from .attempts import Attempt, Secrets, errored, failed
from .capture import LOG_END_LIMIT
from .collecting import stamp_in_output
from .logfiles import log_path
from .recording import Recorder
from .reporting import Reporters
from .service_traces import ServiceTraces
from .services import Service, Services, fail_for_service, is_any_up
from .settling import Settlement
from .stash import Stash, note_alive, recover
from .testreports import Probes
from .tracing import StartState

#: How often a waiting run looks for a request to stop.
TICK_SECONDS = 0.1
_QUEUED_CHUNKS = 256


class Execution(Struct):
    reasons: tuple[Reason, ...]
    start_state: StartState
    stash: Stash | None
    attempt: Attempt
    probes: Probes
    attempts: int = 1
    earlier_logs: bytes = b""


class Executions:
    """The tasks that are executing now. Only their commands leave the caller's thread."""

    def __init__(self, checkout: Checkout, recorder: Recorder, reporters: Reporters):
        self._checkout, self._recorder, self._notice = checkout, recorder, reporters.notice
        self._reporters, self._is_live = reporters, reporters.listen_to("task_output")
        self._secrets = Secrets(checkout)
        self.running: dict[str, Execution] = {}
        self._to_do: SimpleQueue[Attempt | None] = SimpleQueue()
        #: Attempts that have ended, pieces of output, and None when a service's state changes.
        self._done = SimpleQueue[Attempt | tuple[Task, str, bytes] | None]()
        self._room, self._is_closing = threading.Semaphore(_QUEUED_CHUNKS), False
        self._ticked = time.monotonic()
        self.services = Services(checkout, reporters, self._start_service)
        self._workers: list[threading.Thread] = []
        self._cancelled, self._is_watched = False, is_any_up(checkout.project)
        #: Across the run, in the work tree: files that changed under a task, files that a task
        #: missed, and optional inputs that tasks made.
        self.changed: set[str] = set()
        self.appeared: set[str] = set()
        self.born: set[str] = set()
        #: Whether all that the run has started was seen whole, and has been accounted for.
        self.is_all_traced = True

    def start(self, decision: Decision, reasons: tuple[Reason, ...], *, is_alone: bool) -> None:
        checkout, task = self._checkout, decision.task
        history, manifests = checkout.history(task), checkout.manifests
        if any(WORKTREE_CACHE in value for value in task.env.values()):
            checkout.project.make_state_folder("worktree")
        last = manifests.get(history.executed_on or "") if task.inputs else None
        changes = () if last is None else differences(last, manifests[decision.declared.digest])
        for guard in checkout.guards:
            guard.before_task(checkout, task, None if last is None else [c[0] for c in changes])
        obstacles = [each.why_blind for each in decision.candidates if each.is_untraceable]
        was = last_fingerprint(checkout, task) if history.obstacle else None
        if was and was.task == decision.fingerprint.task:
            obstacles.append(history.obstacle)
        why_blind = checkout.why_blind(task) or next(iter(obstacles), None)
        streams = self._reporters.streams(task, is_alone=is_alone)
        execution = self._prepare(decision, reasons, why_blind, streams)
        self._reporters.tell("task_started", task, reasons)
        self._launch(execution)

    def wait(self) -> Execution | None:
        """The next execution to end, if one does soon."""
        if time.monotonic() - self._ticked > TICK_SECONDS:
            self._tick()
        with suppress(Empty):
            if isinstance(event := self._done.get(timeout=TICK_SECONDS), Attempt):
                return self.running[event.task.name]
            if event:
                self._room.release()
                self._reporters.tell("task_output", *event)
        return None

    def conclude(self, execution: Execution, *, forced: bool) -> tuple[TaskRecord, bytes] | None:
        """The record and log of an execution that has ended; None if it is being tried again."""
        attempt, task = execution.attempt, execution.attempt.task
        self._checkout.snapshot.invalidate()
        attempt.log.late_secrets = self._secrets.of(task)
        record, log = attempt.record(), execution.earlier_logs + attempt.log.getvalue()
        record.reasons = execution.reasons
        record.tests = execution.probes.summary(attempt.log) or UNSET
        attempt.log.unshare()
        if task.services:
            attempt.executor.close()
        if broken := self.services.failure(task):
            log += fail_for_service(record, broken)
        if execution.attempts > 1:
            record.attempts = execution.attempts
        if self._cancelled:
            errored(record, "interrupted", "the run was stopped")
        obstacle = None if self._cancelled else attempt.obstacle(record)
        try:
            if obstacle:
                errored(record, "runtime_error", obstacle)
            self._settle(execution, record, log, forced=forced)
            may_retry = record.outcome == "failed" or (record.retryable and not self._cancelled)
            if obstacle or (may_retry and not broken and execution.attempts <= task.retries):
                self._begin_again(execution, record, log, obstacle)
                return None
        except (OSError, SykliError) as error:
            errored(record, "runtime_error", error)
            self.is_all_traced = False
        del self.running[task.name]
        return record, log

    def cancel(self) -> None:
        if not self._cancelled:
            self._cancelled = True
            own = (each.attempt.executor for each in self.running.values())
            for executor in {*self._checkout.executors.values(), *own}:
                executor.cancel()

    def close(self) -> None:
        if self.running:
            self.cancel()
        self._is_closing = True
        self._room.release(_QUEUED_CHUNKS)
        for _ in self._workers:
            self._to_do.put(None)
        for worker in self._workers:
            worker.join()
        self.stop_services(())
        recover(self._checkout.project, self._notice)

    def stop_services(self, remaining: Iterable[Task]) -> None:
        """Stop those that none of the `remaining` tasks needs."""
        for service in self.services.keep_only(remaining):
            traces = ServiceTraces(self._checkout, [service])
            for task, record, result in self._recorder.served:
                if service.task.name in self._checkout.project.graph.services_of(task):
                    with suppress(UnusableEntry):
                        traces.forget_state(task, record, result)

    def _tick(self) -> None:
        project, self._ticked = self._checkout.project, time.monotonic()
        note_alive(project)
        for execution in self.running.values():
            attempt = execution.attempt
            # A quick task never pays for a log that could be followed.
            if time.time_ns() - execution.start_state.started_ns > TICK_SECONDS * 2e9:
                attempt.log.share(log_path(project, attempt.task.name))
            if attempt.task.services and self.services.failure(attempt.task):
                attempt.executor.cancel()

    def _start_service(self, task: Task) -> Service:
        checkout, wake = self._checkout, partial(self._done.put, None)
        self.is_all_traced = False
        decision = fingerprint(checkout, task, self._recorder.identities)
        # Its output must never wait for this thread, which may be waiting for it to end.
        listener = partial(self._hear, task, waits=False) if self._is_live else None
        return Service(checkout, task, self._secrets, wake, listener).start(decision)

    def _hear(self, task: Task, stream: str, chunk: bytes, *, waits: bool = True) -> None:
        """Too much output that has not been shown holds its writer back."""
        if not self._is_closing and self._room.acquire(blocking=waits):
            self._done.put((task, stream, chunk))

    def _prepare(
        self,
        decision: Decision,
        reasons: tuple[Reason, ...],
        why_blind: str | None,
        streams: Streams,
    ) -> Execution:
        checkout, task = self._checkout, decision.task
        if why_blind and checkout.guards:  # They may have given its files new stamps.
            checkout.snapshot.invalidate()
            now = checkout.inputs.declared(task)
            if now.digest == decision.declared.digest:
                decision = replace(decision, declared=now)
        start_state = StartState.now(checkout, decision, why_blind)
        tracer = None if why_blind else checkout.tracer()
        attempt = Attempt(
            checkout,
            task,
            # One of its own can be cancelled alone, should a service die.
            checkout.project.open_executor(task.executor)
            if task.services
            else checkout.executor(task),
            self._secrets.of(task),
            tracer if isinstance(tracer, Tracer) else None,
            partial(self._hear, task) if self._is_live else None,
            streams,
        )
        probes = Probes(checkout, task, self._notice)
        attempt.job = probes.prepared(attempt.job)
        stash = (
            Stash(checkout, task, self._notice, is_watched=self._is_watched)
            if task.output_paths
            else None
        )
        remaining = stash.remaining.items() if stash else ()
        start_state.foreign = {
            path: stamp_in_output(checkout, path, now) for path, now in remaining
        }
        return Execution(reasons, start_state, stash, attempt, probes)

    def _launch(self, execution: Execution) -> None:
        self.running[execution.attempt.task.name] = execution
        if len(self._workers) < len(self.running):
            self._workers.append(threading.Thread(target=self._work, daemon=True))
            self._workers[-1].start()
        self._to_do.put(execution.attempt)

    def _begin_again(
        self, last: Execution, record: TaskRecord, log: bytes, obstacle: str | None
    ) -> None:
        why_blind, streams = obstacle or last.start_state.why_blind, last.attempt.job.streams
        again = self._prepare(last.start_state.decision, last.reasons, why_blind, streams)
        note = (
            f"{obstacle}, so it runs again untraced"
            if obstacle
            else f"attempt {last.attempts} failed: {record.error}"
        )
        again.earlier_logs = b"" if obstacle else log[-LOG_END_LIMIT:]
        again.earlier_logs += (line := f"\n[sykli: {note}]\n".encode(errors="replace"))
        if self._is_live:
            self._reporters.tell("task_output", last.attempt.task, "stderr", line)
        again.attempts = last.attempts + (not obstacle)
        self._launch(again)

    def _settle(
        self, execution: Execution, record: TaskRecord, log: bytes, *, forced: bool
    ) -> None:
        checkout, before, task = (
            self._checkout,
            execution.start_state.decision,
            execution.attempt.task,
        )
        if execution.stash:  # It has moved files that the task may never have touched.
            checkout.snapshot.notice(checkout.project.outputs_of(task))
        try:
            after = fingerprint(checkout, task, before.after)
        except SykliError:  # An input has gone, which comparing the files will show.
            after = replace(before, declared=checkout.inputs.declared(task))
        beside = [each.attempt for each in self.running.values() if each is not execution]
        settlement = Settlement(
            checkout,
            execution.start_state,
            after,
            execution.attempt,
            self.services.of(task),
            lambda: map(Attempt.observed_so_far, beside),
        )
        trace, paths = (
            settlement.trace,
            zip(task.output_paths, checkout.project.outputs_of(task), strict=True),
        )
        missing = [written for written, path in paths if path not in settlement.present]
        if record.outcome == "passed" and missing:
            failed(record, "missing_output", f"it did not write its output {abridge(missing)}")
        if record.outcome == "passed" and execution.attempts > 1:
            record.flaky, record.not_stored = True, Reason("flaky", "it passed only after failing")
        elif record.outcome == "passed" and execution.attempt.log.has_announcement:
            message = "it announced a secret, which a hit could not mask"
            record.not_stored = Reason("announced_secret", message)
        elif record.outcome == "failed" and (before.stored or before.damage):
            self._recorder.refute(before.key)
        self.changed.update(filter(is_inside, trace.changed | trace.rewritten))
        self.appeared.update(filter(is_inside, trace.appeared))
        self.born |= settlement.born
        self.is_all_traced &= not settlement.why_blind and record.outcome == "passed"
        present = settlement.present
        if execution.stash and record.outcome != "passed":
            own = checkout.products.left_by(task.name)
            others = [p for p, now in execution.stash.remaining.items() if own.get(p) != now]
            if record.outcome == "failed" and others:
                self._notice(
                    f"task '{task.name}' began with {abridge(sorted(others))} in its outputs, "
                    "since no run of it left them"
                )
            execution.stash.put_back(trace.outputs)
            checkout.snapshot.invalidate()
            present = declared_outputs(checkout, task)
            trace.outputs = {
                p: made for p, made in trace.outputs.items() if present.get(p, made) == made
            }
        # A steady result is filed as things stand now, so that what it made does not spoil it.
        filed = after if settlement.is_steady else before
        self._recorder.execution(record, filed, settlement, log, forced=forced)
        if execution.stash:
            execution.stash.drop(present)

    def _work(self) -> None:
        while attempt := self._to_do.get():
            attempt.execute()
            self._done.put(attempt)

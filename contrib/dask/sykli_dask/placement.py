"""Chooses the worker for each task, among those whose tools are the ones in its key."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sykli_core import SykliError

from .cluster import Cluster
from .messages import Cancelled, Identity, Lost, Question

_POLL_SECONDS = 0.1


class Candidates:
    """What the workers answer to one question, and the answer that goes into the key."""

    def __init__(self, cluster: Cluster, question: Question):
        self._cluster, self._question = cluster, question
        self._answers: dict[str, Identity | SykliError] = {}
        self._lock = threading.Lock()
        self.identity: Identity | None = None

    def choose(self) -> Identity:
        """The tools that the most slots have. It stays the same for the rest of the run."""
        if self.identity is None:
            self._ask_newcomers()
            slots: Counter[tuple[tuple[str, str], ...]] = Counter()
            for worker, count in self._cluster.workers.items():
                if isinstance(answer := self._answers.get(worker), dict):
                    slots[tuple(answer.items())] += count
            if not slots:
                errors = (each for each in self._answers.values() if isinstance(each, SykliError))
                raise next(errors, SykliError("no-workers", "the cluster has no worker left"))
            self.identity = dict(max(slots, key=lambda tools: (slots[tools], tools)))
        return self.identity

    def matching(self) -> list[str]:
        self._ask_newcomers()
        return [each for each in self._cluster.workers if self._answers.get(each) == self.identity]

    def _ask_newcomers(self) -> None:
        cluster = self._cluster
        with self._lock:
            new = [worker for worker in cluster.workers if worker not in self._answers]
            for worker, request in [(w, cluster.start(w, "identify", self._question)) for w in new]:
                try:
                    with suppress(Lost):
                        self._answers[worker] = cluster.finish(worker, request)
                except SykliError as error:
                    self._answers[worker] = error


class Slots:
    def __init__(self, cluster: Cluster, patience: float, cancelled: Callable[[], bool]):
        self._cluster, self._patience, self._cancelled = cluster, patience, cancelled
        self._busy: Counter[str] = Counter()
        self._freed = threading.Condition()
        self._empty_since: dict[Candidates | None, float] = {}

    def total(self) -> int:
        """The slots of all workers. A cluster that is just starting gets time for its first."""
        limit = time.monotonic() + self._patience
        while not self._cluster.workers:
            if time.monotonic() > limit:
                hint = "start some with `dask worker ADDRESS`"
                raise SykliError("no-workers", "the Dask cluster has no workers", hint)
            time.sleep(_POLL_SECONDS)
        return sum(self._cluster.workers.values())

    @contextmanager
    def take(self, candidates: Candidates | None) -> Iterator[str]:
        """Hold a slot on the least busy worker that fits, and give its address."""
        worker = self._wait_for(candidates)
        try:
            yield worker
        finally:
            with self._freed:
                self._busy[worker] -= 1
                self._freed.notify_all()

    def _wait_for(self, candidates: Candidates | None) -> str:
        while not self._cancelled():
            fitting = candidates.matching() if candidates else list(self._cluster.workers)
            with self._freed:
                now, slots = time.monotonic(), self._cluster.workers
                if fitting:
                    self._empty_since.pop(candidates, None)
                elif now - self._empty_since.setdefault(candidates, now) > self._patience:
                    message = "no worker is left that has the tools in the task's key"
                    raise SykliError("no-workers", message, "check the cluster, and run again")
                if free := [each for each in fitting if self._busy[each] < slots.get(each, 0)]:
                    worker = min(free, key=lambda each: self._busy[each] / slots[each])
                    self._busy[worker] += 1
                    return worker
                self._freed.wait(_POLL_SECONDS)
        raise Cancelled

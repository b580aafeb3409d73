"""Collects the first failures of a run, with their output."""

from typing import NamedTuple

from sykli_core import Reporter, TaskRecord, excerpt

#: GitHub shows ten errors for each step. The tenth is left for `verify`.
SHOWN = 9
_EXCERPT_BYTES = 3000


class Failure(NamedTuple):
    record: TaskRecord
    log: bytes

    @property
    def title(self) -> str:
        return f"{self.record.name}: {self.record.error or self.record.outcome}"

    @property
    def excerpt(self) -> str:
        return excerpt(self.log, _EXCERPT_BYTES).strip()


class Failures(Reporter):
    def __init__(self) -> None:
        self.first: list[Failure] = []

    def task_finished(self, record: TaskRecord, log: bytes) -> None:
        if record.outcome in ("failed", "errored") and len(self.first) < SHOWN:
            self.first.append(Failure(record, log))

"""Passes a command's output on to its two streams, as it is written or from a stored log."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from sykli_core import (
    Project,
    Reason,
    Reporter,
    SykliError,
    Task,
    TaskRecord,
    abridge,
    task_log,
    write_atomically,
)
from sykli_core.cli import say

#: The stream and the length of each stretch of a log, which holds both streams as one.
Spans = list[tuple[str, int]]
_REMEMBERED_RESULTS = 32


class Output(Reporter):
    def __init__(self, project: Project, *, keeps_stdout_free: bool):
        self._project, self._keeps_stdout_free = project, keeps_stdout_free
        self._index = f"{project.file.removesuffix('.json')}.streams"
        self._spans: Spans = []
        self._is_whole = False
        self._is_mid_line = False
        #: Why it runs, if not for the reasons that the core gives.
        self.reason: str | None = None
        #: Why the output could not be written, as when its reader has gone.
        self.error: OSError | None = None

    def task_started(self, task: Task, reasons: Sequence[Reason]) -> None:
        self.notice(f"running: {self.reason or abridge([reason.message for reason in reasons])}")

    def task_output(self, task: Task, stream: str, chunk: bytes) -> None:
        is_same = self._spans and self._spans[-1][0] == stream
        self._spans.append((stream, len(chunk) + (self._spans.pop()[1] if is_same else 0)))
        self._write(stream, chunk)

    def task_finished(self, record: TaskRecord, log: bytes) -> None:
        # A long log is cut, and a secret may be masked after the event.
        self._is_whole = len(log) == sum(size for _, size in self._spans)
        if record.why_blind:
            self.notice(f"not fully traced: {record.why_blind}")
        if record.not_stored:
            self.notice(f"not stored: {record.not_stored.message}")

    def notice(self, message: str) -> None:
        with suppress(OSError):
            if self._is_mid_line:
                say(err=True)
            say(f"sykli: {message}", err=True, dim=True)
        self._is_mid_line = False

    def remember(self, receipt: str) -> None:
        """Note how to part the streams of the result that cites `receipt`."""
        if self._is_whole:
            latest = [*self._known().items(), (receipt, self._spans)][-_REMEMBERED_RESULTS:]
            write_atomically(self._index, msgspec.json.encode(dict(latest)))

    def replay(self, record: TaskRecord) -> bool:
        """Write a hit's output again, if that can be done exactly."""
        spans = self._known().get(record.provenance or "")
        try:
            log = task_log(self._project, record.name) if spans else b""
        except SykliError:
            return False
        if spans is None or len(log) != sum(size for _, size in spans):
            return False
        start = 0
        for stream, size in spans:
            self._write(stream, log[start : start + size])
            start += size
        return True

    def _known(self) -> dict[str, Spans]:
        with suppress(OSError, msgspec.DecodeError), open(self._index, "rb") as file:
            return msgspec.json.decode(file.read(), type=dict[str, Spans])
        return {}

    def _write(self, stream: str, chunk: bytes) -> None:
        file = sys.stderr if stream == "stderr" or self._keeps_stdout_free else sys.stdout
        if file is sys.stderr or file.isatty():
            self._is_mid_line = not chunk.endswith(b"\n")
        try:
            while chunk and not self.error:
                chunk = chunk[os.write(file.fileno(), chunk) :]
        except OSError as error:
            self.error = error

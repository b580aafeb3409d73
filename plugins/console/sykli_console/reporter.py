"""A line for each task, its output kept together, failures last, then a summary."""

import os
import sys
import time
from collections.abc import Sequence
from typing import Any

import click

from sykli_core import (
    Project,
    Reason,
    Reporter,
    RunResult,
    Task,
    TaskRecord,
    format_duration,
    plain_text,
    printable,
)

from .live import LiveStatus, Progress
from .output import Output
from .summary import summary

_TONES: dict[str, dict[str, Any]] = {
    "passed": {"fg": "green"},
    "cached": {"fg": "blue"},
    "blocked": {"fg": "yellow"},
    "failed": {"fg": "red"},
    "errored": {"fg": "red"},
    "good": {"fg": "green", "bold": True},
    "bad": {"fg": "red", "bold": True},
    "warning": {"fg": "yellow"},
    "quiet": {"dim": True},
}
#: On a terminal, a larger run lists only the tasks that fail, print something or take long.
_SMALL_RUN, _LONG_MS = 20, 1000
_PREVIEW_LINES, _PREVIEW_BYTES = 5, 4096
_REASONS = 5


class ConsoleReporter(Reporter):
    def __init__(self) -> None:
        self._out, self._err, self._output = sys.stdout, sys.stderr, Output()
        self._is_terminal = self._out.isatty() and os.environ.get("TERM") != "dumb"
        self._has_colour = self._is_terminal and not os.environ.get("NO_COLOR")
        self._progress = Progress()
        self._failures: list[tuple[TaskRecord, bytes]] = []

    def run_started(self, project: Project, tasks: Sequence[Task]) -> None:
        self._progress.total = len(tasks)

    def task_started(self, task: Task, reasons: Sequence[Reason]) -> None:
        self._progress.running[task.name] = time.monotonic(), reasons
        if not self._is_terminal:
            causes = (f"  why: {reason.message}" for reason in reasons[:_REASONS])
            self._output.add(self._out, [f"running: {printable(task.name)}", *causes])
        elif self._output.live is None:
            self._output.live = LiveStatus(self._out, self._progress)
        self._output.flush_soon()

    def task_finished(self, record: TaskRecord, log: bytes) -> None:
        progress = self._progress
        progress.finished += 1
        if record.outcome in ("failed", "errored"):
            self._note_failure(record, log)
        else:
            details = [*self._quoted(log), *self._not_stored(record)]
            is_large = self._is_terminal and progress.total > _SMALL_RUN
            if details or not is_large or record.duration_ms >= _LONG_MS:
                self._output.add(self._out, [self._line(record), *details])
        # A run of nothing but hits is written once, at its end.
        if progress.running or self._output.live:
            progress.running.pop(record.name, None)
            self._output.flush_soon()
        if progress.finished == progress.total:
            self.close()

    def notice(self, message: str) -> None:
        self._output.add(self._err, [self._styled(f"note: {message}", "warning")])
        self._output.flush()

    def run_finished(self, result: RunResult) -> None:
        # Under --fail-fast, the one real failure comes after the tasks that it stopped.
        for record, log in sorted(self._failures, key=lambda each: not _was_stopped(each[0])):
            title = self._styled(_title(record), "warning" if _was_stopped(record) else "bad")
            self._output.add(self._err, ["", title, *self._quoted(log)])
        lines = [self._styled(line, tone) for tone, line in summary(result)]
        self._output.add(self._out, lines if self._output.is_empty else ["", *lines])
        self._output.flush()

    def close(self) -> None:
        try:
            self._output.flush()
        finally:
            if self._output.live:
                self._output.live.stop()
                self._output.live = None

    def _note_failure(self, record: TaskRecord, log: bytes) -> None:
        self._progress.failed += 1
        self._output.add(self._err, [self._line(record)])
        if log or not _was_stopped(record):
            self._failures.append((record, log))
        if not _was_stopped(record):
            end = plain_text(log[-_PREVIEW_BYTES:]).rstrip().splitlines()[-_PREVIEW_LINES:]
            self._progress.preview = [_title(record), *(f"  | {line.expandtabs()}" for line in end)]

    def _line(self, record: TaskRecord) -> str:
        word, name = record.outcome, printable(record.name)
        if not self._is_terminal:
            return f"{word}: {name}"
        remark = printable(record.error or "")
        if record.source == "task" and record.started_at_ms and not _was_stopped(record):
            remark = format_duration(record.duration_ms)
        return f"{self._styled(f'{word}:'.ljust(8), word)} {name}" + (
            self._styled(f"  {remark}", "quiet") if remark else ""
        )

    def _not_stored(self, record: TaskRecord) -> list[str]:
        reason = record.not_stored
        if not reason or reason.code == "no_store":
            return []
        line = self._styled(f"  not stored: {reason.message}", "warning")
        return [line, f"  hint: {reason.hint}"] if reason.hint else [line]

    def _quoted(self, log: bytes) -> list[str]:
        """A task's output behind a margin, so that no line of it can pass for sykli's own."""
        if not (text := plain_text(log).rstrip("\n") if log else ""):
            return []
        margin = self._styled("  | ", "quiet")
        return [margin + text.replace("\n", f"\n{margin}")]

    def _styled(self, text: str, tone: str) -> str:
        return click.style(text, **_TONES[tone]) if tone and self._has_colour else text


def _title(record: TaskRecord) -> str:
    return printable(f"--- {record.name}: {record.error}")


def _was_stopped(record: TaskRecord) -> bool:
    return record.failure_class == "interrupted"

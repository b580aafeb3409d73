"""A line for each task, its output kept together, failures last, then a summary."""

import os
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TextIO

import click

from sykli_core import (
    Project,
    Reason,
    Reporter,
    RunResult,
    Task,
    TaskRecord,
    defused,
    format_duration,
    plain_text,
    printable,
)

from .summary import summary, why

if TYPE_CHECKING:
    from .live import LiveStatus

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


class ConsoleReporter(Reporter):
    def __init__(self) -> None:
        self._out = sys.stdout
        self._is_terminal = self._out.isatty() and os.environ.get("TERM") != "dumb"
        self._has_colour = self._is_terminal and not os.environ.get("NO_COLOR")
        self._live: LiveStatus | None = None
        self._total = self._finished = self._failed = 0
        self._unwritten: list[str] = []
        self._has_written = False
        self._failures: list[tuple[TaskRecord, bytes]] = []

    def run_started(self, project: Project, tasks: Sequence[Task]) -> None:
        self._total = len(tasks)

    def task_started(self, task: Task, reasons: Sequence[Reason]) -> None:
        if not self._is_terminal:
            causes = (f"  why: {each.message}" for each in reasons[:5])
            self._write([f"running: {printable(task.name)}", *causes])
            return
        self._write([])
        if self._live is None:
            from .live import LiveStatus

            self._live = LiveStatus(self._out, self._total)
        self._live.running[printable(task.name)] = time.monotonic(), why(reasons)
        self._live.finished, self._live.failed = self._finished, self._failed

    def task_finished(self, record: TaskRecord, log: bytes) -> None:
        is_failure = record.outcome in ("failed", "errored")
        self._finished += 1
        self._failed += is_failure
        if self._live:
            self._live.running.pop(printable(record.name), None)
            self._live.finished, self._live.failed = self._finished, self._failed
        if is_failure:
            self._fail(record, log)
            return
        details = [*self._quoted(log), *self._not_stored(record)]
        is_large = self._is_terminal and self._total > _SMALL_RUN
        if is_large and not details and record.duration_ms < _LONG_MS:
            return
        self._unwritten += [self._line(record), *details]
        # Hits wait for the next event, so that a thousand of them cost one write.
        if record.outcome != "cached" or self._live:
            self._write([])

    def notice(self, message: str) -> None:
        self._write([self._styled(f"note: {message}", "warning")], sys.stderr)

    def run_finished(self, result: RunResult) -> None:
        self.close()
        # Under --fail-fast the one real failure is what the eye should end on.
        for record, log in sorted(self._failures, key=lambda each: not _was_stopped(each[0])):
            title = f"--- {printable(record.name)}: {record.error}"
            tone = "warning" if _was_stopped(record) else "bad"
            self._write(["", self._styled(title, tone), *self._quoted(log)], sys.stderr)
        lines = [self._styled(line, tone) for tone, line in summary(result)]
        self._write(["", *lines] if self._has_written else lines)

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None
        self._write([])

    def _fail(self, record: TaskRecord, log: bytes) -> None:
        self._write([self._line(record)], sys.stderr)
        if log or not _was_stopped(record):
            self._failures.append((record, log))
        if self._live and not _was_stopped(record):
            end = plain_text(log[-_PREVIEW_BYTES:]).rstrip().splitlines()[-_PREVIEW_LINES:]
            title = f"--- {printable(record.name)}: {record.error}"
            self._live.preview = [title, *(f"  | {line.expandtabs()}" for line in end)]

    def _line(self, record: TaskRecord) -> str:
        word, name = record.outcome, printable(record.name)
        if not self._is_terminal:
            return f"{word}: {name}"
        remark = record.error or ""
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
        """A task's output behind a margin, so that no line of it can pass for one of sykli's."""
        if not (text := plain_text(log).rstrip("\n") if log else ""):
            return []
        margin = self._styled("  | ", "quiet")
        return [margin + text.replace("\n", f"\n{margin}")]

    def _styled(self, text: str, tone: str) -> str:
        return click.style(text, **_TONES[tone]) if tone and self._has_colour else text

    def _write(self, lines: list[str], stream: TextIO | None = None) -> None:
        earlier, self._unwritten = self._unwritten, []
        batches = (
            [(earlier, self._out), (lines, stream)] if stream else [(earlier + lines, self._out)]
        )
        for batch, target in batches:
            if not batch:
                continue
            self._has_written = True
            text = defused("\n".join(batch) + "\n")
            if self._live and target.isatty():
                self._live.print(text)
            else:
                click.echo(text, target, nl=False)


def _was_stopped(record: TaskRecord) -> bool:
    return record.failure_class == "interrupted"

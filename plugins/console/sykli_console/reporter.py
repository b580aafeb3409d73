"""A line for each task, its output kept together, failures last, then a summary."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

import click

from sykli_core import (
    Project,
    Reason,
    Reporter,
    RunResult,
    Task,
    TaskRecord,
    abridge,
    counted,
    defused,
    plain_text,
    printable,
)

if TYPE_CHECKING:
    from .live import LiveStatus

_COLOURS = {
    "passed": "green",
    "cached": "blue",
    "blocked": "yellow",
    "failed": "red",
    "errored": "red",
}
#: On a terminal, hits are listed one by one only in a run this small.
_LISTED_HITS = 20
_SUMMARY_ROWS = 10


class ConsoleReporter(Reporter):
    def __init__(self) -> None:
        self._out = sys.stdout
        self._is_terminal = self._out.isatty() and os.environ.get("TERM") != "dumb"
        self._has_colour = self._is_terminal and not os.environ.get("NO_COLOR")
        self._live: LiveStatus | None = None
        self._total = self._finished = 0
        self._unwritten: list[str] = []
        self._failures: list[tuple[TaskRecord, bytes]] = []

    def run_started(self, project: Project, tasks: Sequence[Task]) -> None:
        self._total = len(tasks)

    def task_started(self, task: Task, reasons: Sequence[Reason]) -> None:
        if not self._is_terminal:
            self._write(
                [
                    self._line("running", task.name),
                    *(f"  why: {each.message}" for each in reasons[:5]),
                ]
            )
            return
        self._write([])
        if self._live is None:
            from .live import LiveStatus

            self._live = LiveStatus(self._out, self._total)
        self._live.update(self._finished, started=task.name, why=_why(reasons))

    def task_finished(self, record: TaskRecord, log: bytes) -> None:
        self._finished += 1
        if self._live:
            self._live.update(self._finished, ended=record.name)
        line = self._line(record.outcome, record.name)
        if record.outcome == "cached":
            # Written with the next event: a thousand hits cost one write.
            if not self._is_terminal or self._total <= _LISTED_HITS:
                self._unwritten.append(line)
            return
        if self._is_terminal and record.started_at_ms:
            line += self._styled(f"  {_duration(record.duration_ms)}", dim=True)
        if record.outcome in ("failed", "errored"):
            self._failures.append((record, log))
            self._write([line], sys.stderr)
            return
        lines = [line, *_quoted(log)]
        if record.not_stored and record.not_stored.code != "no_store":
            lines.append(self._styled(f"  not stored: {record.not_stored.message}", fg="yellow"))
            lines += [f"  hint: {record.not_stored.hint}"] if record.not_stored.hint else []
        self._write(lines)

    def notice(self, message: str) -> None:
        self._write([self._styled(f"note: {message}", fg="yellow")], sys.stderr)

    def run_finished(self, result: RunResult) -> None:
        self.close()
        for record, log in self._failures:
            title = self._styled(
                f"--- {printable(record.name)}: {record.error}", fg="red", bold=True
            )
            self._write(["", title, *_quoted(log)], sys.stderr)
        self._write(["", *self._summary(result)])

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None
        self._write([])

    def _summary(self, result: RunResult) -> Iterable[str]:
        receipt = result.receipt
        by_reason: dict[str, list[str]] = {}
        hints: dict[str, None] = {}
        for record in receipt.tasks:
            if record.reasons:
                by_reason.setdefault(_why(record.reasons), []).append(printable(record.name))
                hints |= {f"{r.subject}: {r.hint}": None for r in record.reasons[:1] if r.hint}
        for why, names in list(by_reason.items())[:_SUMMARY_ROWS]:
            yield f"ran {abridge(names)}: {why}"
        if rest := sum(map(len, list(by_reason.values())[_SUMMARY_ROWS:])):
            yield f"ran {counted(rest, 'more task')}; the receipt says why"
        for hint in list(hints)[:3]:
            yield self._styled(f"hint: {hint}", dim=True)
        if changed := receipt.subject.changed_during_run:
            files = printable(abridge(changed))
            yield self._styled(
                f"{files} changed during the run, so its receipt will not verify", fg="yellow"
            )
        outcomes = Counter[str](record.outcome for record in receipt.tasks)
        counts = (
            ", ".join(f"{outcomes[each]} {each}" for each in _COLOURS if outcomes[each])
            or "nothing to run"
        )
        saved = sum(record.saved_ms or 0 for record in receipt.tasks)
        saving = f"; reuse saved {_duration(saved)}" if saved else ""
        total = counted(len(receipt.tasks), "task")
        line = f"{total}: {counts} in {_duration(receipt.duration_ms)}{saving}"
        yield self._styled(line, fg="green" if result.ok else "red", bold=True)

    def _line(self, word: str, name: str) -> str:
        return f"{self._styled(f'{word}:', fg=_COLOURS.get(word))} {printable(name)}"

    def _styled(
        self, text: str, fg: str | None = None, bold: bool | None = None, dim: bool | None = None
    ) -> str:
        return click.style(text, fg=fg, bold=bold, dim=dim) if self._has_colour else text

    def _write(self, lines: list[str], stream: TextIO | None = None) -> None:
        earlier, self._unwritten = self._unwritten, []
        batches = (
            [(earlier, self._out), (lines, stream)] if stream else [(earlier + lines, self._out)]
        )
        for batch, target in batches:
            if not batch:
                continue
            text = defused("\n".join(batch) + "\n")
            if self._live and target.isatty():
                self._live.print(text)
            else:
                click.echo(text, target, nl=False)


def _quoted(log: bytes) -> list[str]:
    """A task's output behind a margin, so that no line of it can pass for one of sykli's."""
    text = plain_text(log).rstrip("\n") if log else ""
    return ["  | " + text.replace("\n", "\n  | ")] if text else []


def _why(reasons: Sequence[Reason]) -> str:
    shown = [reason.message for reason in reasons[:3]]
    return ", ".join(shown) + (", and more" if len(reasons) > 3 else "")


def _duration(milliseconds: int) -> str:
    if milliseconds < 1000:
        return f"{milliseconds} ms"
    minutes, seconds = divmod(milliseconds / 1000, 60)
    return f"{minutes:.0f} min {int(seconds)} s" if minutes else f"{seconds:.1f} s"

"""Gathers lines and writes them in batches.

Each write wakes the program that reads the pipe or terminal, which costs as much as a tiny task.
"""

import threading
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import TextIO

import click

from sykli_core import defused

from .live import LiveStatus

_DELAY_SECONDS = 0.05


class Output:
    def __init__(self) -> None:
        #: Lines for the terminal are written above the live status, while that is shown.
        self.live: LiveStatus | None = None
        self.is_empty = True
        self._pending: list[tuple[TextIO, list[str]]] = []
        self._lock = threading.Lock()
        # A timer, since beside a lasting thread sykli cannot fork to use several cores.
        self._timer: threading.Timer | None = None
        self._is_due = False

    def add(self, stream: TextIO, lines: list[str]) -> None:
        with self._lock:
            self._pending.append((stream, lines))
        self.is_empty = False

    def flush_soon(self) -> None:
        with self._lock:
            if self._pending and not self._is_due:
                self._is_due = True
                self._timer = threading.Timer(_DELAY_SECONDS, self._write_when_due)
                self._timer.start()

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        self._write()

    def _write_when_due(self) -> None:
        with suppress(OSError):  # The last `flush` will meet the same error, and raise it.
            self._write()

    def _write(self) -> None:
        with self._lock:
            pending, self._pending, self._is_due = self._pending, [], False
            for stream, group in groupby(pending, itemgetter(0)):
                text = defused("".join(f"{line}\n" for _, lines in group for line in lines))
                if self.live and stream.isatty():
                    self.live.print(text)
                else:
                    click.echo(text, stream, nl=False)

"""Turns signals into a request to stop, so that a command can end its work in order."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_INSISTING_NS = 1_000_000_000


class StopRequest:
    """Remembers the signal that asked for a stop. Calling it tells whether one has."""

    signal = 0

    def __call__(self) -> bool:
        return bool(self.signal)


@contextmanager
def stop_on_signals() -> Iterator[StopRequest]:
    """Turn SIGINT, SIGTERM and SIGHUP into a request; after one, exit with 128 + its number."""
    request, first_ns = StopRequest(), 0

    def note(number: int, _: object) -> None:
        nonlocal first_ns
        request.signal, first_ns = number, first_ns or time.monotonic_ns()
        # Someone who presses Control-C again means now. A wrapper repeats a signal at once.
        if number == signal.SIGINT and time.monotonic_ns() - first_ns > _INSISTING_NS:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    numbers = [
        getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
    ]
    # `nohup` asks for SIGHUP to be ignored.
    numbers = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if request.signal:
        sys.exit(128 + request.signal)

"""Spreads a long list of system calls over the machine's cores."""

import marshal
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
MOST_PROCESSES = 8
_PIECES = 64


def cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def spread(work: Callable[[Sequence[T]], list[R]], items: Sequence[T], least: int) -> list[R]:
    """`work(items)`, shared with forked copies if there are `least` items or more for each.

    Threads would only queue for the interpreter lock. `work` must change nothing and return
    plain data. What a failed copy took is done here, so that errors surface as usual.
    """
    processes = len(items) // least
    # Forking beside other threads could copy a lock that one of them holds.
    if os.name != "posix" or processes < 2 or len(sys._current_frames()) > 1:
        return work(items)
    size = -(-len(items) // _PIECES)
    pieces = [items[start : start + size] for start in range(0, len(items), size)]
    # Each process takes the next piece's number from a pipe, so a slow core holds nobody up.
    numbers, writer = os.pipe()
    os.write(writer, bytes(range(len(pieces))))
    os.close(writer)

    def take_pieces() -> dict[int, list[R]]:
        return {byte[0]: work(pieces[byte[0]]) for byte in iter(lambda: os.read(numbers, 1), b"")}

    try:
        copies = [_fork(take_pieces) for _ in range(min(processes, cores(), MOST_PROCESSES) - 1)]
        done = take_pieces()
    finally:
        os.close(numbers)
    for process, reader in filter(None, copies):
        with open(reader, "rb") as pipe, suppress(EOFError, ValueError):
            done |= marshal.loads(pipe.read())
        os.waitpid(process, 0)
    results = (done[n] if n in done else work(piece) for n, piece in enumerate(pieces))
    return list(chain.from_iterable(results))


def _fork(job: Callable[[], Any]) -> tuple[int, int] | None:
    """Start a copy that does `job`. Returns its id and the pipe that its answer comes through."""
    if sys.platform == "win32":
        return None
    reader, writer = os.pipe()
    try:
        if not (process := os.fork()):
            try:
                os.close(reader)
                with open(writer, "wb") as pipe:
                    pipe.write(marshal.dumps(job()))
            finally:
                os._exit(0)
    except OSError:
        os.close(reader)
        return None
    finally:
        os.close(writer)
    return process, reader

"""Spreads a long list of system calls over the machine's cores."""

import marshal
import os
import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
MOST_PROCESSES = 8


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def spread(work: Callable[[Sequence[T]], list[R]], items: Sequence[T], least: int) -> list[R]:
    """`work(items)`, in no particular order, by forked copies that take `least` items or more.

    Threads would only queue for the interpreter lock. `work` must change nothing and return
    plain data. A share whose copy fails is done here, so that errors surface as usual.
    """
    shares = min(cores(), MOST_PROCESSES, len(items) // least)
    # Forking beside other threads could copy a lock that one of them holds.
    if sys.platform == "win32" or shares < 2 or len(sys._current_frames()) > 1:
        return work(items)
    copies = []
    for share in range(1, shares):
        reader, writer = os.pipe()
        if not (process := os.fork()):
            try:
                os.close(reader)
                with open(writer, "wb") as pipe:
                    pipe.write(marshal.dumps(work(items[share::shares])))
            finally:
                os._exit(0)
        os.close(writer)
        copies.append((share, process, reader))
    results = work(items[::shares])
    for share, process, reader in copies:
        with open(reader, "rb") as pipe:
            answer = pipe.read()
        os.waitpid(process, 0)
        try:
            results += marshal.loads(answer)
        except (EOFError, ValueError):
            results += work(items[share::shares])
    return results

"""Observes undeclared reads, and audits a contract."""

import sys
from collections.abc import Iterator

from sykli_core import Observer, ReadObserver, hookimpl


def _open(root: str) -> Observer:
    from .inotify import InotifyObserver

    return InotifyObserver(root)


@hookimpl
def sykli_read_observers() -> Iterator[ReadObserver]:
    if sys.platform == "linux":
        yield ReadObserver("inotify", _open)

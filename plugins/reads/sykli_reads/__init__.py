"""Observes undeclared reads, and audits a contract."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sykli_core import Command, Observer, ReadObserver, hookimpl

if TYPE_CHECKING:
    import click


def _open(root: str) -> Observer:
    from .inotify import InotifyObserver

    return InotifyObserver(root)


def _command() -> "click.Command":
    from .command import audit

    return audit


def _documents() -> list[type]:
    from .findings import Audit

    return [Audit]


@hookimpl
def sykli_commands() -> Iterator[Command]:
    yield Command(
        "audit",
        "Find the files that tasks read without declaring them.",
        _command,
        _documents,
        topic="Everyday",
    )


@hookimpl
def sykli_read_observers() -> list[ReadObserver]:
    return [ReadObserver("inotify", _open)] if sys.platform == "linux" else []

"""Reruns what an edit affects."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sykli_core import Command, hookimpl

if TYPE_CHECKING:
    import click


def _command() -> "click.Command":
    from .command import watch

    return watch


@hookimpl
def sykli_commands() -> Iterator[Command]:
    yield Command(
        "watch", "Run tasks, then rerun what each edit affects.", _command, topic="Everyday"
    )

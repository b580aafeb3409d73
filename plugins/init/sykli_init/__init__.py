"""Writes a contract from what the ecosystem plugins find."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sykli_core import Command, hookimpl

if TYPE_CHECKING:
    import click


def _command() -> "click.Command":
    from .command import init

    return init


@hookimpl
def sykli_commands() -> Iterator[Command]:
    yield Command(
        "init", "Write a contract for the project in this folder.", _command, topic="The main job"
    )

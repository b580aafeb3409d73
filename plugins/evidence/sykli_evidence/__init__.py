"""Pull-request evidence from GitHub."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sykli_core import Command, hookimpl

if TYPE_CHECKING:
    import click


def _inspect() -> "click.Command":
    from .inspect_command import inspect

    return inspect


def _assess() -> "click.Command":
    from .assess_command import assess

    return assess


@hookimpl
def sykli_commands() -> Iterator[Command]:
    yield Command("inspect", "Save what GitHub reports about a pull request.", _inspect)
    yield Command("assess", "Judge a saved pull request against requirements, offline.", _assess)

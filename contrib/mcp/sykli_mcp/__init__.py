"""Serves sykli to agents over MCP."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sykli_core import Command, hookimpl

if TYPE_CHECKING:
    import click


def _command() -> "click.Command":
    from .command import mcp

    return mcp


@hookimpl
def sykli_commands() -> Iterator[Command]:
    yield Command(
        "mcp",
        "Serve plan, run, verify, logs and ask to an agent over MCP.",
        _command,
        topic="Loops and agents",
    )

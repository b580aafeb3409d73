"""Typed production: builds artifacts from captured source, checks them, and resumes by id.

A target of the `contract` and its captured source make a request. The `engine` runs the target's
operations and appends what happened to `storage`, from which every state is worked out anew.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from sykli_core import Command, hookimpl

if TYPE_CHECKING:
    import click

_COMMANDS = {
    "init --production": ("init", "Write a production contract for the program here."),
    "targets": ("reading", "List the targets of the production contract."),
    "plan --target": ("producing", "Show what producing a target would take."),
    "produce": ("producing", "Capture a target's source, then build and check it."),
    "resume": ("producing", "Continue a production from its captured source."),
    "status": ("reading", "Show a production's state, or list the productions."),
    "diagnostics": ("reading", "Show the records and output of a production's attempt."),
    "verify-production": ("reading", "Check that a production is complete and its products whole."),
}


def _loader(module: str, name: str) -> Callable[[], "click.Command"]:
    def load() -> "click.Command":
        from importlib import import_module

        function = name.partition(" ")[0].replace("-", "_")
        command: click.Command = getattr(import_module(f".cli.{module}", __name__), function)
        return command

    return load


def _documents() -> list[type]:
    from .contract.model import Contract
    from .documents import Diagnostics, Draft, Error, FullView, Listing, Plan, Summary, Targets
    from .storage.blobs import Tree
    from .storage.records import Record, Request

    printed = FullView, Summary, Diagnostics, Error, Draft, Listing, Plan, Targets
    return [Contract, Request, Record, Tree, *printed]


@hookimpl
def sykli_commands() -> Iterator[Command]:
    for name, (module, summary) in _COMMANDS.items():
        yield Command(name, summary, _loader(module, name), _documents, topic="Typed production")

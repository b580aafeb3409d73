"""GitHub Actions and the shadow experiment."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sykli_core import Command, hookimpl

if TYPE_CHECKING:
    import click


def _action() -> "click.Command":
    from .action.command import action

    return action


def _shadow() -> "click.Command":
    from .shadow.command import shadow

    return shadow


def _shadow_documents() -> list[type]:
    from .shadow.comparison import Report

    return [Report]


@hookimpl
def sykli_commands() -> Iterator[Command]:
    yield Command(
        "action", "Carry out the steps of the GitHub Action.", _action, topic="Pull requests and CI"
    )
    yield Command(
        "shadow",
        "Test whether results from a base could be reused.",
        _shadow,
        _shadow_documents,
        topic="Pull requests and CI",
    )

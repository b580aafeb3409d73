"""Pull-request evidence from GitHub.

`collecting` saves GitHub's responses as a `bundle`. From its `transcript` come the `observations`,
which the `rules` judge against the `requirements` to give an `assessment`.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sykli_core import Command, hookimpl

if TYPE_CHECKING:
    import click


def _inspect() -> "click.Command":
    from .cli.inspect import inspect

    return inspect


def _assess() -> "click.Command":
    from .cli.assess import assess

    return assess


def _inspect_documents() -> list[type]:
    from .bundle import Diagnostics, Manifest
    from .inspection import Inspection

    return [Inspection, Manifest, Diagnostics]


def _assess_documents() -> list[type]:
    from .assessment import Assessment, Why
    from .requirements import Requirements

    return [Assessment, Requirements, Why]


@hookimpl
def sykli_commands() -> Iterator[Command]:
    yield Command(
        "inspect",
        "Save what GitHub reports about a pull request.",
        _inspect,
        _inspect_documents,
        topic="Pull requests and CI",
    )
    yield Command(
        "assess",
        "Judge a saved pull request against requirements.",
        _assess,
        _assess_documents,
        topic="Pull requests and CI",
    )

"""`sykli lock`."""

import os

import click

from . import load_project, say


@click.command()
@click.argument("contract", required=False)
def command(contract: str | None) -> None:
    """Pin the contract in sykli.lock. A contract that differs from its pin is refused."""
    say(f"locked: {os.path.relpath(load_project(contract, check_lock=False).lock())}")

"""`sykli mcp`."""

import os

import click

from sykli_core.cli import contract_option


@click.command()
@click.argument("folder", default=".", type=click.Path(exists=True, file_okay=False))
@contract_option
def mcp(folder: str, contract: str | None) -> None:
    """Serve the project in FOLDER (default: this one) over MCP, on standard input and output.

    Its tools are plan, run, verify, logs and ask. An agent's client starts this command.
    """
    from .server import make_server

    make_server(os.path.realpath(folder), contract).run("stdio")

"""`sykli mcp`."""

import os

import click

from sykli_core.cli import contract_option


@click.command()
@click.argument(
    "folder", metavar="[DIR]", default=".", type=click.Path(exists=True, file_okay=False)
)
@contract_option
def mcp(folder: str, contract: str | None) -> None:
    """Serve the project in DIR over MCP, on standard input and output.

    An agent's client starts this command. The tools are plan, run, verify, logs and ask. DIR
    defaults to the current folder.

    Exits 0 when the client disconnects, and 2 on an error.
    """
    from .server import make_server

    make_server(os.path.realpath(folder), contract).run("stdio")

"""`sykli verify`."""

import click

from ..cli import (
    contract_option,
    current_site,
    exit_with_verdict,
    json_option,
    load_project,
    task_option,
)
from ..receipt import last_receipt
from ..verifying import Verification, read_receipt, verify

DOCUMENTS = [Verification]


@click.command()
@click.argument("receipt", required=False)
@contract_option
@task_option
@json_option
def command(
    receipt: str | None, contract: str | None, tasks: tuple[str, ...], as_json: bool
) -> None:
    """Check that a receipt shows the contract passing on the code that is here now.

    With no RECEIPT named, it is that of the last run in this checkout.

    \b
    Exits 0  verified
          1  the receipt is for this code, and a task did not pass
          2  the receipt or contract cannot be used
          3  the code differs
          4  the contract differs
    """
    document = read_receipt(last_receipt(current_site()) if receipt is None else receipt)
    project = load_project(contract, check_lock=False)
    exit_with_verdict(verify(project, document, tasks), as_json=as_json)

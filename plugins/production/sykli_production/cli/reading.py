"""The commands that change no production."""

import os
import sys

import click

from sykli_core import SykliError, abridge, plain_text, printable
from sykli_core.cli import json_option, print_json, say

from ..contract.validation import read_contract
from ..documents import Diagnostics, Listing, Row, Targets
from ..engine.views import View
from ..storage.identity import identify, short
from ..storage.store import Production, Store
from . import (
    ProductionCommand,
    contract_option,
    contract_path,
    open_store,
    store_option,
    summary_option,
)
from .showing import say_in_colour, say_log, show


@click.command(cls=ProductionCommand)
@contract_option
@json_option
def targets(path: str | None, as_json: bool) -> None:
    """List the targets of the production contract, with their products and required checks.

    Exits 0, or 2 on an error.
    """
    contract = read_contract(contract_path(path))
    if as_json:
        print_json(Targets(identify(contract.schema, contract), contract.targets))
        return
    for name, target in contract.targets.items():
        checks = abridge(target.required_checks) or "nothing"
        say(f"{name}: makes {abridge(list(target.products))}; checked by {checks}")


@click.command(cls=ProductionCommand)
@click.argument("production", metavar="[ID]", required=False)
@store_option
@summary_option
@json_option
def status(production: str | None, store: str | None, summary: bool, as_json: bool) -> None:
    """Show a production's state, or list the productions. The start of an ID is enough.

    Exits 0 whatever the state, and 2 on an error.
    """
    if production is None:
        _list(open_store(store), as_json=as_json)
    else:
        show(View(open_store(store).open(production)), as_json=as_json, summary=summary)


@click.command(cls=ProductionCommand)
@click.argument("production", metavar="ID")
@click.option("--export", metavar="DIR", help="If it verifies, copy each product to DIR/NAME.")
@store_option
@json_option
def verify_production(
    production: str, export: str | None, store: str | None, as_json: bool
) -> None:
    """Check that a production is complete and its products whole.

    Exits 0 if so, 1 if not, and 2 on an error, such as damaged records.
    """
    view = View(open_store(store).open(production))
    exported = _export(view, export) if export is not None and view.is_delivered else []
    show(view, as_json=as_json)
    for path in exported:
        say(f"exported: {path}", err=as_json)
    sys.exit(0 if view.is_delivered else 1)


@click.command(cls=ProductionCommand)
@click.argument("production", metavar="ID")
@click.argument("name", metavar="ATTEMPT")
@store_option
@json_option
def diagnostics(production: str, name: str, store: str | None, as_json: bool) -> None:
    """Show an attempt's records and output. An operation's name stands for its last attempt.

    Exits 0 whatever the attempt's result, and 2 on an error.
    """
    opened = open_store(store).open(production)
    attempt = opened.find_attempt(name)
    records = [each for each in opened.records if each.record.fact.attempt == attempt.id]
    log, operation = opened.log(attempt.id), attempt.started.operation
    if as_json:
        output = log.decode(errors="replace")
        print_json(Diagnostics(opened.id, attempt.id, operation, records, output))
        return
    facts = ", ".join(each.record.fact.kind for each in records)
    say(f"attempt: {short(attempt.id)} of {operation}")
    say(f"records: {facts}")
    say_log(opened.history.target.operations[operation].run.splitlines(), "$ ")
    say_log(plain_text(log).splitlines())
    if attempt.result:
        say(f"result: {attempt.result.describe()}")


def _list(store: Store, *, as_json: bool) -> None:
    rows: list[Row] = []
    for name in store.productions():
        try:
            view = View(Production(store, name))
            target, state = view.production.request.target, view.verdict
        except SykliError as error:
            target, state = None, "foreign" if error.code == "foreign-production" else "damaged"
        rows.append(Row(printable(name), target, state))
        if not as_json:
            say_in_colour(f"{short(name)}  {state:13} {target or ''}", state)
    if as_json:
        print_json(Listing(rows))
    elif not rows:
        say(f"note: there are no productions in {store.folder}")


def _export(view: View, folder: str) -> list[str]:
    """Copy every product into `folder`, or else none, and return their paths."""
    from tempfile import TemporaryDirectory

    paths = {name: os.path.join(folder, name) for name in view.delivery}
    if taken := list(filter(os.path.lexists, paths.values())):
        hint = "move it, or name another folder"
        raise SykliError("export-exists", f"{taken[0]} already exists", hint)
    os.makedirs(folder, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".") as staging:
        for name, each in view.delivery.items():
            view.production.store.blobs.copy_out(each.artifact, os.path.join(staging, name))
        for name, path in paths.items():
            os.rename(os.path.join(staging, name), path)
    return list(paths.values())

"""`sykli init`."""

import os
import sys
from collections.abc import Sequence

import click

from ..contract.model import Contract
from ..contract.validation import parse_contract
from ..contract.writing import format_contract
from ..documents import read_bytes, write_atomically
from ..errors import SykliError, abridge, counted
from ..initialising import draft_contract, prepare_folder
from ..project import Site
from ..updating import last_draft, remember_draft, update_contract
from . import current_site, fail, load_project, say


@click.command()
@click.argument("path", default="sykli.json")
@click.option("--update", is_flag=True, help="Add what is new to a contract, keeping your edits.")
@click.option("--force", is_flag=True, help="Replace a contract that is already there.")
@click.option("--no-lock", is_flag=True, help="Do not pin the contract in sykli.lock.")
def command(path: str, update: bool, force: bool, no_lock: bool) -> None:
    """Write a contract for the project in this folder, pin it, and have git ignore .sykli/.

    Exits 0; 1 if nothing was found or written; 2 if PATH exists, printing what it would hold.
    """
    if update and force:
        raise click.UsageError("--update keeps your edits and --force drops them; choose one")
    site = current_site()
    try:
        is_here = os.path.realpath(os.path.dirname(path) or ".") == site.base
        if not is_here or not path.endswith(".json"):
            message = f"{path} is not a .json file in this folder"
            raise SykliError("usage", message, "run `sykli init` in the folder that is to hold it")
        draft = draft_contract(site)
        notes = list(draft.notes)
        if force or not os.path.lexists(path):
            _write(path, draft.contract)
            names = [task.name for task in draft.contract.tasks]
            say(f"wrote: {path} ({counted(len(names), 'task')}: {abridge(names, 8)})")
        elif update:
            notes += _update(site, path, draft.contract)
        else:
            sys.stdout.buffer.write(format_contract(draft.contract))
            hint = "--update adds what is new to it; --force replaces it"
            fail(SykliError("contract-exists", f"{path} already exists", hint), as_json=False)
        prepare_folder(site)
        remember_draft(site, path, draft.contract)
        if not no_lock:
            say(f"locked: {os.path.relpath(load_project(path, check_lock=False).lock())}")
    except BrokenPipeError:
        raise
    except OSError as error:
        hint = "check the folder's permissions"
        fail(SykliError("system-error", str(error), hint), as_json=False, code=1)
    except SykliError as error:
        fail(error, as_json=False, code=1)
    for note in notes:
        say(f"note: {note}", fg="yellow")
    say(f"next: review it, then `sykli run{'' if path == 'sykli.json' else f' {path}'}`")


def _update(site: Site, path: str, draft: Contract) -> Sequence[str]:
    current = parse_contract(read_bytes(path, "contract"), path)[0]
    result = update_contract(current, draft, last_draft(site, path))
    if result.changes:
        _write(os.path.realpath(path), result.contract)
    for line in result.changes or [f"unchanged: {path}"]:
        say(line)
    return result.notes


def _write(path: str, contract: Contract) -> None:
    text = format_contract(contract)
    try:
        parse_contract(text, path)
    except SykliError as error:
        message = "the contract would not be valid, so nothing was written"
        hint = "`sykli init OTHER.json` writes the proposed tasks to copy from"
        raise SykliError(error.code, message, hint, error.details) from None
    write_atomically(path, text)

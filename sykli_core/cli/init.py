"""`sykli init`."""

import os
import sys

import click

from ..contract.writing import format_contract
from ..documents import write_atomically
from ..errors import SykliError, abridge, counted
from ..initialising import draft_contract, prepare_folder
from . import current_site, fail, load_project, say


@click.command()
@click.argument("path", default="sykli.json")
@click.option("--force", is_flag=True, help="Replace a contract that is already there.")
@click.option("--no-lock", is_flag=True, help="Do not pin the contract in sykli.lock.")
def command(path: str, force: bool, no_lock: bool) -> None:
    """Write a contract for the project in this folder, pin it, and have git ignore .sykli/.

    Exits 0; 1 if nothing was found or written; 2 if PATH exists, printing what it would hold.
    """
    site = current_site()
    try:
        if os.path.realpath(os.path.dirname(path) or ".") != site.base or not path.endswith(
            ".json"
        ):
            message = f"{path} is not a .json file in this folder"
            raise SykliError("usage", message, "run `sykli init` in the folder that is to hold it")
        draft = draft_contract(site)
        text = format_contract(draft.contract)
        if os.path.lexists(path) and not force:
            sys.stdout.buffer.write(text)
            fail(
                SykliError("contract-exists", f"{path} already exists", "--force replaces it"),
                as_json=False,
            )
        write_atomically(path, text)
        prepare_folder(site)
        names = [task.name for task in draft.contract.tasks]
        say(f"wrote: {path} ({counted(len(names), 'task')}: {abridge(names, 8)})")
        if not no_lock:
            say(f"locked: {os.path.relpath(load_project(path, check_lock=False).lock())}")
    except OSError as error:
        fail(
            SykliError("system-error", str(error), "check the folder's permissions"),
            as_json=False,
            code=1,
        )
    except SykliError as error:
        fail(error, as_json=False, code=1)
    for note in draft.notes:
        say(f"note: {note}", fg="yellow")
    say("next: review it, then `sykli run`")

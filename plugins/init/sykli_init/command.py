"""`sykli init`."""

import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import click

from sykli_core import (
    Site,
    SykliError,
    abridge,
    counted,
    edit_contract,
    format_contract,
    parse_contract,
    read_bytes,
    write_atomically,
)
from sykli_core.cli import current_site, fail, load_project, say

from .drafting import Draft, draft_contract
from .updating import editor, last_draft, remember_draft, update_contract

_DEFAULTS = ("sykli.json", "sykli.toml")


@click.command()
@click.argument("path", required=False)
@click.option("--update", is_flag=True, help="Add what is new to a contract, keeping your edits.")
@click.option("--force", is_flag=True, help="Replace a contract, keeping a copy of your edits.")
@click.option("--no-lock", is_flag=True, help="Do not pin the contract in sykli.lock.")
def init(path: str | None, update: bool, force: bool, no_lock: bool) -> None:
    """Write a contract for the project in this folder, pin it, and have git ignore .sykli/.

    PATH is a .json or .toml file in this folder. Default: sykli.toml if there is one, else
    sykli.json.

    Exits 0 if the contract was written or is current, 1 if nothing was found or written, and 2 if
    PATH exists, after printing what it would hold.
    """
    if update and force:
        raise click.UsageError("--update keeps your edits and --force drops them; choose one")
    site = current_site()
    path = path or ("sykli.toml" if os.path.isfile("sykli.toml") else "sykli.json")
    try:
        is_here = os.path.realpath(os.path.dirname(path) or ".") == site.base
        if not is_here or not path.endswith((".json", ".toml")):
            message = f"{path} is not a .json or .toml file in this folder"
            raise SykliError("usage", message, "run `sykli init` in the folder that is to hold it")
        _refuse_second_default(path)
        draft = draft_contract(site)
        notes, text = list(draft.notes), format_contract(draft.contract, os.path.splitext(path)[1])
        if force or not os.path.lexists(path):
            _keep_copy(site, path, text)
            with _validating():
                parse_contract(text, path)
            write_atomically(path, text)
            names = list(dict.fromkeys(t.name for t in draft.contract.tasks if t.run or t.each))
            say(f"wrote: {path} ({counted(len(names), 'task')}: {abridge(names, 8)})")
        elif update:
            notes += _update(site, path, draft)
        else:
            sys.stdout.buffer.write(text)
            hint = "--update adds what is new to it; --force replaces it"
            fail(SykliError("contract-exists", f"{path} already exists", hint), as_json=False)
        _prepare_folder(site)
        for name in draft.ignore_files:
            if _ignore(os.path.join(site.base, name), os.path.basename(path), ".sykli/"):
                say(f"wrote: {name} (so that the formatter passes over sykli's files)")
        for name, settings in draft.settings.items():
            write_atomically(os.path.join(site.base, name), settings.encode())
            say(f"wrote: {name} (so that its tool passes over sykli's files)")
        remember_draft(site, path, draft.contract)
        if not no_lock:
            say(f"locked: {os.path.relpath(load_project(path, check_lock=False).lock())}")
    except BrokenPipeError:
        raise
    except OSError as error:
        fail(SykliError.from_os_error(error), as_json=False, code=1)
    except SykliError as error:
        fail(error, as_json=False, code=1)
    for note in notes:
        say(f"note: {note}", fg="yellow")
    if draft.omissions:
        say("the project also runs these, and the contract does not:", fg="yellow")
    for line in draft.omissions:
        say(f"    {line}")
    run = ["sykli", "run"] if path in _DEFAULTS else ["sykli", "run", path]
    say(f"next: review {path}, then `{shlex.join(run)}`")


def _refuse_second_default(path: str) -> None:
    """With both default contracts in a folder, every other command would refuse to choose."""
    if (name := os.path.basename(path)) in _DEFAULTS and not os.path.lexists(name):
        for other in filter(os.path.isfile, _DEFAULTS):
            hint = f"use `sykli init --update`, or move {other} away first"
            raise SykliError("contract-exists", f"this folder's contract is {other}", hint)


def _update(site: Site, path: str, draft: Draft) -> Sequence[str]:
    current = parse_contract(read_bytes(path, "contract"), path)[0]
    result = update_contract(current, draft, last_draft(site, path))
    if result.changes:
        with _validating():
            edit_contract(path, editor(current, result))
    for line in result.changes or [f"unchanged: {path}"]:
        say(line)
    return result.notes


def _keep_copy(site: Site, path: str, replacement: bytes) -> None:
    """Copy a contract that is about to be replaced, unless HEAD holds it as it is."""
    if not os.path.isfile(path) or read_bytes(path, "contract") == replacement:
        return
    file = os.path.join(site.base, os.path.basename(path))
    with suppress(SykliError):  # There may be no commit, or none with this file.
        name = os.path.relpath(file, site.root).replace(os.sep, "/")
        committed = site.git.output("rev-parse", "--verify", f"HEAD:{name}")
        if site.git.output("hash-object", "--", file) == committed:
            return
    displaced = site.make_state_folder("displaced")
    folder = tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=displaced)
    say(f"kept: the uncommitted {path}, as {os.path.relpath(shutil.copy(file, folder))}")


@contextmanager
def _validating() -> Iterator[None]:
    try:
        yield
    except SykliError as error:
        if error.code != "invalid-contract":
            raise
        message = "the contract would not be valid, so nothing was written"
        hint = "`sykli init OTHER.json` writes the proposed tasks to copy from"
        raise SykliError(error.code, message, hint, error.details) from None


def _prepare_folder(site: Site) -> None:
    """Make `.sykli/` here, and have git ignore it."""
    name = os.path.basename(site.state_folder)
    os.makedirs(os.path.join(site.base, name), exist_ok=True)
    site.make_state_folder()
    _ignore(os.path.join(site.base, ".gitignore"), f"{name}/")


def _ignore(path: str, *entries: str) -> bool:
    """Add to an ignore file, keeping its line endings. False if it has these entries already."""
    with open(path, "a+b") as file:
        file.seek(0)
        text = file.read()
        lines = text.decode("utf-8-sig", errors="replace").splitlines()
        present = {line.strip().strip("/") for line in lines}
        new = [os.fsencode(entry) for entry in entries if entry.strip("/") not in present]
        newline = b"\r\n" if b"\r\n" in text else b"\n"
        if new:
            separator = newline if text and not text.endswith(b"\n") else b""
            file.write(separator + newline.join(new) + newline)
    return bool(new)

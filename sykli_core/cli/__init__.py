"""What commands share, whether they are the core's or a plugin's. It is part of the public API."""

import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import click
import msgspec

from ..documents import defused, printable
from ..errors import SykliError
from ..hooks import Command, ContractReader, ReporterProvider
from ..project import DEFAULT_CONTRACTS, Project, Site, load
from ..settings import find_upward

if TYPE_CHECKING:
    from ..engine.verifying import Verification

CANNOT_EVALUATE = 2
_SHOWN_DETAILS = 100
_INSISTING_NS = 1_000_000_000

jobs_option = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Tasks at once. Default: cores + 2.",
)
reporter_option = click.option(
    "--reporter",
    "reporters",
    multiple=True,
    metavar="NAME[=PATH]",
    help="Add a reporter. Repeatable.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
contract_option = click.option(
    "--contract", metavar="FILE", help="The contract. Default: the nearest sykli.json."
)


class ErrorDocument(msgspec.Struct, kw_only=True):
    """What a command prints under `--json` when it cannot do its job."""

    schema: str = "sykli-error.v1"
    code: str
    message: str
    hint: str
    details: list[str]


class CommandWithArguments(click.Command):
    """Passes what follows `--` as `arguments`, apart from the task names."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["arguments"] = args[end + 1 :]
        return rest


def current_site() -> Site:
    """The folder that sykli was started in, with its settings and plugins."""
    site: Site = click.get_current_context().find_root().obj
    return site


def load_project(contract: str | None, *, check_lock: bool = True) -> Project:
    """Like `load`, without finding the plugins a second time."""
    site = current_site()
    project = load(contract, plugins=site.plugins, check_lock=check_lock)
    if project.settings.core.disable != site.settings.core.disable:
        return load(contract, check_lock=check_lock)
    return project


def split_contract(words: tuple[str, ...]) -> tuple[str | None, tuple[str, ...]]:
    """Tell `[CONTRACT] [TASK]...` apart, by the first word's suffix."""
    suffixes = (".json", *(reader.suffix for reader in current_site().plugins.all(ContractReader)))
    return (words[0], words[1:]) if words and words[0].lower().endswith(suffixes) else (None, words)


def chosen_reporters(site: Site, added: Sequence[str]) -> list[str]:
    """The reporters of the settings, and those that `reporter_option` added."""
    installed = site.plugins.provided(ReporterProvider)
    # The core alone has no console, and is still usable.
    usual = (
        each for each in site.settings.core.reporters if each != "console" or each in installed
    )
    return list(dict.fromkeys((*usual, *added)))


def document_models() -> list[type]:
    """The msgspec model of each document of the core's, and of the installed commands'."""
    from ..contract.lock import LockV1, LockV2
    from ..contract.model import Contract
    from ..engine.planning import Plan
    from ..engine.verifying import Verification
    from ..receipt import Receipt
    from .plugins import PluginList
    from .validate import Validation

    own = Contract, LockV1, LockV2, Validation, Plan, Receipt, Verification, PluginList
    added = (model for each in current_site().plugins.all(Command) for model in each.documents())
    return [*own, ErrorDocument, *added]


def print_json(document: object) -> None:
    sys.stdout.flush()
    # The same JSON, but nothing that a CI runner would take for a command.
    sys.stdout.buffer.write(msgspec.json.encode(document).replace(b"##[", b"#\\u0023[") + b"\n")
    sys.stdout.buffer.flush()


def say(line: str = "", *, err: bool = False, **style: Any) -> None:
    """Print one line as plain text, in a click style where colour is wanted."""
    line = defused(printable(line))
    click.echo(
        click.style(line, **style) if style and not os.environ.get("NO_COLOR") else line, err=err
    )


def show_error(error: SykliError) -> None:
    say(f"error: {error.message}", err=True, fg="red")
    _list(error.details, err=True)
    if error.hint:
        say(f"hint: {error.hint}", err=True)


def fail(error: SykliError, *, as_json: bool, code: int = CANNOT_EVALUATE) -> NoReturn:
    """Report an error and exit. Commands need this only for an exit code other than 2."""
    show_error(error)
    if as_json:
        details = [printable(detail) for detail in error.details]
        message, hint = printable(error.message), printable(error.hint)
        print_json(ErrorDocument(code=error.code, message=message, hint=hint, details=details))
    sys.exit(code)


class StopRequest:
    """Remembers the signal that asked for a stop. Calling it tells whether one has."""

    signal = 0

    def __call__(self) -> bool:
        return bool(self.signal)


@contextmanager
def stop_on_signals() -> Iterator[StopRequest]:
    """Turn SIGINT, SIGTERM and SIGHUP into a request; after one, exit with 128 + its number."""
    request, first_ns = StopRequest(), 0

    def note(number: int, _: object) -> None:
        nonlocal first_ns
        request.signal, first_ns = number, first_ns or time.monotonic_ns()
        # Someone who presses Control-C again means now. A wrapper repeats a signal at once.
        if number == signal.SIGINT and time.monotonic_ns() - first_ns > _INSISTING_NS:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    numbers = [
        getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
    ]
    # `nohup` asks for SIGHUP to be ignored.
    numbers = [n for n in numbers if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if request.signal:
        sys.exit(128 + request.signal)


def complete_tasks(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    """Shell completion of task names. It never runs a program to get a contract."""
    try:
        found = find_upward(os.getcwd(), DEFAULT_CONTRACTS[:1])
        tasks = load(found, check_lock=False).graph.tasks if found else {}
    except SykliError:
        return []
    return [name for name in tasks if name.startswith(start) and name.isprintable()]


task_option = click.option(
    "--task",
    "tasks",
    multiple=True,
    metavar="TASK",
    shell_complete=complete_tasks,
    help="Require only this task and what it needs. Repeatable.",
)


def exit_with_verdict(verification: "Verification", *, as_json: bool) -> NoReturn:
    if as_json:
        print_json(verification)
        sys.exit(int(verification.code))
    for check in verification.checks:
        if check.ok:
            say(f"ok: {check.name} {check.actual}")
            continue
        values = (
            f"expected {check.expected} but got {check.actual}"
            if check.expected != check.actual
            else "differ"
        )
        say(f"mismatch: {check.name} {values}", fg="red")
        _list(check.differences)
        say(f"hint: {check.hint}")
    if verification.verified:
        say("verified: the receipt shows these tasks passing on this code", fg="green")
    sys.exit(int(verification.code))


def _list(items: Sequence[str], *, err: bool = False) -> None:
    for item in items[:_SHOWN_DETAILS]:
        say(f"  {item}", err=err)
    if len(items) > _SHOWN_DETAILS:
        say(f"  and {len(items) - _SHOWN_DETAILS} more", err=err)

"""Signs receipts and shared results, and checks their signatures."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from sykli_core import Command, Signer, SignerProvider, Site, hookimpl

if TYPE_CHECKING:
    import click


def _open(site: Site) -> Signer:
    from .entries import EntrySigner

    return EntrySigner(site)


def _command(name: str) -> Callable[[], "click.Command"]:
    def load() -> "click.Command":
        from . import commands

        command: click.Command = getattr(commands, name)
        return command

    return load


@hookimpl
def sykli_signers() -> Iterator[SignerProvider]:
    yield SignerProvider("ed25519", _open)


@hookimpl
def sykli_commands() -> Iterator[Command]:
    yield Command("keygen", "Make a key to sign with.", _command("keygen"), topic="Signing")
    yield Command("sign", "Sign a receipt.", _command("sign"), topic="Signing")
    yield Command(
        "verify --trust", "Check a signed receipt.", _command("verify_signed"), topic="Signing"
    )

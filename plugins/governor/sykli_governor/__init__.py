"""The loop governor: repeats work until the checks verify, and stops it when it stalls."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from sykli_core import Command, GovernorPolicy, hookimpl

if TYPE_CHECKING:
    import click

    from sykli_core import Policy

_INVARIANTS = ("sensor", "size", "one-writer", "probe", "waits", "freeze", "stop", "trajectory")
_OWNER_RULES = ("protected", "approval", "review", "budget", "effect-once", "acceptance")
#: The standard policies, in the order in which their refusals are shown.
STANDARD_POLICIES = (*_INVARIANTS, "children", *_OWNER_RULES)


def _command() -> "click.Command":
    from .cli import govern

    return govern


def _documents() -> list[type]:
    from .documents import LoopLog, LoopStatus

    return [LoopStatus, LoopLog]


def _policy(name: str) -> Callable[[], "Policy"]:
    def load() -> "Policy":
        from . import policies

        policy: Policy = getattr(policies, name.replace("-", "_"))
        return policy

    return load


@hookimpl
def sykli_commands() -> Iterator[Command]:
    summary = "Repeat work until the checks verify; stop when it stalls."
    yield Command("govern", summary, _command, _documents)


@hookimpl
def sykli_governor_policies() -> Iterator[GovernorPolicy]:
    return (GovernorPolicy(name, _policy(name)) for name in STANDARD_POLICIES)

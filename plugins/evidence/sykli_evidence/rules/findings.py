"""What a rule says about one requirement."""

from collections.abc import Callable, Hashable, Iterable
from typing import Literal, Self

from msgspec import Struct

from ..github import Reported

Result = Literal["satisfied", "refuted", "unproven", "conflict"]


class Evidence(Struct, frozen=True, gc=False):
    #: The saved response and a JSON pointer into it.
    reference: str
    label: str


class Excluded(Evidence, frozen=True):
    reason: str


class Finding(Struct):
    """A requirement's result and its evidence. It is unproven until a rule concludes otherwise."""

    kind: str
    rule: str
    subject: str
    result: Result = "unproven"
    reason: str = ""
    support: list[Evidence] = []
    counterevidence: list[Evidence] = []
    excluded: list[Excluded] = []
    #: The evidence that would settle the requirement.
    missing: str | None = None

    def exclude(self, record: Reported, reason: str) -> None:
        self.excluded.append(Excluded(record.reference, record.label, reason))

    def conclude(self, result: Result, reason: str, missing: str | None = None) -> Self:
        self.result, self.reason, self.missing = result, reason, missing
        return self


def cite(record: Reported) -> Evidence:
    return Evidence(record.reference, record.label)


def grouped(
    records: Iterable[Reported], key: Callable[[Reported], Hashable]
) -> list[list[Reported]]:
    groups: dict[Hashable, list[Reported]] = {}
    for record in records:
        groups.setdefault(key(record), []).append(record)
    return list(groups.values())


def distinct(records: Iterable[Reported]) -> list[Reported]:
    """The records, less those that repeat an earlier record's report."""
    return [copies[0] for copies in grouped(records, lambda record: record.report)]


def contradictions(
    records: Iterable[Reported], key: Callable[[Reported], Hashable]
) -> list[Evidence]:
    """Those of the `distinct` records that share their `key` with another."""
    return [cite(record) for group in grouped(records, key) if len(group) > 1 for record in group]

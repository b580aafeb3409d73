"""What a rule says about one requirement."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Literal, Self

from msgspec import Struct

from .observations import Reported

Result = Literal["satisfied", "refuted", "unproven", "conflict"]


class Evidence(Struct, frozen=True, gc=False):
    #: The saved response and a JSON pointer into it.
    reference: str
    label: str


class Excluded(Evidence, frozen=True):
    reason: str


class Finding(Struct):
    """It starts unproven; only a rule that reaches its end says otherwise."""

    kind: str
    rule: str
    subject: str
    result: Result = "unproven"
    reason: str = ""
    support: list[Evidence] = []
    counterevidence: list[Evidence] = []
    excluded: list[Excluded] = []
    #: What would settle it.
    missing: str | None = None

    def exclude(self, reference: str, record: Reported, reason: str) -> None:
        self.excluded.append(Excluded(reference, record.label, reason))

    def conclude(self, result: Result, reason: str, missing: str | None = None) -> Self:
        self.result, self.reason, self.missing = result, reason, missing
        return self


def cite(records: Iterable[tuple[str, Reported]]) -> list[Evidence]:
    return [Evidence(reference, record.label) for reference, record in records]


def distinct(records: Iterable[tuple[str, Reported]]) -> list[tuple[str, Reported]]:
    """The first of each set of equal copies."""
    first: dict[object, tuple[str, Reported]] = {}
    for reference, record in records:
        first.setdefault(record.report, (reference, record))
    return list(first.values())


def grouped(
    records: Iterable[tuple[str, Reported]], key: Callable[[Reported], Hashable]
) -> Iterator[list[tuple[str, Reported]]]:
    groups: dict[Hashable, list[tuple[str, Reported]]] = {}
    for entry in records:
        groups.setdefault(key(entry[1]), []).append(entry)
    return iter(groups.values())


def contradictions(
    records: Iterable[tuple[str, Reported]], key: Callable[[Reported], Hashable]
) -> list[Evidence]:
    """Those of some distinct records that claim to be the same thing."""
    return cite(entry for group in grouped(records, key) if len(group) > 1 for entry in group)

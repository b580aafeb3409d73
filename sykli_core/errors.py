"""The one exception for failures that a user can act on."""

from collections.abc import Iterable, Sequence


class SykliError(Exception):
    """An expected failure: a stable `code`, what happened, and what to do about it."""

    def __init__(self, code: str, message: str, hint: str = "", details: Sequence[str] = ()):
        super().__init__(code, message, hint, details)
        self.code = code
        self.message = message
        self.hint = hint
        self.details = tuple(details)

    def __str__(self) -> str:
        return f"{self.message} ({self.hint})" if self.hint else self.message


def suggest(name: str, choices: Iterable[str]) -> str:
    """The nearest of `choices` to a mistyped `name`, or else the first few of them."""
    from difflib import get_close_matches

    known = sorted(choices)
    if nearest := get_close_matches(name, known, n=1):
        return f"did you mean '{nearest[0]}'?"
    return f"choose from: {abridge(known, 12)}" if known else "there are none"


def abridge(items: Sequence[str], most: int = 5) -> str:
    """Join `items` with commas, counting those past the first `most`."""
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"

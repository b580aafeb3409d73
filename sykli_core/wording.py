"""Small pieces of messages."""

from collections.abc import Iterable, Sequence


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

"""Durations as people write and read them."""

import re

from .errors import SykliError


def parse_duration(value: str | float) -> float:
    """Seconds in a number, or in text such as `90s`, `1h30m` or `250ms`."""
    units = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "": 1}
    text = str(value).replace(" ", "")
    number = r"\d+(?:\.\d+)?"
    seconds = 0.0
    if re.fullmatch(f"{number}|(?:{number}(?:ms|[smhd]))+", text):
        parts = re.findall(f"({number})(ms|[smhd]?)", text)
        seconds = sum(float(amount) * units[unit] for amount, unit in parts)
    if not 0 < seconds < 1e10:
        hint = "write a positive time such as 90s, 5m or 1h30m"
        raise SykliError("invalid-duration", f"'{value}' is not a duration", hint)
    return seconds


def format_duration(milliseconds: int) -> str:
    if milliseconds < 1000:
        return f"{milliseconds} ms"
    minutes, seconds = divmod(round(milliseconds / 1000, 1), 60)
    if minutes >= 60:
        return f"{minutes // 60:.0f} h {minutes % 60:.0f} min"
    return f"{minutes:.0f} min {int(seconds)} s" if minutes else f"{seconds:.1f} s"

"""The one exception for failures that a user can act on."""

from collections.abc import Sequence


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

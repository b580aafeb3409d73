"""How evidence documents spell identities and times."""

import hashlib
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

import msgspec

from sykli_core import SykliError, canonical_json

# Evidence is SHA-256 whichever hasher is configured, so that any sykli can read a bundle.
DIGEST = r"^[0-9a-f]{64}\Z"
#: What decoding or converting a bad document can raise.
MALFORMED = (msgspec.DecodeError, ValueError, RecursionError)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def identity(schema: str, document: object) -> str:
    return "sha256:" + digest(schema.encode() + b"\0" + canonical_json(document))


def bare(labelled: str) -> str:
    return labelled.removeprefix("sha256:")


def format_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def parse_time(text: str) -> int:
    """The Unix seconds of `YYYY-MM-DDTHH:MM:SSZ`."""
    if re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", text):
        with suppress(ValueError):
            return int(datetime.fromisoformat(text).timestamp())
    hint = "write it in UTC as YYYY-MM-DDTHH:MM:SSZ, such as 2026-03-01T09:30:00Z"
    raise SykliError("invalid-time", f"'{text}' is not a time", hint)


@contextmanager
def errors_coded(code: str, hint: str) -> Iterator[None]:
    """Give the errors of the core's readers the code that these commands promise."""
    try:
        yield
    except SykliError as error:
        raise SykliError(code, error.message, error.hint or hint, error.details) from None

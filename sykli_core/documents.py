"""Reading and writing the JSON documents and other files that sykli keeps."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from .errors import SykliError

T = TypeVar("T")
MEBIBYTE = 1 << 20
DOCUMENT_LIMIT = 64 * MEBIBYTE


def read_bytes(path: str, what: str, limit: int = DOCUMENT_LIMIT) -> bytes:
    """The bytes of a document. `what` names its kind in errors, such as "contract"."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe
            data = file.read(size or limit + 1) if size <= limit else b""
    except OSError as error:
        message = f"cannot read the {what} {path}: {error.strerror}"
        raise SykliError(f"unreadable-{what}", message, "check the path") from None
    if max(size, len(data)) > limit:
        message = f"the {what} {path} is over the limit of {limit // MEBIBYTE} MiB"
        raise SykliError(f"invalid-{what}", message, "check that it is the right file")
    return data


def parse_json(data: bytes, path: str, what: str, duplicates: list[str] | None = None) -> Any:
    """Parse JSON in any Unicode encoding. Repeated keys go to `duplicates`, or are refused."""
    import json

    repeated = [] if duplicates is None else duplicates

    def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        built = dict(pairs)
        if len(built) < len(pairs):
            name = built.get("name")
            place = f" in '{name}'" if isinstance(name, str) else ""
            seen = set()
            for key, _ in pairs:
                if key in seen:
                    repeated.append(f"the key '{key}' appears twice{place}; keep one")
                seen.add(key)
        return built

    try:
        document = json.loads(data, object_pairs_hook=build_object)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        message = f"the {what} {path} is not valid JSON: {cause if data else 'it is empty'}"
        hint = "write it as UTF-8 JSON, without comments or trailing commas"
        raise SykliError(f"invalid-{what}", message, hint) from None
    if repeated and duplicates is None:
        raise SykliError(f"invalid-{what}", f"the {what} {path} is ambiguous: {repeated[0]}")
    return document


def read_document(path: str, model: type[T], what: str, hint: str = "") -> T:
    """Read a JSON file into the msgspec type `model`."""
    return convert_document(read_bytes(path, what), path, model, what, hint)


def convert_document(data: bytes, path: str, model: type[T], what: str, hint: str = "") -> T:
    try:
        return msgspec.convert(parse_json(data, path, what), model)
    except (msgspec.ValidationError, UnicodeError) as error:
        message = f"the {what} {path} is not valid: {error}"
        raise SykliError(f"invalid-{what}", message, hint) from None


def canonical_json(document: object) -> bytes:
    """Compact JSON with sorted keys: equal documents give equal bytes."""
    return msgspec.json.encode(document, order="sorted")


def pretty_json(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document), indent=2) + b"\n"


def write_atomically(path: str, content: bytes | Iterable[bytes], *, durable: bool = False) -> int:
    """Replace `path` whole or not at all, and return its size. `durable` survives a power cut."""
    staging = f"{path}.{os.urandom(6).hex()}.tmp"
    try:
        with open(staging, "xb", buffering=1 << 16) as file:
            size = sum(map(file.write, [content] if isinstance(content, bytes) else content))
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(staging, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(staging)
        raise
    return size


def printable(text: str) -> str:
    """One line of valid Unicode: control characters and undecodable bytes become escapes."""
    if text.isprintable():
        return text
    return re.sub(
        "[\x00-\x1f\x7f-\x9f\u2028-\u202e\ud800-\udfff]",
        lambda found: ascii(found[0])[1:-1].replace("\\udc", "\\x"),
        text,
    )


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
    return f"{minutes:.0f} min {int(seconds)} s" if minutes else f"{seconds:.1f} s"


def plain_text(log: bytes) -> str:
    """A command's output as text that cannot drive a terminal: no escapes or control characters."""
    escapes = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]"
    text = log.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    return re.sub(rf"{escapes}|[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def excerpt(log: bytes, limit: int) -> str:
    """`plain_text` of about `limit` bytes of a log. Most are from its end, where causes are."""
    if len(log) <= limit:
        return plain_text(log)
    head, tail = log[: limit // 4], log[len(log) - limit + limit // 4 :]
    return f"{plain_text(head)}\n[sykli: {len(log) - limit} bytes cut here]\n{plain_text(tail)}"


def defused(text: str) -> str:
    """On GitHub Actions, `text` with nothing left that the runner would take for a command."""
    if not os.environ.get("GITHUB_ACTIONS"):
        return text
    return re.sub(r"(?m)^([^\S\n]*:)(?=:)", r"\1 ", text).replace("##[", "## [")

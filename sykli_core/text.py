"""Makes other people's text safe to show: file names, and the output of commands."""

import os
import re


def printable(text: str) -> str:
    """One line of valid Unicode: control characters and undecodable bytes become escapes."""
    if text.isprintable():
        return text
    return re.sub(
        "[\x00-\x1f\x7f-\x9f\u2028-\u202e\ud800-\udfff]",
        lambda found: ascii(found[0])[1:-1].replace("\\udc", "\\x"),
        text,
    )


def plain_text(log: bytes) -> str:
    """A command's output as text that cannot drive a terminal: no escapes or control characters."""
    escapes = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]"
    text = log.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    # Whole runs, since each match costs memory. One ends before an escape may begin.
    return re.sub(rf"{escapes}|\x1b|[\x00-\x08\x0b-\x1a\x1c-\x1f\x7f-\x9f]+", "", text)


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

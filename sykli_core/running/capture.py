"""Collects a command's output in bounded memory, with secrets masked."""

import re
from collections.abc import Sequence

from ..documents import MEBIBYTE
from ..hashing import Digests

MASK = b"***"
#: How much of each stream a receipt keeps, and of each end of a log.
STREAM_LIMIT = MEBIBYTE
LOG_END_LIMIT = 4 * MEBIBYTE


class Log:
    """Both streams as they came. Past the limit, the middle is cut."""

    def __init__(self) -> None:
        self._head, self._tail = bytearray(), bytearray()
        self._cut = 0

    def write(self, chunk: bytes) -> None:
        room = LOG_END_LIMIT - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        if (excess := len(self._tail) - LOG_END_LIMIT) > 0:
            del self._tail[:excess]
            self._cut += excess

    def getvalue(self) -> bytes:
        mark = b"\n[sykli: %d bytes cut here]\n" % self._cut if self._cut else b""
        return b"".join((self._head, mark, self._tail))


class Stream:
    """One stream: its start, its length and its digest. Call `close` before reading them."""

    def __init__(self, digests: Digests, log: Log, secrets: Sequence[bytes] = ()):
        self._digests, self._state, self._log = digests, digests.new(b""), log
        longest_first = sorted(secrets, key=len, reverse=True)
        self._secret = re.compile(b"|".join(map(re.escape, longest_first))) if secrets else None
        self._secrets = longest_first
        self._held = b""
        self._head = bytearray()
        self.dropped = 0

    def write(self, chunk: bytes) -> None:
        if self._secret:
            data = self._held + chunk
            chunk = self._masked(data, min(_start_of(secret, data) for secret in self._secrets))
        self._emit(chunk)

    def close(self) -> None:
        if self._secret:
            self._emit(self._masked(self._held, len(self._held)))

    @property
    def text(self) -> str:
        return self._head.decode(errors="replace")

    @property
    def digest(self) -> str:
        return self._digests.label(self._state.hexdigest())

    def _masked(self, data: bytes, safe: int) -> bytes:
        """`data` up to `safe`. The rest is held back, since it may be the start of a secret."""
        assert self._secret
        position, pieces = 0, []
        for found in self._secret.finditer(data):
            if found.start() >= safe:
                break
            pieces += [data[position : found.start()], MASK]
            position = found.end()
        self._held = data[max(safe, position) :]
        return b"".join((*pieces, data[position:safe]))

    def _emit(self, chunk: bytes) -> None:
        self._state.update(chunk)
        self._log.write(chunk)
        kept = chunk[: STREAM_LIMIT - len(self._head)]
        self._head += kept
        self.dropped += len(chunk) - len(kept)


def _start_of(secret: bytes, data: bytes) -> int:
    """Where `data` ends in an unfinished `secret`; its length if it does not."""
    start = max(len(data) - len(secret), -1)
    while (start := data.find(secret[:1], start + 1)) >= 0:
        if secret.startswith(data[start:]):
            return start
    return len(data)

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
        self._overlap = len(longest_first[0]) - 1 if secrets else 0
        self._held = b""
        self._head = bytearray()
        self.dropped = 0

    def write(self, chunk: bytes) -> None:
        # The end of a chunk is held back, since it may be the start of a secret.
        self._emit(self._masked(chunk, self._overlap) if self._secret else chunk)

    def close(self) -> None:
        if self._secret:
            self._emit(self._masked(b"", 0))

    @property
    def text(self) -> str:
        return self._head.decode(errors="replace")

    @property
    def digest(self) -> str:
        return self._digests.label(self._state.hexdigest())

    def _masked(self, chunk: bytes, hold: int) -> bytes:
        assert self._secret
        data = self._held + chunk
        safe, position, pieces = max(len(data) - hold, 0), 0, []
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

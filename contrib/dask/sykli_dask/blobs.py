"""Files named after their digests. Nothing gets a name before its bytes have been checked."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from sykli_core import Digests, SykliError

from .messages import Piece

_CHUNK_BYTES = 1 << 20


class Blobs:
    def __init__(self, folder: Path, digests: Digests):
        self._folder, self._digests = folder, digests
        folder.mkdir(parents=True, exist_ok=True)

    def missing(self, digests: Iterable[str]) -> list[str]:
        return [digest for digest in digests if not (self._folder / digest).exists()]

    def receive(self, pieces: Iterable[Piece], sender: str) -> list[str]:
        """Store what arrives, and return the digests that their bytes do not match."""
        wrong = []
        for digest, offset, data, is_last in pieces:
            partial = self._folder / f"{digest}.{sender}"
            with open(partial, "ab" if offset else "wb") as file:
                file.write(data)
            if is_last and self._digests.of_file(str(partial)) == digest:
                partial.replace(self._folder / digest)
            elif is_last:
                partial.unlink()
                wrong.append(digest)
        return wrong

    def read(self, digest: str, offset: int, size: int) -> bytes:
        with open(self._folder / digest, "rb") as file:
            file.seek(offset)
            return file.read(size)

    def add(self, source: Path) -> str:
        """Take a copy of a file, and return its digest."""
        partial = self._folder / f"output.{os.urandom(8).hex()}"
        digest = self._copy(source, partial, 0o600)
        partial.replace(self._folder / digest)
        return digest

    def copy_out(self, digest: str, target: Path, mode: int) -> None:
        """Write a new file. It is a copy, since a task may write to what it is given."""
        if self._copy(self._folder / digest, target, mode) != digest:
            (self._folder / digest).unlink(missing_ok=True)
            raise SykliError(
                "damaged-copy", f"the worker's copy of {target.name} was damaged", "run again"
            )
        os.utime(self._folder / digest)

    def prune(self, budget: int) -> None:
        """Remove the longest unused files until the rest fit."""
        files = [(path.stat(), path) for path in self._folder.iterdir()]
        for status, path in sorted(files, key=lambda each: -each[0].st_mtime):
            if (budget := budget - status.st_size) < 0:
                path.unlink()

    def _copy(self, source: Path, target: Path, mode: int) -> str:
        state = self._digests.new(b"")
        with (
            open(source, "rb", buffering=0) as reader,
            open(target, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as writer,
        ):
            while chunk := reader.read(_CHUNK_BYTES):
                state.update(chunk)
                writer.write(chunk)
        return state.hexdigest()


def executable_mark(status: os.stat_result) -> str:
    return "x" if status.st_mode & stat.S_IXUSR else ""

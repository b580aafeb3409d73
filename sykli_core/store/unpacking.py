"""Finds the outputs in a stored entry, and refuses one that reaches outside them."""

import os
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import BinaryIO

from ..files.contents import FOLDER, LINK, SPECIAL, is_file
from ..files.paths import split
from ..hashing import Digests
from .entries import Damage, Result, copy_checked, unpack_listing


class StoredOutputs:
    """Raises `Damage` unless the entry stays within `outputs`. `stream` must be at its log."""

    def __init__(self, result: Result, outputs: list[str], stream: BinaryIO, digests: Digests):
        self._stream, self._digests = stream, digests
        self.listing = unpack_listing(result.outputs)
        files = [path for path, content in self.listing.items() if is_file(content)]
        sizes = [result.log_size, *(size for size, _ in result.files)]
        if len(files) != len(result.files) or min(sizes) < 0 or not self._stays_within(outputs):
            raise Damage("entry_invalid")
        _, *positions, end = accumulate(sizes, initial=stream.tell())
        if end > stream.seek(0, os.SEEK_END):
            raise Damage("artifact_missing")
        self._positions = dict(zip(files, positions, strict=True))
        self._files = dict(zip(files, result.files, strict=True))

    def mode(self, path: str) -> int:
        """The permissions to restore a file with. Its content says whether it executes."""
        return self._files[path][1] & 0o677 | (0o100 if self.listing[path].endswith("x") else 0)

    def copy(self, path: str, write: Callable[[bytes], object]) -> None:
        self._stream.seek(self._positions[path])
        digest = self.listing[path].removesuffix("x")
        copy_checked(self._stream, self._files[path][0], digest, self._digests, write)

    def check(self, present: Mapping[str, str]) -> None:
        """Raise `Damage` if restoring over `present` would fail for the entry's own fault."""
        for path in self._files:
            if present.get(path) != self.listing[path]:
                self.copy(path, len)

    def _stays_within(self, outputs: list[str]) -> bool:
        """Whether each path is an output, or a plain name in one of the entry's own folders."""
        folders = set()
        for path, content in self.listing.items():
            folder, name = split(path)
            is_plain = name not in ("", ".", "..") and (
                os.sep == "/" or not {"\\", ":"} & set(name)
            )
            if not ((folder in folders and is_plain) or path in outputs) or content in (
                SPECIAL,
                LINK,
            ):
                return False
            if content == FOLDER:
                folders.add(path)
        return self.listing.keys() >= set(outputs)

"""Digests of bytes and files, by whichever hash function the settings choose."""

import os
from collections.abc import Callable
from typing import Protocol

from .documents import MEBIBYTE

# Non-blocking, so that a file which has just become a pipe cannot hang the run.
READ_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


class Hash(Protocol):
    def update(self, data: bytes, /) -> object: ...
    def hexdigest(self) -> str: ...


class Digests:
    def __init__(self, name: str, new: Callable[[bytes], Hash]):
        self.name = name
        self.new = new

    def of(self, data: bytes) -> str:
        return self.new(data).hexdigest()

    def of_text(self, text: str) -> str:
        return self.of(text.encode(errors="surrogatepass"))

    def of_file(self, path: str, size: int = MEBIBYTE) -> str:
        """Knowing the file's `size` saves a small file its second read."""
        descriptor = os.open(path, READ_FLAGS)
        try:
            chunk = os.read(descriptor, min(size + 1, MEBIBYTE))
            state = self.new(chunk)
            if len(chunk) != size or size >= MEBIBYTE:
                while chunk := os.read(descriptor, MEBIBYTE):
                    state.update(chunk)
        finally:
            os.close(descriptor)
        return state.hexdigest()

    def label(self, digest: str) -> str:
        """A digest as documents carry it, with the name of its algorithm."""
        return f"{self.name}:{digest}"

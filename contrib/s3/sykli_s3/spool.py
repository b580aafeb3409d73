"""Holds entries on their way in or out: small ones in memory, others outside the repository."""

import io
import os
import shutil
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import BinaryIO

#: The bytes themselves, or the path of a file that has them.
Held = bytes | str
_SMALL_BYTES = 1 << 17


class Spool:
    def __init__(self) -> None:
        self._folder: str | None = None
        self._closed = False
        self._lock = threading.Lock()

    def hold(self, content: Iterable[bytes]) -> Held:
        start, chunks = bytearray(), iter(content)
        for chunk in chunks:
            start += chunk
            if len(start) > _SMALL_BYTES:
                break
        else:
            return bytes(start)
        descriptor, path = self._new_file()
        try:
            with open(descriptor, "wb") as file:
                for chunk in chain([bytes(start)], chunks):
                    self._require_open()
                    file.write(chunk)
        except BaseException:
            release(path)
            raise
        return path

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._folder:
                shutil.rmtree(self._folder, ignore_errors=True)

    def _new_file(self) -> tuple[int, str]:
        with self._lock:
            self._require_open()
            self._folder = self._folder or tempfile.mkdtemp(prefix="sykli-s3-")
            return tempfile.mkstemp(dir=self._folder)

    def _require_open(self) -> None:
        if self._closed:
            raise OSError("the run has ended")


def open_held(held: Held) -> BinaryIO:
    return io.BytesIO(held) if isinstance(held, bytes) else open(held, "rb")


def release(held: Held | None) -> None:
    if isinstance(held, str):
        with suppress(OSError):
            os.unlink(held)

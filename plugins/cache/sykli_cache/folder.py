"""One file for each result, named after its key. Its mtime is when it was last used."""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, BinaryIO, NamedTuple

from msgspec import Meta

from sykli_core import Cache, Section, Site, write_atomically

SUFFIX = ".entry"
#: The folder may be one that holds other files too.
_OURS = r"[0-9a-f]{16,}\.entry"
_BLOCK_BYTES = 4096
#: A half-written entry this old belongs to a run that died.
_ABANDONED_SECONDS = 3600
#: Evict a little more than needed, so that the next few runs need not list the folder.
_HEADROOM = 0.9


class CacheSettings(Section, frozen=True):
    dir: str = ""
    budget_bytes: Annotated[int, Meta(ge=0)] = 10 << 30


class Entry(NamedTuple):
    used_ns: int
    size: int
    key: str


class FolderCache(Cache):
    def __init__(self, site: Site):
        settings = site.settings.section("cache", CacheSettings)
        self.folder = os.path.join(site.root, os.path.expanduser(settings.dir or ".sykli/cache"))
        self.budget = settings.budget_bytes
        # Each run appends how much it added, so that the total is known without listing everything.
        self._ledger = os.path.join(self.folder, "sykli-sizes")
        self._added = 0

    def get(self, key: str) -> BinaryIO | None:
        try:
            return open(f"{self.folder}/{key}{SUFFIX}", "rb", buffering=8192)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def put(self, key: str, content: Iterable[bytes]) -> None:
        if not os.path.isdir(self.folder):
            os.makedirs(self.folder, exist_ok=True)
            write_atomically(os.path.join(self.folder, ".gitignore"), b"*\n")
        path = f"{self.folder}/{key}{SUFFIX}"
        write_atomically(path, content)
        self._added += _on_disk(os.path.getsize(path))

    def used(self, key: str, seconds: float) -> None:
        with suppress(OSError):  # A read-only store still serves hits.
            os.utime(f"{self.folder}/{key}{SUFFIX}")

    def discard(self, key: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(f"{self.folder}/{key}{SUFFIX}")

    def close(self) -> None:
        if not self._added:
            return
        with open(self._ledger, "a+b") as ledger:
            ledger.write(b"%d\n" % self._added)
            ledger.seek(0)
            sizes = ledger.read().split()
        self._added = 0
        # Count afresh now and then: killed runs add entries without saying so.
        is_due = not 1 < len(sizes) < 100 or not all(map(bytes.isdigit, sizes))
        if is_due or 0 < self.budget < sum(map(int, sizes)):
            self.prune(self.budget)

    def entries(self) -> list[Entry]:
        """The longest unused first."""
        found = []
        for file in self._files(SUFFIX):
            with suppress(OSError):
                status = file.stat()
                found.append(
                    Entry(
                        status.st_mtime_ns, _on_disk(status.st_size), file.name.removesuffix(SUFFIX)
                    )
                )
        return sorted(found)

    def prune(self, budget: int) -> list[Entry]:
        """Remove the longest unused entries until the rest fit; 0 is no limit. The newest stays."""
        entries, removed = self.entries(), []
        total = sum(entry.size for entry in entries)
        for entry in entries[:-1] if 0 < budget < total else ():
            if total > budget * _HEADROOM:
                self.discard(entry.key)
                removed.append(entry)
                total -= entry.size
        for file in self._files(".tmp"):
            with suppress(OSError):
                if file.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    os.unlink(file)
        if entries:
            write_atomically(self._ledger, b"%d\n" % total)
        return removed

    def _files(self, suffix: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self.folder) as files:
                return [f for f in files if f.name.endswith(suffix) and re.match(_OURS, f.name)]
        except FileNotFoundError:
            return []


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK_BYTES) * _BLOCK_BYTES

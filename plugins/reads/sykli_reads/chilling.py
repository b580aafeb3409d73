"""Makes the tools' caches cold for some files, without knowing any tool."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

_SECOND_NS = 1_000_000_000


class Chill:
    """A tool that remembers a file by its mtime has to open it again while that is moved."""

    def __init__(self, root: str):
        self._root = root
        #: Each moved file's status before, and its mtime since.
        self._moved: dict[str, tuple[os.stat_result, int]] = {}

    def __contains__(self, path: str) -> bool:
        return path in self._moved

    def add(self, paths: Iterable[str]) -> None:
        for path in set(paths).difference(self._moved):
            file = os.path.join(self._root, path)
            with suppress(OSError):
                before = os.lstat(file)
                # Python and mypy compare whole seconds.
                later = max(time.time_ns(), before.st_mtime_ns + _SECOND_NS)
                os.utime(file, ns=(before.st_atime_ns, later), follow_symlinks=False)
                self._moved[path] = before, os.lstat(file).st_mtime_ns

    def undo(self) -> None:
        """Put the times back, except on files that have been written since."""
        while self._moved:
            path, (before, since) = self._moved.popitem()
            file, times = os.path.join(self._root, path), (before.st_atime_ns, before.st_mtime_ns)
            with suppress(OSError):
                if os.lstat(file).st_mtime_ns == since:
                    os.utime(file, ns=times, follow_symlinks=False)

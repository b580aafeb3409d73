"""The paths that are touched in a work tree."""

import os
import time
from collections.abc import Generator

import watchfiles

from sykli_core import SykliError

#: A batch ends after this much quiet, or at the latest after the second time.
_QUIET_MS, _BATCH_MS = 4, 300
_IDLE_MS = 50
#: Some writes raise no event, and watchfiles can drop one as it ends a batch.
_DOUBT_SECONDS = 10
_NEVER_INPUTS = frozenset((".git", ".sykli"))


class Events:
    """Collects events from the moment that it is made, also while nobody asks for them."""

    def __init__(self, root: str):
        self._root = root
        self._batches = self._start()
        self._doubted_at = time.monotonic()

    def take(self) -> set[str] | None:
        """Paths from the root, after a short wait for some. None if any may be missing."""
        if time.monotonic() > self._doubted_at + _DOUBT_SECONDS:
            self._doubted_at = time.monotonic()
            return None
        try:
            changes = next(self._batches)
        except (OSError, RuntimeError):  # Such as for a name that is not UTF-8.
            self._batches = self._start()
            return None
        paths = {path[len(self._root) + 1 :].replace(os.sep, "/") for _, path in changes}
        return {path for path in paths if _NEVER_INPUTS.isdisjoint(path.split("/"))}

    def close(self) -> None:
        self._batches.close()

    def _start(self) -> Generator[set[tuple[watchfiles.Change, str]], None, None]:
        batches = watchfiles.watch(
            self._root,
            watch_filter=None,
            step=_QUIET_MS,
            debounce=_BATCH_MS,
            rust_timeout=_IDLE_MS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        try:
            next(batches)  # Nothing is watched until the generator has begun.
        except (OSError, RuntimeError) as error:
            hint = "raise fs.inotify.max_user_watches, or set WATCHFILES_FORCE_POLLING=1"
            raise SykliError("cannot-watch", f"cannot watch {self._root}: {error}", hint) from None
        return batches

"""Its shell, its variables and its tools."""

import os
import stat
import time
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path

from sykli_core import Digests, Executor, Hasher, Plugins, Site, Task, base_environment

from ..blobs import executable_mark
from ..messages import WORKTREE_CACHE, Identity, Variables

#: A file this young can change again without its times showing it.
_FRESH_SECONDS = 2


class Programs:
    """The worker's files, for `Executor.identify`. Each question looks at them anew."""

    def __init__(self, digests: Digests):
        self.epoch = 0
        self._digests = digests
        self._digest_at = lru_cache(4096)(lambda path, _identity: digests.of_file(path))

    def content(self, path: str) -> str | None:
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                return None
            if time.time() - status.st_ctime < _FRESH_SECONDS:
                return self._digests.of_file(path) + executable_mark(status)
            identity = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            return self._digest_at(path, identity) + executable_mark(status)
        except (OSError, ValueError):
            return None

    def program(self, path: str) -> str | None:
        return self.content(path) if os.access(path, os.X_OK) else None

    def stamp(self, path: str) -> int | None:
        return None


class Machine:
    def __init__(self, folder: Path, hasher: str):
        self._plugins = Plugins()
        self.digests = Digests(hasher, self._plugins.get(Hasher, hasher).load())
        self._programs, self._epochs = Programs(self.digests), count(1)
        # A folder that never exists, so that no program in the repository is found. Those are
        # inputs, and in the key as such.
        self._nowhere = folder / "nowhere"

    def open_shell(self, base: Path) -> Executor:
        """A shell executor that asks a task's `tools` in `base`."""
        site = Site(base, self._plugins)
        site.digests = self.digests
        return site.open_executor("shell")

    def identify(
        self, shell: Executor, tasks: Sequence[Task], variables: Variables
    ) -> list[Identity]:
        self._programs.epoch = next(self._epochs)
        env, workdir = environment(variables, self._nowhere), str(self._nowhere)
        return [dict(shell.identify(task, workdir, env, self._programs)) for task in tasks]


def environment(variables: Variables, root: Path) -> dict[str, str]:
    env = {
        name: value for name, value in base_environment().items() if name in variables.from_worker
    }
    for name, value in variables.values.items():
        env[name] = value.replace(variables.worktree_cache, str(root / WORKTREE_CACHE))
    return env

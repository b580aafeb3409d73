"""Fresh checkouts of a project's commits, which leave its own work tree and `.git` alone."""

import os
import shutil
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from sykli_core import Job, Project, RunResult, SykliError, load, plain_text, run
from sykli_core.cli import say

from .failures import Failures

_LOG_TAIL_BYTES = 2000
# Inside a git hook these would lead the set-up command back to the user's repository.
_HOOK_VARIABLES = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}


class Scratch:
    """`timeout` limits each run, and each execution of the `setup` command."""

    def __init__(
        self,
        project: Project,
        folder: str,
        setup: str | None,
        timeout: float,
        interrupted: Callable[[], bool],
    ):
        self._project, self._folder, self._setup = project, folder, setup
        self._timeout, self._interrupted = timeout, interrupted

    @contextmanager
    def checkout(self, commit: str, *, cache: str) -> Iterator[Project]:
        """The project at `commit`, with no results but those in the scratch cache of that name."""
        # Always at one path, as on a runner: tools write that path into what they install.
        root = os.path.join(self._folder, "checkout")
        os.environ["SYKLI_CACHES"] = "local"
        os.environ["SYKLI_CACHE_DIR"] = os.path.join(self._folder, f"{cache}-results")
        self._populate(root, commit)
        base = os.path.join(root, self._project.prefix)
        contract = os.path.join(root, self._project.metadata_paths[0])
        if not os.path.isfile(contract):
            message = f"commit {commit} has no {self._project.metadata_paths[0]}"
            raise SykliError("no-contract", message, "both commits need the contract")
        if self._setup:
            self._set_up(self._setup, base)
        yield load(contract, folder=base, plugins=self._project.plugins)
        # A temporary folder knows how to remove read-only files.
        with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as waste:
            os.rename(root, os.path.join(waste, "checkout"))

    def run(self, project: Project, tasks: Sequence[str]) -> RunResult:
        must_stop, failures = self._deadline(), Failures()
        result = run(project, tasks, reporters=[failures], should_stop=must_stop)
        if must_stop():
            raise self._stopped("a run")
        # Their logs go with the checkout, so this is the one chance to see them.
        for failure in failures.first:
            say(f"--- {failure.title}", err=True, fg="red")
            for line in failure.excerpt.expandtabs().splitlines():
                say(f"  | {line}", err=True)
        return result

    def _populate(self, root: str, commit: str) -> None:
        # Borrowing the objects works where `git clone` does not: a shallow clone's commit that
        # no ref names. `git worktree` would write to the user's repository.
        git = self._project.git
        git.output("init", "--quiet", "--template=", f"--object-format={git.object_format}", root)
        os.makedirs(os.path.join(root, ".git/objects/info"), exist_ok=True)
        with open(os.path.join(root, ".git/objects/info/alternates"), "wb") as file:
            file.write(os.fsencode(os.path.join(git.common_dir, "objects")) + b"\n")
        if os.path.exists(shallow := os.path.join(git.common_dir, "shallow")):
            shutil.copyfile(shallow, os.path.join(root, ".git/shallow"))
        no_hooks = "-c", f"core.hooksPath={os.devnull}"
        git.output("-C", root, *no_hooks, "checkout", "--quiet", "--detach", commit)

    def _set_up(self, command: str, folder: str) -> None:
        tail: deque[int] = deque(maxlen=_LOG_TAIL_BYTES)
        env = {name: os.environ[name] for name in os.environ.keys() - _HOOK_VARIABLES}
        must_stop = self._deadline()
        with closing(self._project.open_executor("shell")) as shell:
            job = Job([command], folder, env, tail.extend, tail.extend)
            ending = shell.execute_until(job, must_stop)
        if must_stop():
            raise self._stopped("the --setup command")
        if ending.code != 0:
            output = plain_text(bytes(tail)).splitlines()
            hint = "it must work in a fresh clone of both commits"
            raise SykliError("setup-failed", "the --setup command failed", hint, output)

    def _deadline(self) -> Callable[[], bool]:
        end = time.monotonic() + self._timeout
        return lambda: self._interrupted() or time.monotonic() > end

    def _stopped(self, what: str) -> SykliError:
        if self._interrupted():
            return SykliError("interrupted", f"{what} was interrupted")
        return SykliError("timeout", f"{what} took over {self._timeout:g} s", "raise --timeout")

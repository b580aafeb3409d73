"""Takes part in a run of one task at a time, and learns what each task really depends on.

A tool with a warm cache only stats the files that it depends on, and so does one that walks a
folder and skips them. To tell the two apart, such files get a new mtime and the task runs again:
now the first opens them. Without strace, every file that the task does not declare gets one.
"""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from sykli_core import Auditor, Checkout, Job, Patterns, Project, Task

from .chilling import Chill
from .strace import Accesses, read_traces, traced

#: How many times its `timeout` a traced task may take.
_SLOWDOWN = 10
_GIT_RULES = (".gitignore", ".gitattributes")
_PRIVATE = frozenset((".git", ".sykli"))


class Evidence(Struct):
    """What strace showed of files that a task does not declare, as paths from the Git root."""

    opened: set[str] = set()
    #: Files that are there and that it only looked at.
    checked: set[str] = set()
    missing: set[str] = set()
    #: Folders that it opened, as a program does to list them.
    listed: set[str] = set()


class ReadAuditor(Auditor):
    def __init__(self, project: Project, names: Collection[str], strace: str | None):
        self._project, self._names, self._strace = project, names, strace
        self._chill = Chill(project.root)
        self._traces = tempfile.mkdtemp(prefix="sykli-audit-")
        self._accesses = Accesses()
        self._repeated: set[str] = set()
        #: The files that may get a new mtime: those that git does not ignore, less its own rules.
        self._files: set[str] = set()
        self._known: set[str] = set()
        self.evidence: dict[str, Evidence] = {}

    def audits(self, task: Task) -> bool:
        return task.name in self._names

    def traces(self, task: Task) -> bool:
        executor = task.executor or self._project.settings.core.executor
        return bool(self._strace) and executor == "shell"

    def before_task(self, checkout: Checkout, task: Task, changed: Sequence[str] | None) -> None:
        if task.name in self._repeated:
            self._chill.add(self.evidence[task.name].checked & self._files)
            return
        self._chill.undo()
        if self.audits(task):
            self._forget_traces()
            self._accesses = Accesses()
            # sykli would have git read a touched rule file again, which would look like the task.
            self._files = {p for p in checkout.files() if os.path.basename(p) not in _GIT_RULES}
            self._known = set(checkout.reads_of(task))
            # A daemon may have made the earlier reads, out of strace's sight.
            suspects = self._known if self.traces(task) else self._files
            self._chill.add((suspects & self._files).difference(checkout.inputs_of(task)))

    def adapt(self, job: Job) -> Job:
        if not (self._strace and job.task and self.traces(job.task)):
            return job
        commands = [traced(command, self._strace, self._traces) for command in job.commands]
        return replace(job, commands=commands, timeout=job.timeout and job.timeout * _SLOWDOWN)

    def wants_again(self, checkout: Checkout, task: Task) -> bool:
        if not self.traces(task):
            return False
        folder = os.path.join(self._project.root, self._project.folder_of(task))
        read_traces(self._traces, folder, self._accesses)
        self._forget_traces()
        evidence = self.evidence[task.name] = self._sift(checkout, task)
        is_in_doubt = any(path not in self._chill for path in evidence.checked & self._files)
        if task.name in self._repeated or not is_in_doubt:
            return False
        self._repeated.add(task.name)
        return True

    def after_task(self, checkout: Checkout, task: Task) -> Iterable[str]:
        self._chill.undo()
        if not (evidence := self.evidence.get(task.name)):
            return ()
        return evidence.opened | evidence.missing | self._telling(checkout, task, evidence.checked)

    def _telling(self, checkout: Checkout, task: Task, checked: set[str]) -> set[str]:
        """Those of the files that it only looked at which are to count.

        That a file is there can decide a result, as in `test -f`. But counting prose or another
        task's input for a mere look would rerun whatever walks the tree on any edit.
        """
        if not checked:
            return checked
        project = self._project
        ignored = Patterns(project.contract.ignore, project.prefix)
        excluded = Patterns((e[1:] for e in task.inputs if e[0] == "!"), project.folder_of(task))
        unclaimed = checked.intersection(checkout.undeclared_files()) - {*project.metadata_paths}
        # What git ignores got no new mtime, so an earlier read of it has not been disproved.
        unproved = (checked - self._files) & self._known
        return unproved | {p for p in unclaimed if not (ignored.matches(p) or excluded.matches(p))}

    def close(self) -> None:
        self._chill.undo()
        shutil.rmtree(self._traces, ignore_errors=True)

    def _forget_traces(self) -> None:
        for name in os.listdir(self._traces):
            os.unlink(os.path.join(self._traces, name))

    def _sift(self, checkout: Checkout, task: Task) -> Evidence:
        root, accesses, real_folder = self._project.root, self._accesses, cache(os.path.realpath)

        def inside(paths: set[str]) -> set[str]:
            real = (os.path.join(real_folder(f), name) for f, name in map(os.path.split, paths))
            found = (path[len(root) + 1 :] for path in real if path.startswith(f"{root}/"))
            return {path for path in found if _PRIVATE.isdisjoint(path.split("/"))}

        own = inside(accesses.written).union(checkout.inputs_of(task))
        opened, checked, missing = (
            self._in_reach(task, inside(paths) - own)
            for paths in (accesses.opened, accesses.checked, accesses.missing)
        )
        return Evidence(
            {path for path in opened if os.path.isfile(f"{root}/{path}")},
            {path for path in checked - opened if os.path.isfile(f"{root}/{path}")},
            {
                path
                for path in missing - opened - checked
                if not os.path.lexists(f"{root}/{path}")
                and (not checkout.declares(task, path) or self._project.git.ignored([path]))
            },
            {path for path in opened if os.path.isdir(f"{root}/{path}")},
        )

    def _in_reach(self, task: Task, paths: set[str]) -> set[str]:
        """Leave out what is in git-ignored folders, unless it is another task's output."""
        project, graph = self._project, self._project.graph
        folders = {os.path.dirname(path) for path in paths}
        folders -= {"", *map(os.path.dirname, self._files)}
        probes = project.git.ignored([f"{folder}/any name at all" for folder in folders])
        hidden = set(map(os.path.dirname, probes))
        unrelated = graph.tasks.keys() - graph.upstream([task.name])
        outputs = Patterns(
            (path for name in unrelated for path in project.outputs_of(graph.tasks[name])),
            exists=lambda _: True,
        )
        return {p for p in paths if os.path.dirname(p) not in hidden or outputs.matches(p)}

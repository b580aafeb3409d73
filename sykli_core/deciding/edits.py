"""Tells a program that follows file events which tasks have had their files edited."""

from collections.abc import Collection, Iterable
from contextlib import ExitStack
from typing import NamedTuple

from ..checkout.checkout import Checkout
from ..contract.model import Task
from ..files.filesets import Manifest, differences, holds_file
from ..files.paths import quote_path, unquote_path
from ..project import Project
from ..receipt import Receipt, TaskRecord
from .decisions import ABSENT, changed_searches

#: More changes than this may have come faster than their events could be delivered.
_FLOOD = 100


class View(NamedTuple):
    """The files that count for a task: its sets by their digests, and its undeclared reads."""

    digests: tuple[str, ...]
    manifests: list[Manifest]
    reads: dict[str, str]


class Edits:
    """Compares each task's files with those that it last ran on. It writes nothing.

    It goes by content, and by the rules of keys, so outputs, by-products, git-ignored files and
    files that come and go are no edits. Give it the receipt of each run, the first included.
    """

    def __init__(self, project: Project, tasks: Iterable[str]):
        self._project = project
        self._tasks = [project.graph.tasks[name] for name in tasks]
        self._seen: dict[str, View] = {}
        self._resources = ExitStack()

    def after(self, receipt: Receipt) -> dict[str, set[str]]:
        """Take note of a run. Returns the tasks that were edited meanwhile, with the files."""
        self._reopen()
        records = {record.name: record for record in receipt.tasks}
        moved = [unquote_path(path) for path in receipt.subject.changed_during_run]
        unsettled = {}
        for task in self._tasks:
            if record := records.get(task.name):
                view = self._seen[task.name] = self._view_in(task, record)
                # It may have seen a version that has been undone since, or not have seen a file.
                if record.outcome in ("failed", "errored") or record.not_stored:
                    unsettled[task.name] = {path for path in moved if _holds(view, path)}
        edited = self._edited()
        return edited | {n: edited.get(n, set()) | paths for n, paths in unsettled.items() if paths}

    def since(self, touched: Collection[str] | None) -> dict[str, set[str]]:
        """The edited tasks, given the paths from the Git root touched since the last call.

        With None, any may have been.
        """
        checkout = self._checkout
        by_products = checkout.by_products.marks.keys() - checkout.by_products.transcripts
        # A by-product that something else changes counts again, which only opening finds out.
        if touched is None or not by_products.isdisjoint(touched):
            self._reopen()
        else:
            checkout.snapshot.notice(touched)
        return self._edited()

    @property
    def touched(self) -> list[str] | None:
        """What has changed since the last run, for `run`. None if events may have been lost."""
        snapshot = self._checkout.snapshot
        paths = [*(path for path, _, _ in snapshot.changes), *snapshot.new_folders]
        return paths if len(paths) <= _FLOOD else None

    def close(self) -> None:
        self._resources.close()

    def _reopen(self) -> None:
        self.close()
        self._checkout = self._resources.enter_context(Checkout(self._project))

    def _edited(self) -> dict[str, set[str]]:
        found = ((task.name, self._differences(task)) for task in self._tasks)
        return {name: paths for name, paths in found if paths}

    def _differences(self, task: Task) -> set[str]:
        old, new = self._seen[task.name], self._view(task)
        paths = {
            path for path in old.reads | new.reads if old.reads.get(path) != self._content(path)
        }
        paths.update(changed_searches(self._checkout, self._checkout.history(task).searches))
        if old.digests != new.digests:
            for before, after in zip(old.manifests, new.manifests, strict=False):
                paths.update(path for path, _, _ in differences(before, after))
        return {path for path in paths if not self._checkout.inputs.outputs.selects(path)}

    def _view(self, task: Task) -> View:
        checkout = self._checkout
        digests = tuple(checkout.survey(task).digests.values())
        reads = (path for path in checkout.reads_of(task) if path not in checkout.by_products.marks)
        manifests = [checkout.manifests[digest] for digest in digests]
        return View(digests, manifests, {path: self._content(path) for path in reads})

    def _view_in(self, task: Task, record: TaskRecord) -> View:
        """What the task saw in the run; for one that never started, what is there now."""
        checkout, now = self._checkout, self._view(task)
        digests = checkout.history(task).filesets[: len(now.digests)]
        manifests = checkout.manifests
        if record.key is None:
            return now
        relied_on = record.undeclared_reads or {}
        reads = {
            p: relied_on[q] for p in checkout.reads_of(task) if (q := quote_path(p)) in relied_on
        }
        return View(digests, [manifests.get(each, {}) for each in digests], now.reads | reads)

    def _content(self, path: str) -> str:
        return self._checkout.snapshot.contents.content(path) or ABSENT


def _holds(view: View, path: str) -> bool:
    return path in view.reads or any(holds_file(manifest, path) for manifest in view.manifests)

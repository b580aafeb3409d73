"""Follows the files while tasks run: keeps the snapshot current, and charges reads to tasks."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property

from msgspec import Struct

from ..checkout.checkout import Checkout
from ..checkout.surroundings import Survey
from ..contract.model import Task
from ..files.filesets import holds_file
from ..files.folders import EMPTY
from ..files.kinds import is_configuration, is_source, kind_of
from ..files.links import Links
from ..files.paths import child, enclosing, split
from ..interfaces import Activity, Observer


class Trace(Struct):
    """What happened to files, by anyone's hand, while one task ran."""

    task: Task
    survey: Survey
    outputs: list[str]
    #: Whether an observer saw all of it.
    observed: bool
    #: Files opened, and opened for reading only, that no running task declares.
    opened: set[str] = set()
    read: set[str] = set()
    #: Folders whose names were listed.
    listed: set[str] = set()
    #: Files written to, and those of them that were seen to hold other bytes.
    written: set[str] = set()
    altered: set[str] = set()
    #: Files that were there before the run, and went.
    removed: set[str] = set()
    #: Whether another task was running when files were opened.
    had_company: bool = False


class Watch:
    def __init__(self, checkout: Checkout, notice: Callable[[str], None]):
        self._checkout, self._snapshot, self._notice = checkout, checkout.snapshot, notice
        self._traces: dict[str, Trace] = {}
        self._judged = len(self._snapshot.changes)
        self._observer: Observer | None = None
        self._followers: dict[str, set[str]] = {}
        self._holds_source: dict[tuple[str, str], bool] = {}
        #: Files that git does not ignore and that changed during the run, with their first content.
        self.originals: dict[str, str | None] = {}
        if checkout.observer:
            self._links = Links(self._snapshot)
            # Git reads the top ignore file now, and not later under a task's name.
            self._snapshot.repositories.ignores_all_in("")
            try:
                self._observer = checkout.project.plugins.call(
                    checkout.observer, checkout.observer.open, checkout.project.root
                )
                self._snapshot.new_folders.clear()
                self._observer.watch(self._snapshot.folders)
            except OSError as error:
                self._give_up(str(error))
        self._snapshot.contents.own_reads.clear()
        # The files were last looked at before the watch began.
        self._snapshot.doubt()

    def start(self, task: Task, survey: Survey) -> Trace:
        """Call `sync` first."""
        observed = bool(self._observer) and self._checkout.executor(task).observable
        trace = Trace(task, survey, self._checkout.project.outputs_of(task), observed)
        self._traces[task.name] = trace
        return trace

    def stop(self, trace: Trace) -> None:
        del self._traces[trace.task.name]

    def sync(self, *, only_if_changed: bool = False) -> None:
        """Catch up with everything that has happened so far."""
        snapshot = self._snapshot
        if self._observer is None:
            snapshot.doubt()
            return
        activity = self._observer.drain()
        self._charge(activity)
        is_still = not (activity.changed or activity.incomplete)
        if not (is_still and only_if_changed):
            snapshot.contents.advance()
        if is_still and not snapshot.new_folders:
            self.judge()
            return
        # A folder that was itself replaced, and all below it, must be watched afresh.
        replaced = [each for path in activity.changed for each in snapshot.below(path)]
        if activity.incomplete:
            self._give_up("it lost events")
            snapshot.doubt()
        ignored_before = self._ignored_files(activity.changed)
        snapshot.check({split(path)[0] for path in activity.changed}.union(replaced))
        # The snapshot reports only the files that git does not ignore.
        for path in self._ignored_files(activity.changed):
            self._note_written(path, existed=path in ignored_before)
        while new := [
            path for path in (*replaced, *snapshot.new_folders) if path in snapshot.folders
        ]:
            replaced, snapshot.new_folders = [], []
            try:
                if self._observer:
                    self._observer.watch(new)
            except OSError as error:
                self._give_up(str(error))
            snapshot.check(new)
        self.judge()

    def judge(self) -> None:
        """Sort the changes that the snapshot has found into by-products and others."""
        changes = self._snapshot.changes[self._judged :]
        self._judged += len(changes)
        for path, was, _ in changes:
            self.originals.setdefault(path, was)
        for path, _, now in changes:
            existed = self.originals[path] is not None
            for trace in self._traces.values():
                trace.written.add(path)
                trace.altered.add(path)
                if existed and now is None:
                    trace.removed.add(path)
            if now is not None and not self._may_be_handwritten(path, existed=existed):
                self._note_written(path, existed=existed)

    def finish(self) -> set[str]:
        """Stop, and return the files that changed unobserved.

        A write through a hard link, or from outside a container, raises no event.
        """
        snapshot, was_observing = self._snapshot, self._observer is not None
        self.sync()
        if self._observer:
            self._observer.rest()
        known = len(snapshot.changes)
        is_partial = was_observing and snapshot.checked is not None
        snapshot.check(list(snapshot.checked or () if is_partial else snapshot.folders))
        self.judge()
        return {path for path, _, _ in snapshot.changes[known:]} if was_observing else set()

    def close(self) -> None:
        if self._observer:
            self._observer.close()
            self._observer = None

    def _charge(self, activity: Activity) -> None:
        contents, traces = self._snapshot.contents, list(self._traces.values())
        own_reads, contents.own_reads = contents.own_reads, []
        if not traces or not (
            activity.opened or activity.read or activity.changed or activity.listed
        ):
            return
        own = Counter(own_reads)
        opened, read = Counter(activity.opened) - own, Counter(activity.read) - own
        for path in opened:
            # An observer cannot tell processes apart, so a file is put down to whoever declares it.
            owners = [trace for trace in traces if self._declares(trace, path)]
            for trace in () if owners else self._after_maker(path, traces) or traces:
                trace.opened.add(path)
            # Nor can it tell whether the way to the file led through a link.
            for link, _ in self._links.leading_to(path):
                if not self._checkout.inputs.outputs.selects(link):
                    for trace in owners or traces:
                        trace.opened.add(link)
        for trace in traces:
            trace.read |= trace.opened.intersection(read)
            trace.listed |= activity.listed
            trace.written |= activity.changed
            trace.had_company |= len(traces) > 1

    def _after_maker(self, path: str, traces: list[Trace]) -> list[Trace]:
        """Those that are after the task whose output `path` is, and so have cause to read it."""
        if len(traces) < 2 or (output := enclosing(path, self._makers)) is None:
            return []
        maker = self._makers[output]
        if maker not in self._followers:
            self._followers[maker] = self._checkout.project.graph.downstream([maker])
        return [trace for trace in traces if trace.task.name in self._followers[maker]]

    @cached_property
    def _makers(self) -> dict[str, str]:
        project = self._checkout.project
        tasks = project.contract.tasks
        return {path: task.name for task in tasks for path in project.outputs_of(task)}

    def _ignored_files(self, paths: set[str]) -> set[str]:
        folders = self._snapshot.folders
        return {
            path for path in paths if split(path)[1] in folders.get(split(path)[0], EMPTY).ignored
        }

    def _declares(self, trace: Trace, path: str) -> bool:
        manifest = self._checkout.manifests[trace.survey.declared.digest]
        return holds_file(manifest, path) or enclosing(path, trace.outputs) is not None

    def _may_be_handwritten(self, path: str, *, existed: bool) -> bool:
        """Whether a written file is more likely a person's work than a by-product."""
        (folder, name), marks = split(path), self._checkout.by_products.marks
        if path in marks or not is_source(name):
            return path not in marks and is_configuration(name)
        suffix = kind_of(name)
        if (folder, suffix) not in self._holds_source:
            names = self._snapshot.folders.get(folder, EMPTY).names
            alike = (child(folder, each) for each in names if each.endswith(suffix))
            self._holds_source[folder, suffix] = any(
                self.originals.get(each, "") is not None and each not in marks for each in alike
            )
        return existed or is_configuration(name) or self._holds_source[folder, suffix]

    def _note_written(self, path: str, *, existed: bool) -> None:
        folder, name = split(path)
        if self._checkout.inputs.undeclared(folder, (name,)):
            self._checkout.by_products.note(path, existed=existed)

    def _give_up(self, cause: str) -> None:
        self.close()
        for trace in self._traces.values():
            trace.observed = False
        if not self._checkout.blind:
            self._checkout.blind = self._checkout.modified = True
            self._notice(
                f"cannot watch which files tasks open ({cause}); all unclaimed files count instead"
            )

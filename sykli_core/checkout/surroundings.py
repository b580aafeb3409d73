"""The files that count for a task although it does not declare them."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

from msgspec import Struct

from ..contract.model import Task
from ..files.filesets import PRESENT, Collector, FileSet
from ..files.folders import Folder
from ..files.kinds import is_code, kind_of
from ..files.paths import ancestors, child, is_within, split, with_ancestors
from ..files.patterns import ALL_BELOW, Patterns, Selector
from ..project import Project
from .byproducts import ByProducts
from .inputs import Inputs


class Survey(Struct, frozen=True, gc=False):
    """The files that count for one task at one moment."""

    declared: FileSet
    #: The other files that count, by kind:
    #: `folder`, all of the task's folder, if it declares no inputs;
    #: `unclaimed`, files in reach that no task declares;
    #: `outlines`, unclaimed data, of which only what `stat` shows counts: reads are observed;
    #: `neighbours`, the names of other tasks' inputs near its own.
    around: dict[str, FileSet]

    @property
    def own(self) -> FileSet:
        """Its inputs, declared or by default."""
        return self.around.get("folder", self.declared)

    @property
    def sets(self) -> dict[str, FileSet]:
        return {"declared": self.declared, **self.around}

    @property
    def digests(self) -> dict[str, str]:
        return {kind: files.digest for kind, files in self.sets.items()}


class Search(NamedTuple):
    """A look through a folder for the files of one kind."""

    top: str
    kind: str

    @property
    def text(self) -> str:
        return f"{self.top}/{self.kind}"

    def covers(self, path: str) -> bool:
        return is_within(path, self.top) and kind_of(split(path)[1]) == self.kind


class Surroundings:
    def __init__(self, project: Project, inputs: Inputs, by_products: ByProducts):
        self._project, self._inputs, self._by_products = project, inputs, by_products
        self._sets = inputs.sets
        #: Every package asks about the same few folders above it.
        self._names_above: dict[object, tuple[Sequence[str], Sequence[str]]] = {}

    def survey(self, task: Task, *, guarded: bool) -> Survey:
        """`guarded` means that an observer cannot be relied on to see the task read its data."""
        declared, around = self._inputs.declared(task), {}
        place = self._by_products.version, self._project.folder_of(task)
        if not task.inputs:
            around["folder"] = self._inputs.own(task)
        reach = *place, _exclusions(task)
        if guarded:
            around["unclaimed"] = self._sets.get(("unclaimed", *reach), self._unclaimed, task)
            key = "neighbours", *place, task.inputs
            around["neighbours"] = self._sets.get(key, self._neighbours, task)
        else:
            for kind, code in (("unclaimed", True), ("outlines", False)):
                choose = partial(self._unclaimed, code=code)
                around[kind] = self._sets.get((kind, *reach, code), choose, task)
        return Survey(declared, around)

    def alike(self, top: str, kind: str) -> FileSet:
        """The names of the files of one kind below a folder, less those that runs write."""

        def choose(collector: Collector, _: None) -> FileSet:
            def keep(folder: str, names: Sequence[str]) -> Sequence[str]:
                names = [name for name in names if kind_of(name) == kind]
                for name in self._inputs.without_generated(folder, names):
                    if (path := child(folder, name)) not in self._by_products.marks:
                        collector.put(path, PRESENT)
                return ()

            collector.search(top, ALL_BELOW, keep, self._inputs.outputs.covers)
            return self._sets.finish(collector)

        return self._sets.get(("alike", self._by_products.version, top, kind), choose, None)

    def counts_unclaimed(self, task: Task, path: str) -> bool:
        """Whether `path`, which need not exist, would be among the task's unclaimed files."""
        folder, name = split(path)
        own = self._project.folder_of(task)
        in_reach = is_within(folder, own) or is_within(own, folder)
        return in_reach and bool(self._unclaimed_names(task, folder, (name,)))

    def counts_as_neighbour(self, task: Task, path: str) -> bool:
        """Whether `path`, which need not exist, would be among the task's neighbours."""
        folder, name = split(path)
        beside = self._sets.manifests[self._inputs.declared(task).digest]
        is_near = folder in beside or (
            any(is_within(each, folder) for each in beside)
            and not self._inputs.undeclared(folder, (name,))
        )
        return is_near and bool(self._neighbour_names(task, folder, (name,)))

    def _unclaimed(self, collector: Collector, task: Task, *, code: bool | None = None) -> FileSet:
        """All unclaimed files; or only the `code` among them; or else the outlines of the rest."""

        def counted(folder: str, names: Sequence[str]) -> Sequence[str]:
            if code is not None:
                names = [name for name in names if is_code(name) == code]
            names = self._inputs.without_by_products(collector, folder, names)
            if code is False and names:
                collector.put_outlines(folder, names)
                return ()
            return names

        def keep(folder: str, names: Sequence[str]) -> Sequence[str]:
            return counted(folder, self._unclaimed_names(task, folder, names))

        def skip(folder: str) -> bool:
            return excluded.covers(folder) or self._inputs.wholly_declared.covers(folder)

        top, excluded = self._project.folder_of(task), self._inputs.patterns(task).excluded
        collector.search(top, ALL_BELOW, keep, skip)
        for path in ancestors(top):
            folder = collector.look_in(path)
            names = self._noticeable(task, path, self._sorted_above(path, folder)[1])
            collector.take(path, path, folder, counted(path, names))
        for path in (top, *ancestors(top)):
            if found := collector.look_in(path).env_files:
                names = self._noticeable(task, path, self._inputs.outputs.without(path, found))
                for name in counted(path, names):
                    collector.take_named(child(path, name))
        return self._sets.finish(collector)

    def _neighbours(self, collector: Collector, task: Task) -> FileSet:
        """The names beside its inputs and above them: a tool may look for an absent file."""
        declared = self._inputs.matched(task)
        collector.rest_on(declared)
        beside = self._sets.manifests[declared.digest]
        for folder in with_ancestors(beside):
            found = collector.look_in(folder)
            if folder not in beside:
                names = self._sorted_above(folder, found)[0]
            else:
                names = () if beside[folder][0] == found.files else found.names
            for name in self._neighbour_names(task, folder, names):
                collector.put(child(folder, name), PRESENT)
        return self._sets.finish(collector)

    def _neighbour_names(self, task: Task, folder: str, names: Sequence[str]) -> Sequence[str]:
        if not (names := names and self._inputs.patterns(task).without(folder, names)):
            return names
        names = self._inputs.without_generated(folder, names)
        paths = ((name, child(folder, name)) for name in self._noticeable(task, folder, names))
        marks = self._by_products.marks
        return [name for name, path in paths if path not in marks and path not in self._optional]

    def _sorted_above(self, path: str, folder: Folder) -> tuple[Sequence[str], Sequence[str]]:
        """The files of a folder above tasks: those that some task declares, and the others."""
        if (question := (path, folder.layout)) not in self._names_above:
            unclaimed = self._inputs.undeclared(path, folder.names)
            self._names_above[question] = sorted({*folder.names}.difference(unclaimed)), unclaimed
        return self._names_above[question]

    def _unclaimed_names(self, task: Task, folder: str, names: Sequence[str]) -> Sequence[str]:
        names = self._inputs.undeclared(folder, names)
        return self._noticeable(task, folder, names) if names else names

    def _noticeable(self, task: Task, folder: str, names: Sequence[str]) -> Sequence[str]:
        for unnoticed in (self._ignored, self._metadata, self._inputs.patterns(task).excluded):
            names = unnoticed.without(folder, names)
        return names

    @cached_property
    def _optional(self) -> set[str]:
        return {
            path
            for task in self._project.contract.tasks
            for path in self._inputs.patterns(task).optional
        }

    @cached_property
    def _ignored(self) -> Patterns:
        return Patterns(self._project.contract.ignore, self._project.prefix)

    @cached_property
    def _metadata(self) -> Selector:
        return Selector(self._project.metadata_paths)


def _exclusions(task: Task) -> tuple[str, ...]:
    return tuple([entry for entry in task.inputs if entry[0] == "!"])

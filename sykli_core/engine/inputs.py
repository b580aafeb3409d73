"""Which files count for a task: those it declares, and the unclaimed ones around it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import filterfalse, starmap
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from ..contract.model import Task
from ..errors import abridge
from ..files.filesets import PRESENT, Collector, FileSet, Filter, Manifest
from ..files.folders import Folder
from ..files.kinds import is_code, kind_of
from ..files.paths import ancestors, child, enclosing, is_within, split
from ..files.patterns import ALL_BELOW, Patterns, Selector
from ..files.snapshot import Snapshot
from ..hooks import Detector
from ..project import Project
from .byproducts import ByProducts

T = TypeVar("T")
#: What a set is, then everything that it is chosen by.
SetKey = tuple[object, ...]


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


class Inputs:
    def __init__(
        self,
        project: Project,
        snapshot: Snapshot,
        by_products: ByProducts,
        saved: Any,
        manifests: dict[str, Manifest],
    ):
        self._project = project
        self._snapshot = snapshot
        self._by_products = by_products
        self.manifests = manifests
        self._scratch = [name for each in project.plugins.all(Detector) for name in each.scratch]
        self._basis = project.contract_hash, project.prefix, self._scratch
        basis, sets = saved or (None, {})
        sets = sets if basis == self._basis else {}
        self._sets: dict[SetKey, FileSet] = dict(
            zip(sets, starmap(FileSet, sets.values()), strict=True)
        )
        self._checked: dict[SetKey, tuple[int, int]] = {}
        self._patterns: dict[tuple[str, tuple[str, ...]], Patterns] = {}
        #: Every package asks about the same few folders above it.
        self._names_above: dict[object, Sequence[str]] = {}
        self.modified = False

    def survey(self, task: Task, *, guarded: bool) -> Survey:
        """`guarded` means that an observer cannot be relied on to see the task read its data."""
        declared, around = self.declared(task), {}
        place = self._by_products.version, self._project.folder_of(task)
        if not task.inputs:
            around["folder"] = self.own(task)
        reach = *place, _exclusions(task)
        if guarded:
            around["unclaimed"] = self._set(("unclaimed", *reach), self._unclaimed, task)
            key = "neighbours", *place, task.inputs
            around["neighbours"] = self._set(key, self._neighbours, task)
        else:
            around["unclaimed"] = self._set(("code", *reach), self._unclaimed_code, task)
            around["outlines"] = self._set(("outlines", *reach), self._outlines, task)
        return Survey(declared, around)

    def own(self, task: Task) -> FileSet:
        """The task's inputs. With none declared, those are the files in its folder."""
        if task.inputs:
            return self.declared(task)
        key = "folder", self._by_products.version, self._project.folder_of(task), task.outputs
        return self._set(key, self._whole_folder, task)

    def alike(self, top: str, kind: str) -> FileSet:
        """The names of the files of one kind below a folder, less those that runs write."""

        def choose(collector: Collector, _: None) -> FileSet:
            def keep(folder: str, names: Sequence[str]) -> Sequence[str]:
                names = [name for name in names if kind_of(name) == kind]
                for name in self.scratch.without(folder, self.outputs.without(folder, names)):
                    if (path := child(folder, name)) not in self._by_products.marks:
                        collector.put(path, PRESENT)
                return ()

            collector.search(top, ALL_BELOW, keep, self.outputs)
            return self._finish(collector)

        return self._set(("alike", self._by_products.version, top, kind), choose, None)

    def declared(self, task: Task) -> FileSet:
        key = ("declared", self._project.folder_of(task), task.inputs)
        shared = self._set(key, self._declared, task)
        if shared.outputs and not set(shared.outputs).isdisjoint(self._project.outputs_of(task)):
            return self._set((*key, task.outputs), self._declared_without_outputs, task)
        return shared

    def patterns(self, task: Task) -> Patterns:
        key = self._project.folder_of(task), task.inputs
        if key not in self._patterns:
            look = self._snapshot.contents.look
            self._patterns[key] = Patterns(task.inputs, key[0], lambda path: bool(look(path)[1]))
        return self._patterns[key]

    @cached_property
    def outputs(self) -> Selector:
        """The outputs of every task."""
        tasks = self._project.contract.tasks
        return Selector(path for task in tasks for path in self._project.outputs_of(task))

    @cached_property
    def scratch(self) -> Patterns:
        """What the ecosystems' tools keep for themselves."""
        return Patterns(f"**/{name}" for name in self._scratch)

    def undeclared(self, folder: str, names: Sequence[str]) -> Sequence[str]:
        """Those of the files `names` in `folder` that are no task's input or output."""
        names = self.outputs.without(folder, names)
        for place in (folder, *ancestors(folder)):
            for patterns in self._claims.get(place, ()):
                if not (names := patterns.without(folder, names)):
                    return names
        return names

    def counts_unclaimed(self, task: Task, path: str) -> bool:
        """Whether `path`, which need not exist, would be among the task's unclaimed files."""
        folder, name = split(path)
        own = self._project.folder_of(task)
        in_reach = is_within(folder, own) or is_within(own, folder)
        return in_reach and bool(self._unclaimed_names(task, folder, (name,)))

    def counts_as_neighbour(self, task: Task, path: str) -> bool:
        """Whether `path`, which need not exist, would be among the task's neighbours."""
        folder, name = split(path)
        beside = self.manifests[self.declared(task).digest]
        is_near = folder in beside or (
            any(is_within(each, folder) for each in beside) and not self.undeclared(folder, (name,))
        )
        return is_near and bool(self._neighbour_names(task, folder, (name,)))

    def saved(self) -> tuple[object, Iterator[str]]:
        """The sets worth remembering, and the digests of their manifests."""
        state = self._by_products.version
        sets = {
            key: each for key, each in self._sets.items() if key[0] == "declared" or key[1] == state
        }
        fields = {key: astuple(each) for key, each in sets.items()}
        return (self._basis, fields), (each.digest for each in sets.values())

    def _set(self, key: SetKey, choose: Callable[[Collector, T], FileSet], subject: T) -> FileSet:
        snapshot, known = self._snapshot, self._sets.get(key)
        if known is None or (
            self._checked.get(key) != (snapshot.contents.epoch, snapshot.clock)
            and not known.holds(snapshot)
        ):
            known = self._sets[key] = choose(Collector(snapshot), subject)
            self.modified = True
        self._checked[key] = snapshot.contents.epoch, snapshot.clock
        return known

    def _finish(self, collector: Collector) -> FileSet:
        fileset, manifest = collector.finish()
        self.manifests.setdefault(fileset.digest, manifest)
        return fileset

    def _declared_without_outputs(self, collector: Collector, task: Task) -> FileSet:
        return self._declared(collector, task, self._project.outputs_of(task))

    def _declared(self, collector: Collector, task: Task, outputs: Sequence[str] = ()) -> FileSet:
        own, unmatched = Selector(outputs), []
        for entry in Patterns(task.inputs, self._project.folder_of(task), collector.exists).entries:

            def keep(
                folder: str, names: Sequence[str], skip: Selector = entry.excluded
            ) -> Sequence[str]:
                return skip.without(folder, own.without(folder, names))

            found = collector.found
            for path, rules in entry.places:
                if rules or not collector.take_named(path):
                    collector.search(path, rules or ALL_BELOW, keep, entry.excluded, is_named=True)
            if entry.required and collector.found == found:
                unmatched.append(f"'{entry.text}'")
        fileset = self._finish(collector)
        if unmatched:
            fileset.problem = (
                f"input {abridge(unmatched)} matches no file; correct it, "
                "or start it with '?' if it may be absent"
            )
        elif collector.unreadable:
            fileset.problem = (
                f"cannot read input {abridge(collector.unreadable)}; check its permissions"
            )
        sources, fileset.outputs = self._set_outputs_apart(self.manifests[fileset.digest])
        fileset.sources = collector.digest(sources) if fileset.outputs else fileset.digest
        return fileset

    def _set_outputs_apart(self, manifest: Manifest) -> tuple[Manifest, tuple[str, ...]]:
        sources, outputs = dict(manifest), set()
        for folder, (names, contents) in manifest.items():
            if not (self.outputs.rules_in(folder) or self.outputs.names_in(folder)):
                continue
            rows = dict(zip(names.split("\0"), contents.split("\0"), strict=True))
            for name in list(rows):
                if output := enclosing(child(folder, name), self.outputs.named):
                    outputs.add(output)
                    del rows[name]
            sources[folder] = "\0".join(rows), "\0".join(rows.values())
        return {folder: row for folder, row in sources.items() if row[0]}, tuple(outputs)

    def _whole_folder(self, collector: Collector, task: Task) -> FileSet:
        own, top = Selector(self._project.outputs_of(task)), self._project.folder_of(task)

        def keep(folder: str, names: Sequence[str]) -> Sequence[str]:
            return self._without_by_products(collector, folder, own.without(folder, names))

        collector.search(top, ALL_BELOW, keep, own, is_named=True)
        return self._finish(collector)

    def _unclaimed(self, collector: Collector, task: Task, narrow: Filter | None = None) -> FileSet:
        def counted(folder: str, names: Sequence[str]) -> Sequence[str]:
            names = self._without_by_products(collector, folder, names)
            return narrow(folder, names) if narrow and names else names

        def keep(folder: str, names: Sequence[str]) -> Sequence[str]:
            return counted(folder, self._unclaimed_names(task, folder, names))

        top = self._project.folder_of(task)
        collector.search(top, ALL_BELOW, keep, self.patterns(task).excluded)
        for path in ancestors(top):
            folder = collector.look_in(path)
            question = path, folder.layout, _exclusions(task) and (top, _exclusions(task))
            if question not in self._names_above:
                self._names_above[question] = self._unclaimed_names(task, path, folder.names)
            collector.take(path, path, folder, counted(path, self._names_above[question]))
        for path in (top, *ancestors(top)):
            if found := collector.look_in(path).env_files:
                names = self._noticeable(task, path, self.outputs.without(path, found))
                for name in counted(path, names):
                    collector.take_named(child(path, name))
        return self._finish(collector)

    def _unclaimed_code(self, collector: Collector, task: Task) -> FileSet:
        return self._unclaimed(collector, task, lambda _, names: list(filter(is_code, names)))

    def _outlines(self, collector: Collector, task: Task) -> FileSet:
        def put_outlines(folder: str, names: Sequence[str]) -> Sequence[str]:
            collector.put_outlines(folder, filterfalse(is_code, names))
            return ()

        return self._unclaimed(collector, task, put_outlines)

    def _neighbours(self, collector: Collector, task: Task) -> FileSet:
        """The names beside its inputs and above them: a tool may look for an absent file."""
        key = "declared", self._project.folder_of(task), task.inputs
        declared = self._set(key, self._declared, task)
        collector.rest_on(declared)
        beside = self.manifests[declared.digest].keys()
        for folder in sorted(set(beside).union(*map(ancestors, beside))):
            found = collector.look_in(folder)
            names = found.names if folder in beside else self._claimed_names(folder, found)
            for name in self._neighbour_names(task, folder, names):
                collector.put(child(folder, name), PRESENT)
        return self._finish(collector)

    def _neighbour_names(self, task: Task, folder: str, names: Sequence[str]) -> Sequence[str]:
        if not (names := names and self.patterns(task).without(folder, names)):
            return names
        names = self.scratch.without(folder, self.outputs.without(folder, names))
        paths = ((name, child(folder, name)) for name in self._noticeable(task, folder, names))
        marks = self._by_products.marks
        return [name for name, path in paths if path not in marks and path not in self._optional]

    def _claimed_names(self, path: str, folder: Folder) -> Sequence[str]:
        """The files in a folder above inputs that would otherwise count only for other tasks."""
        if (question := (path, folder.layout)) not in self._names_above:
            unclaimed = set(self.undeclared(path, folder.names))
            self._names_above[question] = [name for name in folder.names if name not in unclaimed]
        return self._names_above[question]

    def _unclaimed_names(self, task: Task, folder: str, names: Sequence[str]) -> Sequence[str]:
        names = self.undeclared(folder, names)
        return self._noticeable(task, folder, names) if names else names

    def _noticeable(self, task: Task, folder: str, names: Sequence[str]) -> Sequence[str]:
        for unnoticed in (self._ignored, self._metadata, self.patterns(task).excluded):
            names = unnoticed.without(folder, names)
        return names

    def _without_by_products(
        self, collector: Collector, folder: str, names: Sequence[str]
    ) -> Sequence[str]:
        names = self.scratch.without(folder, names) if names else names
        if not (marks := self._by_products.marks):
            return names
        for path in (child(folder, name) for name in names):
            if mark := marks.get(path):
                collector.put(path, f"by-product {mark}")
        return [name for name in names if child(folder, name) not in marks]

    @cached_property
    def _claims(self) -> dict[str, list[Patterns]]:
        """Each distinct list of inputs, filed under the folders where its entries start."""
        claims: dict[str, list[Patterns]] = {}
        for patterns in {
            id(each := self.patterns(t)): each for t in self._project.contract.tasks
        }.values():
            places = [place for entry in patterns.entries for place in entry.places]
            starts = {path if rules else split(path)[0] for path, rules in places}
            for start in starts:
                claims.setdefault(start, []).append(patterns)
        return claims

    @cached_property
    def _optional(self) -> set[str]:
        return {
            path for task in self._project.contract.tasks for path in self.patterns(task).optional
        }

    @cached_property
    def _ignored(self) -> Patterns:
        return Patterns(self._project.contract.ignore, self._project.prefix)

    @cached_property
    def _metadata(self) -> Selector:
        return Selector(self._project.metadata_paths)


def _exclusions(task: Task) -> tuple[str, ...]:
    return tuple([entry for entry in task.inputs if entry[0] == "!"])

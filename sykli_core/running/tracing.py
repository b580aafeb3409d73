"""Turns what a task was seen doing into its trace, and finds the files that it made."""

import os
import stat
import time
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property

from msgspec import Struct

from ..checkout import answers
from ..checkout.answers import GIT, GIT_INDEX, Answers, is_inside
from ..checkout.checkout import Checkout
from ..checkout.outputs import Listing
from ..deciding.decisions import Decision
from ..files.contents import FOLDER, MISSING, SPECIAL, is_file, join_names
from ..files.filesets import FileSet
from ..files.paths import ancestors, enclosing, is_editor_file, relative, split, with_ancestors
from ..files.snapshot import net_changes
from ..files.stamps import identity_of, is_coarse, is_fresh, status_of
from ..hooks import Detector
from ..interfaces import Access, Observation
from .crawls import Crawls, Others
from .places import PathClassifier, Place

#: The answer for a file that changed under the task. Nothing equals it.
UNKNOWN = "changed"
_SHELLS = frozenset(("sh", "dash", "bash", "test", "["))


class StartState(Struct):
    """How things stood when an execution began."""

    decision: Decision
    started_ns: int
    #: How many changes the snapshot had seen, and the digest of git's index.
    changes: int
    index: str
    #: The stamps of the files in its outputs that were left there, since no run of it wrote them.
    foreign: Mapping[str, int]
    #: If it is not traced: why, and the files that the blind rule counts.
    why_blind: str | None = None
    blind: FileSet | None = None

    @classmethod
    def now(
        cls, checkout: Checkout, decision: Decision, why_blind: str | None = None
    ) -> "StartState":
        started_ns = time.time_ns()
        blind = checkout.blind_rule.files(decision.task) if why_blind else None
        index = "" if why_blind else checkout.answers.content(GIT_INDEX)
        return cls(
            decision, started_ns, len(checkout.snapshot.changes), index, {}, why_blind, blind
        )


class Trace:
    """What one execution depended on and did. See `Answers` for the form of its rows."""

    def __init__(self) -> None:
        self.rows: dict[str, str] = {}
        #: The rows that mean something only on this machine.
        self.local: dict[str, str] = {}
        #: The names of its tools' caches.
        self.caches: tuple[str, ...] = ()
        #: What it made anew in the work tree, what it changed there, and all that it wrote to.
        self.outputs: Listing = {}
        self.edited: Listing = {}
        self.written: set[str] = set()
        #: Sources that it changed.
        self.rewritten: set[str] = set()
        #: What it used and someone else changed, and what it missed and someone else made.
        self.changed: set[str] = set()
        self.appeared: set[str] = set()

    def depend_on(self, path: str, now: Answers) -> None:
        """Count a file's content or a folder's names, whatever the task was seen doing."""
        if path not in self.written and self.rows.get(path, answers.NOTICED)[0] == answers.NOTICED:
            content = now.content(path)
            names = now.names(path) if content == FOLDER else None
            self.rows[path] = answers.READ + content if names is None else answers.LISTED + names


class TraceBuilder:
    def __init__(
        self, checkout: Checkout, start_state: StartState, seen: Observation, others: Others = tuple
    ):
        task = start_state.decision.task
        self._checkout, self._start_state, self._task, self._seen = (
            checkout,
            start_state,
            task,
            seen,
        )
        self._places = PathClassifier(checkout, task, seen)
        self._crawls = Crawls(checkout, task, seen, others)
        root = checkout.project.root
        written = (relative(path, root) for path, a in seen.accesses.items() if a & Access.WRITES)
        checkout.snapshot.notice([path for path in written if is_inside(path)])
        for folder in filter(is_inside, (relative(path, root) for path in seen.listings)):
            checkout.snapshot.folder(folder)  # The receipt's tree must have the names that it saw.
        #: The files, other than git-ignored ones, whose content differs since it began.
        self._edits = set(net_changes(checkout.snapshot.changes[start_state.changes :]))
        self._declared_outputs = set(checkout.project.outputs_of(task))
        self._last = checkout.last_trace(task)
        self._trace = Trace()
        self._trace.caches = self._places.cache_names
        self._counted: dict[str, Place] = {}
        #: For each folder, the entries that the task wrote to, and what they are now.
        self._written_in: dict[str, dict[str, str]] = {}

    def build(self) -> Trace:
        trace, index = self._trace, self._start_state.index
        resolved = dict(self._resolved_folders())
        for absolute, access in self._seen.accesses.items():
            if absolute in resolved:
                self._add_lookups(absolute, resolved[absolute])
            elif (place := self._place(absolute, access)) is not None:
                self._counted[absolute] = place
        for absolute, place in self._counted.items():
            if place.path == GIT_INDEX:
                self._add(place, answers.READ, index)
                if self._checkout.answers.content(GIT_INDEX) != index:
                    trace.changed.add(GIT_INDEX)
            else:
                self._examine(absolute, place, self._seen.accesses[absolute])
        # A folder that it removed and made again is not new if an old file lives on in it.
        for folder in with_ancestors(trace.edited) & trace.outputs.keys():
            if f"{self._checkout.project.root}/{folder}" in self._seen.before:
                del trace.outputs[folder]
        for absolute, names in self._seen.listings.items():
            if (place := self._counted.get(absolute)) and absolute in self._seen.before:
                self._add_listing(absolute, place, names)
        for absolute in self._seen.unsteady:
            if not self._seen.accesses.get(absolute, 0) & Access.WRITES:
                self._note_unsteady(absolute)
        self._drop_implied_folders()
        return trace

    def _resolved_folders(self) -> Iterator[tuple[str, set[str]]]:
        """The folders above the checkout that only resolvers listed, and the names they seek."""
        project, listed = self._checkout.project, self._seen.listed
        sought = {
            p: names for d in project.plugins.all(Detector) for p, names in d.resolvers.items()
        }
        for folder in ancestors(project.root) if sought.keys() & listed else ():
            listers = {program for program, folders in listed.items() if folder in folders}
            if listers and listers <= sought.keys():
                yield folder, {name for program in listers for name in sought[program]}

    def _add_lookups(self, folder: str, names: set[str]) -> None:
        """Those that are there and were used have rows of their own."""
        present = {name.rstrip("/") for name in self._seen.listings[folder]}
        for path in (f"{folder}/{name}" for name in names - present):
            self._add(Place(path, is_local=True), answers.SOUGHT, MISSING)

    def _place(self, absolute: str, access: int) -> Place | None:
        place = self._places.of(absolute, access)
        if place and place.is_inside and place.path and not self._is_output(place.path):
            is_unread = not access & (Access.READ | Access.WRITES)
            if self._places.is_cache(place.path, access) or (
                is_unread and is_editor_file(split(place.path)[1])
            ):
                # A cache that git does not ignore is the task's doing, and spoils no receipt.
                if access & Access.WRITES and place.path in self._edits:
                    self._trace.written.add(place.path)
                    self._trace.edited[place.path] = ""
                return None
            if is_unread and self._crawls.met_in_passing(absolute, place.path):
                return None
        return place

    def _examine(self, absolute: str, place: Place, access: int) -> None:
        before = self._seen.before.get(absolute)
        by_stamp = place.is_local and not place.path.startswith(GIT) and not access & Access.WRITES
        # Without `tools`, a program's bytes are all that tells another machine which one it was.
        if by_stamp and access & Access.EXECUTE and not self._task.tools:
            place, by_stamp = place._replace(is_local=False), False
        by_stamp = by_stamp and before is not None and stat.S_ISREG(before[4])
        # The content first: a stamp that is still the same afterwards then vouches for it.
        content = (
            f"{answers.STAMP}{hash(before)}"
            if by_stamp
            else self._checkout.answers.content(place.path)
        )
        status = status_of(absolute or "/")
        if status and before and stat.S_ISDIR(status.st_mode) and stat.S_ISDIR(before[4]):
            is_same = not (access & Access.REMOVE and access & Access.REPLACE)
        else:
            now = identity_of(status) if status else None
            is_same = before == now
            if before and now and not (is_same or by_stamp or access & Access.WRITES):
                # pnpm and uv link packages from a store, so any install gives them a new ctime.
                is_same = before[1:] == now[1:] and (
                    self._is_relinked(absolute) or self._is_installed(absolute)
                )
        if access & Access.WRITES and not (is_same and before):
            self._examine_write(absolute, place, access, content)
        elif not is_same and self._is_as_good_as_missing(absolute, place):
            self._add(place, answers.SOUGHT, MISSING)
        elif not is_same or (status and self._is_racy(place, status)):
            (self._trace.changed if before else self._trace.appeared).add(place.path)
            self._add(place, _verb(access, before is not None), UNKNOWN)
        elif access == Access.STAT and place.is_inside and self._is_prose(absolute, place.path):
            self._add(place, answers.NOTICED, self._checkout.answers.noticed(content))
        else:
            self._add(place, _verb(access, before is not None), content)

    def _examine_write(self, absolute: str, place: Place, access: int, content: str) -> None:
        trace, path, existed = self._trace, place.path, absolute in self._seen.before
        folder, name = split(absolute)
        self._written_in.setdefault(folder, {})[name] = content
        is_anew = not existed or (
            access & (Access.REPLACE | Access.REMOVE) and not access & Access.READ
        )
        if not place.is_inside:
            is_log = access & Access.APPEND and not access & (Access.READ | Access.MODIFY)
            is_passing = not existed and content == MISSING
            if not (is_log or is_passing or self._is_temporary(absolute)):
                self._add(place, answers.WROTE, content)
            return
        trace.written.add(path)
        if existed and access & Access.READ:
            ctime, mtime = self._seen.before[absolute][:2]
            if (mtime if self._is_relinked(absolute) else ctime) >= self._start_state.started_ns:
                trace.changed.add(path)  # It wrote over someone's edit, after using it.
        if self._is_output(path):
            return
        if content in (MISSING, SPECIAL) and not existed:
            # It may need the name to be free, unless the name was made up for the occasion.
            if content == MISSING and not access & Access.PRIVATE and folder in self._seen.before:
                self._add(place, answers.SOUGHT, MISSING)
        elif is_anew and content != MISSING:
            trace.outputs[path] = content
        else:
            self._add(place, answers.WROTE, content)
            if self._is_source(path, access):
                if path in self._edits:
                    trace.rewritten.add(path)
            elif (
                content == MISSING
                and access & Access.READ
                and not self._checkout.products.makers_of(path)
                and not self._is_in_build_folder(path)
            ):
                trace.rewritten.add(path)  # It has used up its input.
            elif content != MISSING:
                trace.edited[path] = content

    def _add_listing(self, absolute: str, place: Place, names: list[str]) -> None:
        if place.path in self._trace.outputs or not os.path.isdir(absolute or "/"):
            return
        written, prefix = (
            self._written_in.get(absolute, {}),
            f"{place.path}/".lstrip("/" * place.is_inside),
        )
        kept = [name for name in names if name.rstrip("/") not in written]
        kept += (
            name + "/" * (content == FOLDER)
            for name, content in written.items()
            if content != MISSING
            and not (
                place.is_inside
                and (prefix + name in self._trace.outputs or self._is_output(prefix + name))
            )
        )
        is_noise, caches = self._checkout.products.is_noise, self._trace.caches
        kept = [
            name
            for name in kept
            if (path := prefix + name.rstrip("/")) not in self._declared_outputs
            and not is_noise(self._task, path, caches)
        ]
        self._add(place, answers.LISTED, join_names(kept))

    def _note_unsteady(self, absolute: str) -> None:
        is_seen = absolute in self._counted or split(absolute)[0] in self._counted
        place = self._place(absolute, 0) if is_seen else None
        if place and not self._is_as_good_as_missing(absolute, place):
            is_noise = self._checkout.products.is_noise(self._task, place.path, self._trace.caches)
            if absolute in self._counted or not is_noise:
                self._trace.appeared.add(place.path)

    def _drop_implied_folders(self) -> None:
        """A folder need not be named if something in it must be there."""
        for rows in (self._trace.rows, self._trace.local):
            present = (split(path)[0] for path, seen in rows.items() if seen[1:] != MISSING)
            for path in with_ancestors(["", *present]):
                if rows.get(path) == answers.CHECKED + FOLDER:
                    del rows[path]

    def _add(self, place: Place, verb: str, answer: str) -> None:
        is_content = verb != answers.LISTED and is_file(answer)
        if is_content and place.is_inside and self._is_installed(place.path):
            answer = self._checkout.answers.located.described(place.path, answer)
        # Git makes and removes its folders as it likes, and what is in them is named anyway.
        if not (answer == FOLDER and place.path.startswith(GIT)):
            rows = self._trace.local if place.is_local else self._trace.rows
            rows[place.path] = verb + answer
            if place.alias:
                rows[place.alias] = verb + answer

    def _is_as_good_as_missing(self, absolute: str, place: Place) -> bool:
        products, was_missing = self._checkout.products, absolute not in self._seen.before
        return was_missing and products.holds_only_caches(place.path, self._trace.caches)

    def _is_output(self, path: str) -> bool:
        outputs = self._declared_outputs
        is_declared = bool(outputs) and enclosing(path, outputs) is not None
        return is_declared and not self._places.excluded.selects(path)

    def _is_installed(self, path: str) -> bool:
        return not self._checkout.products.package_names.isdisjoint(path.split("/"))

    def _is_source(self, path: str, access: int) -> bool:
        """Whether a file that was there already is a person's."""
        checkout = self._checkout
        if checkout.inputs.output_patterns(self._task).matches(path):
            return False
        if checkout.snapshot.repositories.is_tracked(path):
            return True
        is_log = not access & (Access.READ | Access.MODIFY | Access.REMOVE)
        is_seen_by_git = path in self._edits or (
            os.path.lexists(checkout.answers.absolute(path))
            and not checkout.snapshot.is_ignored(path)
        )
        return is_seen_by_git and not is_log and not checkout.products.is_product(path)

    def _is_in_build_folder(self, path: str) -> bool:
        """A tool tags the folder whose files it can make again, as Cargo does `target`."""
        absolute = self._checkout.answers.absolute
        return any(os.path.isfile(absolute(f"{f}/CACHEDIR.TAG")) for f in ancestors(path) if f)

    def _is_relinked(self, absolute: str) -> bool:
        """Whether the task wrote to another hard link of a file, which gave both a new ctime."""
        inode = self._seen.before[absolute][3]
        return any(path != absolute for path in self._written_inodes.get(inode, ()))

    @cached_property
    def _written_inodes(self) -> dict[int, list[str]]:
        paths: dict[int, list[str]] = {}
        for path, before in self._seen.before.items():
            if self._seen.accesses[path] & Access.WRITES:
                paths.setdefault(before[3], []).append(path)
        return paths

    def _is_temporary(self, absolute: str) -> bool:
        path, accesses = absolute, self._seen.accesses
        while path and not accesses.get(path, 0) & Access.PRIVATE:
            path = split(path)[0]
        return enclosing(path, self._places.temporary) is not None

    def _is_racy(self, place: Place, status: os.stat_result) -> bool:
        """On a coarse clock, a file that had just changed can change again under the same stamp."""
        if not (
            stat.S_ISREG(status.st_mode)
            and is_coarse(status)
            and is_fresh(status, self._start_state.started_ns)
        ):
            return False
        return (
            place.path in self._edits
            or not place.is_inside
            or self._checkout.snapshot.is_ignored(place.path)
        )

    def _is_prose(self, absolute: str, path: str) -> bool:
        """Whether a file was only stat-ed in passing, as pytest and go do with every README.

        Any other program may be checking its own cache, as may one that has opened it before.
        """
        return (
            self._checkout.blind_rule.is_prose(path)
            and self._last.get(path, answers.NOTICED)[0] != answers.READ
            and absolute in self._passed_by
        )

    @cached_property
    def _passed_by(self) -> set[str]:
        """The files that no program stat-ed but those that are known to do so in passing."""
        checkout, checked = self._checkout, self._seen.checked
        detectors = checkout.project.plugins.all(Detector)
        patterns = [
            each for d in detectors for each in (*d.walkers, *d.walkers_in(checkout, self._task))
        ]
        walkers = {name for name in checked if any(fnmatchcase(name, each) for each in patterns)}
        for shell in _SHELLS.intersection(checked):
            # A script that tests a generated file too may be comparing their dates.
            places = filter(None, map(self._counted.get, checked[shell]))
            if not any(p.is_inside and checkout.snapshot.is_ignored(p.path) for p in places):
                walkers.add(shell)
        passing = set[str]().union(*(checked[name] for name in walkers))
        return passing.difference(*(checked[name] for name in checked.keys() - walkers))


def _verb(access: int, existed: bool) -> str:
    if not existed:
        return answers.SOUGHT
    if access & Access.EXECUTE:
        return answers.RAN
    return answers.READ if access & (Access.READ | Access.WRITES) else answers.CHECKED

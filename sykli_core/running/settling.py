"""Judges an execution that has ended: what it made, what it rests on, and whether to store it."""

import os
from collections.abc import Iterable, Iterator, Sequence

from ..checkout import answers
from ..checkout.checkout import Checkout
from ..deciding.decisions import Decision
from ..files.contents import SPECIAL, UNREADABLE
from ..files.filesets import FileSet, differences, files_in
from ..files.folders import EMPTY
from ..files.paths import ancestors, child, relative, split, with_ancestors
from ..files.stamps import FINE_TICK_NS, status_of
from ..masking import announced_secrets
from ..receipt import Reason
from ..text import printable
from ..wording import abridge
from .attempts import Attempt
from .collecting import OutputCollector
from .crawls import Others
from .service_traces import ServiceTraces
from .services import Service
from .tracing import StartState, Trace, TraceBuilder

_IF_IT_WRITES = "if the task writes it and never reads it, add it to the task's `outputs`"
_IF_IT_FIXES = 'make it only check; or give it `"fixes": true`, and it runs only when named'


class Settlement:
    """`after` is the task's key now. Without a complete observation, the blind rule applies."""

    def __init__(
        self,
        checkout: Checkout,
        start_state: StartState,
        after: Decision,
        attempt: Attempt,
        services: Sequence[Service],
        others: Others,
    ):
        self._checkout, self._start_state, self._task = checkout, start_state, after.task
        #: Its services that another run has up.
        self.borrowed = [each.task.name for each in services if each.is_borrowed]
        served = ServiceTraces(checkout, services)
        self.observation = seen = attempt.observation and served.adjusted(attempt.observation)
        self.why_blind = seen.gap if seen else start_state.why_blind
        #: Optional inputs that appeared while it ran, and are taken to be its work.
        self.born: set[str] = set()
        checkout.observations = {self._task.name: seen} if seen else {}
        self.trace = TraceBuilder(checkout, start_state, seen, others).build() if seen else Trace()
        served.add_to(self.trace, attempt.observation)
        self._compare(start_state.decision.declared, after.declared)
        self.blind = checkout.blind_rule.files(self._task) if self.why_blind else None
        if self.blind:
            self._compare(start_state.blind, self.blind)
        self.secrets = [*attempt.log.late_secrets, *announced_secrets()]
        collector = OutputCollector(checkout, self._task, self.trace, start_state.started_ns)
        #: The declared outputs with all that is in them, and the folders that it began without.
        self.present = collector.present
        self.made = collector.collect(self.secrets, start_state.foreign if self.why_blind else None)
        self._add_known_inputs()
        for path, content in files_in(checkout.manifests[after.declared.digest]).items():
            if self.trace.rows.get(path, " ")[1:] in (content, answers.PRESENT):
                del self.trace.rows[path]  # The key has it.
        self._has_same_tools = (
            start_state.decision.fingerprint.toolchain == after.fingerprint.toolchain
        )

    @property
    def is_steady(self) -> bool:
        return not (self.trace.changed or self.trace.appeared or self.trace.rewritten)

    def objection(self) -> Reason | None:
        """Why a pass must not be stored."""
        trace = self.trace
        if self.borrowed:
            message = "another sykli has {} up, and nothing shows which code that runs"
            return _reason("borrowed_service", self.borrowed, message)
        if self._task.manual and not (self._task.outputs or self._task.fixes):
            seen = self.observation
            if not seen or seen.gap or seen.connections:
                message = "it is manual, and may have changed something that a hit would not"
                return Reason("side_effects", message)
        if self._task.fixes and (fixed := trace.rewritten | trace.changed | trace.appeared):
            return _reason("fixed", fixed, "it changed {}")
        if trace.rewritten:
            message = "it changed {}, which it also uses"
            return _reason("changed_while_running", trace.rewritten, message, _IF_IT_FIXES)
        if changed := trace.changed | trace.appeared:
            is_tracked = self._checkout.snapshot.repositories.is_tracked
            hint = _IF_IT_WRITES if self.why_blind and not any(map(is_tracked, changed)) else None
            return _reason("changed_while_running", changed, "{} changed while it ran", hint)
        if not self._has_same_tools:
            return Reason("changed_while_running", "a program that it names changed while it ran")
        if odd := [path for path, now in trace.outputs.items() if now in (SPECIAL, UNREADABLE)]:
            return _reason("odd_output", odd, "{} is not a readable file, folder or link")
        if self.why_blind and (packages := self._unrecorded_packages()):
            message = "it is not traced, and no record says what is installed in {}"
            return _reason("unknown_packages", packages, message)
        if self.why_blind and not self._task.outputs and (built := list(self._built_folders())):
            message = "it is not traced, and {} changed while it ran"
            return _reason("undeclared_output", built, message, "add it to the task's `outputs`")
        return None

    def _compare(self, old: FileSet | None, new: FileSet) -> None:
        """Note the files of a set that have changed. `old` is None if it was not taken."""
        checkout, trace, manifests = self._checkout, self.trace, self._checkout.manifests
        changed = {}
        if old and old.digest != new.digest:
            changed = {
                path: was
                for path, was, _ in differences(manifests[old.digest], manifests[new.digest])
            }
        elif self.why_blind and (old is None or old.touch != new.touch):
            # It may have seen a version that has been undone since.
            since = self._start_state.started_ns - (FINE_TICK_NS if old else 0)
            files = files_in(manifests[new.digest])
            changed = {p: files[p] for p in files if self._changed_since(p, since)}
            if old and not changed:
                trace.changed.add("one of its files")
        if old is None:
            changes = checkout.snapshot.changes[self._start_state.changes :]
            gone = (path for path, _, now in changes if now is None)
            changed |= {path: "" for path in gone if checkout.blind_rule.counts(self._task, path)}
        optional = checkout.inputs.patterns(self._task).optional if self.why_blind else ()
        for path, was in changed.items():
            if was is None and path in optional:
                self.born.add(path)
            elif path not in trace.written:
                (trace.appeared if was is None else trace.changed).add(path)
            elif old and path not in trace.outputs and path not in trace.edited:
                trace.rewritten.add(path)

    def _add_known_inputs(self) -> None:
        """Count what the task depends on although no process of its own was seen reading it."""
        checkout, trace, root = self._checkout, self.trace, self._checkout.project.root
        named = (
            path for guard in checkout.guards for path in guard.after_task(checkout, self._task)
        )
        for given in (*checkout.environment.files(self._task), *named):
            for path in {given, relative(os.path.realpath(os.path.join(root, given)), root)}:
                is_new = path not in trace.rows
                if path not in self.present:
                    trace.depend_on(path, checkout.answers)
                is_new = is_new and trace.rows.get(path, " ")[0] == answers.READ
                if is_new and self._changed_since(path, self._start_state.started_ns):
                    trace.changed.add(path)

    def _changed_since(self, path: str, time_ns: int) -> bool:
        status = status_of(self._checkout.answers.absolute(path))
        return (
            status is not None
            and (status.st_ctime_ns if os.name == "posix" else status.st_mtime_ns) >= time_ns
        )

    def _ignored_folders(self, places: Iterable[str]) -> Iterator[str]:
        for place in places:
            ignored = (self._checkout.snapshot.folder(place) or EMPTY).ignored
            yield from (child(place, name[:-1]) for name in ignored if name[-1] == "/")

    def _unrecorded_packages(self) -> list[str]:
        top, names = (
            self._checkout.project.folder_of(self._task),
            self._checkout.products.package_names,
        )
        folders = [p for p in self._ignored_folders([top, *ancestors(top)]) if split(p)[1] in names]
        recorded = {split(path)[1] for path in with_ancestors(self.trace.rows)}
        return [path for path in folders if split(path)[1] not in recorded]

    def _built_folders(self) -> Iterator[str]:
        """The git-ignored folders that it may have built into. A hit would not bring that back."""
        checkout, task, products = self._checkout, self._task, self._checkout.products
        below = list(checkout.snapshot.below(checkout.project.folder_of(task)))
        since = self._start_state.started_ns - FINE_TICK_NS
        for top in self._ignored_folders(below if checkout.executor(task).observable else ()):
            is_output = top in self.trace.outputs or products.makers_of(top)
            is_cache = products.is_noise(task, top, self.trace.caches)
            if not (is_output or is_cache or split(top)[1] in products.package_names):
                walk = os.walk(checkout.answers.absolute(top))
                paths = (f"{folder}/{name}" for folder, _, names in walk for name in names)
                changed = (path for path in paths if self._changed_since(path, since))
                is_declared = checkout.inputs.outputs.selects
                if not all(is_declared(relative(p, checkout.project.root)) for p in changed):
                    yield top


def _reason(code: str, paths: Iterable[str], message: str, hint: str | None = None) -> Reason:
    names = sorted(printable(answers.shown(path)) for path in paths)
    return Reason(code, message.format(abridge(names)), names[0], hint)

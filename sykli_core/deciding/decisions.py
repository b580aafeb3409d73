"""A task's fingerprint, and whether the result that is stored under it still holds."""

import os
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ..checkout.checkout import Checkout
from ..checkout.outputs import Listing, list_outputs
from ..checkout.surroundings import Search, Survey
from ..contract.model import Task
from ..errors import SykliError
from ..files.contents import LINK
from ..files.filesets import differences
from ..files.paths import child, split
from ..store.entries import Damage, Result, pack_listing, unpack_listing
from ..store.store import Stored
from ..text import printable

#: Raise this when an old entry could pass for the result of a new fingerprint.
KEY_FORMAT = 1
#: Starts the recorded content of a file that a task both read and wrote.
REWRITTEN = "~"
ABSENT = "absent"


class Fingerprint(Struct, frozen=True, gc=False):
    """All that a result depends on. Its digest is the key; a difference explains a rerun."""

    format: int
    task: Task
    folder: str
    #: The digest of each kind of file set.
    files: dict[str, str]
    toolchain: dict[str, str]
    variables: dict[str, str]
    #: The identity of the result of each task that it is after.
    after: dict[str, str]


_encode = msgspec.json.Encoder(order="deterministic").encode


class Objections(NamedTuple):
    """The undeclared files that keep a result from being reused, although its key is right."""

    #: Those that it read, those that its searches would find or miss, and those that it left.
    reads: list[str]
    found: list[str]
    handovers: list[str]


class Decision(Struct, gc=False):
    task: Task
    survey: Survey
    fingerprint: Fingerprint
    encoded: bytes
    key: str
    is_looked_up: bool = False
    #: The result to reuse, and the outputs that are on disk now.
    stored: Stored | None = None
    present: Listing = {}
    needs_restoring: bool = False
    #: Why something that is stored under the key cannot be reused.
    damage: str | None = None
    objections: Objections | None = None

    @property
    def rests_on_undeclared(self) -> bool:
        """Whether what was looked up can change while the key does not."""
        if self.stored:
            return bool(self.stored.result.reads or self.stored.result.left)
        return bool(self.objections)


def fingerprint(checkout: Checkout, task: Task, identities: Mapping[str, str]) -> Decision:
    """The task's key as things stand. Raises `SykliError` if an input or tool is missing."""
    project, survey = checkout.project, checkout.survey(task)
    if survey.declared.problem:
        raise SykliError("input-error", survey.declared.problem)
    folder, contents = project.folder_of(task), checkout.snapshot.contents
    toolchain = checkout.executor(task).identify(
        task, contents.absolute(folder), checkout.environment.of(task), contents
    )
    if checkout.snapshot.folder(folder) is None and not os.path.isdir(contents.absolute(folder)):
        # No file set tells an empty folder from a missing one, in which nothing can run.
        toolchain = {**toolchain, "its workdir": ABSENT}
    parts = Fingerprint(
        KEY_FORMAT,
        msgspec.structs.replace(task, description="") if task.description else task,
        printable(folder),
        survey.digests,
        dict(toolchain),
        checkout.environment.inherited(task) if task.inherit else {},
        {name: identities[name] for name in task.after},
    )
    encoded = _encode(parts)
    return Decision(task, survey, parts, encoded, project.digests.of(encoded))


def look_up(checkout: Checkout, decision: Decision) -> None:
    """Fill in the stored result that still holds, if there is one."""
    task, decision.is_looked_up = decision.task, True
    if not task.reuse or decision.key in checkout.refuted:
        return
    for found in checkout.store.find(decision.key):
        if isinstance(found, Damage):
            decision.damage = str(found)
        elif _still_holds(checkout, decision, found.result):
            decision.stored, decision.damage, decision.objections = found, None, None
            if task.outputs:
                outputs = checkout.project.outputs_of(task)
                decision.present = list_outputs(checkout.snapshot, outputs)
            decision.needs_restoring = pack_listing(decision.present) != found.result.outputs
            return


def _still_holds(checkout: Checkout, decision: Decision, result: Result) -> bool:
    """Check what a result rests on beside its key, and note in `decision` what has changed."""
    if not (result.reads or result.left or decision.objections):
        return True
    reads, earlier = unpack_listing(result.reads), decision.objections
    objections = Objections(
        changed_reads(checkout, reads),
        changed_searches(checkout, unpack_listing(result.searches)),
        _lost_handovers(checkout, decision.task, result.left),
    )
    if any(objections):
        decision.objections = objections
        return False
    # Another cache's result may come from a run that missed what the first one was seen doing.
    return not earlier or (reads.keys() >= set(earlier.reads) and not earlier.found)


def changed_searches(checkout: Checkout, searches: Mapping[str, str]) -> list[str]:
    """The files that a task's searches would now find, or no longer find."""
    changed: list[str] = []
    manifests = checkout.manifests
    for text, then in searches.items():
        search = Search(*split(text))
        if (now := checkout.surroundings.alike(*search).digest) != then:
            if then in manifests:
                changed += (path for path, _, _ in differences(manifests[then], manifests[now]))
            else:
                changed.append(child(search.top, f"**/*{search.kind}"))
    return changed


def changed_reads(checkout: Checkout, reads: Mapping[str, str]) -> list[str]:
    """Those of the undeclared files that a task read which no longer hold what it saw."""
    changed, contents = [], checkout.snapshot.contents
    for path, seen in reads.items():
        now = contents.content(path) or ABSENT
        if LINK in seen:
            now += printable(contents.link_text(path))
        is_own = seen.startswith(REWRITTEN) and (
            now == ABSENT or path in checkout.by_products.marks
        )
        if now != seen.removeprefix(REWRITTEN) and not is_own:
            changed.append(path)
    return changed


def _lost_handovers(checkout: Checkout, task: Task, left: bytes) -> list[str]:
    """Files that a task left for a later one and that differ now. A hit would not restore them."""
    content, graph = checkout.snapshot.contents.content, checkout.project.graph
    lost = [path for path, was in unpack_listing(left).items() if content(path) != was]
    if not lost:
        return lost
    later = [graph.tasks[name] for name in graph.downstream(graph.dependants[task.name])]
    read = {path for each in later for path in checkout.reads_of(each)}
    return [p for p in lost if p in read or any(checkout.declares(each, p) for each in later)]


def last_fingerprint(checkout: Checkout, task: Task) -> Fingerprint | None:
    encoded = checkout.history(task).fingerprint
    return msgspec.json.decode(encoded, type=Fingerprint) if encoded else None


def known_reads(checkout: Checkout, decision: Decision) -> tuple[str, ...]:
    """Reads seen earlier. A tool with a warm cache may no longer open what it depends on."""
    reads = checkout.history(decision.task).reads
    last = last_fingerprint(checkout, decision.task) if reads else None
    return reads if last and last.task == decision.fingerprint.task else ()

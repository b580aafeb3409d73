"""A task's key, and whether a result that is stored under it still holds.

A result holds if every answer in its trace is still the same, and its outputs can be put in place
without harm to anyone else's files. Without a complete trace, the blind rule must hold as well.
"""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import msgspec
from msgspec import Struct

from ..checkout.answers import LISTED, SOUGHT, Mismatch
from ..checkout.checkout import Checkout
from ..checkout.outputs import Listing, Restoration, plan_restoration
from ..contract.model import Task
from ..errors import SykliError
from ..files.contents import MISSING, split_names
from ..files.filesets import FileSet
from ..files.paths import child, relative
from ..store.entries import Part, Result, UnusableEntry, unpack_listing
from ..store.store import Stored
from ..text import printable

#: Raise this when an old entry could pass for the result of a new fingerprint.
KEY_FORMAT = 2
#: Starts the identity of a result that nothing can be compared with, so that what follows reruns.
UNREPEATABLE = "!"


class Fingerprint(Struct, frozen=True, gc=False):
    """What is known of a task before it runs. Its digest is the key."""

    format: int
    task: Task
    folder: str
    #: The digest of its declared inputs.
    files: str
    toolchain: dict[str, str]
    variables: dict[str, str]
    #: The identity of the result of each task that it is after. Without `inputs`, its trace says
    #: which of those matter.
    after: dict[str, str]


_encode = msgspec.json.Encoder(order="deterministic").encode


class Decision(Struct, gc=False):
    task: Task
    declared: FileSet
    fingerprint: Fingerprint
    encoded: bytes
    key: str
    #: The identities of all the tasks that it is after.
    after: dict[str, str]
    #: The snapshot's epoch when it was looked up, and the results that were found.
    epoch: int = -1
    candidates: list[Result] = []
    #: The result to reuse, and how to make its outputs so.
    stored: Stored | None = None
    restoration: Restoration | None = None
    #: Why something that is stored under the key cannot be used.
    damage: str | None = None
    #: Files that are in the way of a result that would hold otherwise.
    obstacles: Sequence[str] = ()


def fingerprint(checkout: Checkout, task: Task, identities: Mapping[str, str]) -> Decision:
    """The task's key as things stand. Raises `SykliError` if an input or tool is missing."""
    project, declared = checkout.project, checkout.inputs.declared(task)
    if declared.problem:
        raise SykliError("input-error", declared.problem)
    folder, contents = project.folder_of(task), checkout.snapshot.contents
    toolchain = checkout.executor(task).identify(
        task, contents.absolute(folder), checkout.environment.of(task), contents
    )
    if checkout.snapshot.folder(folder) is None and not os.path.isdir(contents.absolute(folder)):
        # No file set tells an empty folder from a missing one, in which nothing can run.
        toolchain = {**toolchain, "its workdir": MISSING}
    for name in task.services:
        service = fingerprint(checkout, project.graph.tasks[name], identities)
        toolchain = {**toolchain, f"the service {name}": service.key}
    after = {name: identities[name] for name in task.after}
    # A service's state is in no trace, so what prepares that counts as it does with `inputs`.
    is_keyed = task.inputs or task.service
    parts = Fingerprint(
        KEY_FORMAT,
        msgspec.structs.replace(task, description="") if task.description else task,
        printable(folder),
        declared.digest,
        dict(toolchain),
        checkout.environment.inherited(task) if task.inherit else {},
        after if is_keyed else {n: i for n, i in after.items() if i.startswith(UNREPEATABLE)},
    )
    encoded = _encode(parts)
    return Decision(task, declared, parts, encoded, project.digests.of(encoded), after)


def look_up(checkout: Checkout, decision: Decision, *, shared: bool = True) -> None:
    """Fill in the stored result that still holds, if there is one."""
    decision.epoch = checkout.snapshot.contents.epoch if shared else -1
    decision.stored, decision.damage, decision.candidates = None, None, []
    for found in (
        checkout.store.find(decision.key, shared=shared) if decision.task.is_reusable else ()
    ):
        try:
            if isinstance(found, UnusableEntry):
                raise found
            if (decision.key, found.result.receipt) not in checkout.refuted:
                decision.candidates.append(found.result)
                if _holds(checkout, decision, found.result):
                    decision.stored, decision.damage, decision.obstacles = found, None, ()
                    decision.epoch = checkout.snapshot.contents.epoch
                    return
        except UnusableEntry as damage:
            decision.damage = str(damage)


def look_ahead(checkout: Checkout, decisions: Sequence[Decision]) -> None:
    """Let the shared caches fetch, all at once, what this machine's own do not have."""
    if checkout.store.is_shared:
        for decision in decisions:
            look_up(checkout, decision, shared=False)
        missing = [each for each in decisions if each.task.is_reusable and not each.stored]
        checkout.store.prefetch([each.key for each in missing])
        for decision in missing:
            look_up(checkout, decision)
            if decision.stored and decision.stored.result.payload:
                decision.stored.cache.tell("prefetch", [decision.stored.result.payload])


def _holds(checkout: Checkout, decision: Decision, result: Result) -> bool:
    task = decision.task
    if result.root and result.root != os.fsencode(checkout.project.root):
        return False
    if result.evidence == "blind" and not result.is_untraceable and checkout.is_observed(task):
        return False
    if result.blind and result.blind != blind_digest(checkout, decision):
        return False
    outputs = checkout.store.unpack(result.outputs) if result.outputs else {}
    if not outputs.keys() >= set(checkout.project.outputs_of(task)):
        raise UnusableEntry("entry_invalid")
    is_from_here = result.machine == machine()
    if is_from_here and result.programs and any(moved_programs(checkout, task, result)):
        return False
    parts = result.trace + result.local_trace if is_from_here else result.trace
    if any(broken_answers(checkout, task, parts, result.caches, outputs)):
        return False
    decision.restoration = plan_restoration(checkout, task, result, outputs) if outputs else None
    if decision.restoration and decision.restoration.obstacles:
        decision.obstacles = decision.restoration.obstacles
        return False
    return True


def broken_answers(
    checkout: Checkout, task: Task, parts: Sequence[Part], caches: tuple[str, ...], outputs: Listing
) -> Iterator[Mismatch]:
    """The answers that differ now. A listing gives one for each name that came or went."""
    for mismatch in checkout.answers.mismatches(parts):
        path, verb, then, now = mismatch
        if verb == SOUGHT and checkout.products.holds_only_caches(path, caches):
            continue
        if verb != LISTED or now == f"/{MISSING}":
            if not (verb == LISTED and path in outputs and not then):
                yield mismatch
            continue
        old, new = split_names(then), split_names(now)
        for name in sorted(old ^ new):
            entry = child(path, name.rstrip("/")).replace("//", "/")
            if name in old:
                yield Mismatch(entry, LISTED, name, MISSING)
            elif entry not in outputs and not checkout.products.is_noise(task, entry, caches):
                yield Mismatch(entry, LISTED, MISSING, name)


def moved_programs(checkout: Checkout, task: Task, result: Result) -> Iterator[str]:
    """The programs that a trace sought on one PATH, and that the task's PATH finds elsewhere."""
    search_path = checkout.environment.of(task).get("PATH", "")
    if os.fsencode(search_path) != result.search_path:
        for name, found in unpack_listing(result.programs).items():
            if find_program(checkout, name, search_path) != found:
                yield name


def find_program(checkout: Checkout, name: str, search_path: str) -> str:
    # Links are left alone: every virtual environment's `python` leads to the same file.
    for folder in filter(os.path.isabs, search_path.split(os.pathsep)):
        if checkout.snapshot.contents.look(f"{folder}/{name}")[1]:
            return relative(checkout.snapshot.contents.real(folder), checkout.project.root)
    return MISSING


def blind_digest(checkout: Checkout, decision: Decision) -> str:
    graph = checkout.project.graph
    tasks = decision.task, *(graph.tasks[name] for name in graph.services_of(decision.task))
    files = (checkout.blind_rule.files(task).digest for task in tasks)
    return checkout.project.digests.of(_encode((*files, decision.after)))


@cache
def machine() -> str:
    """A name for this machine. Stamps that another one took mean nothing here."""
    if sys.platform != "linux":
        return ""
    identity = b""
    if os.access("/etc/machine-id", os.R_OK):
        with open("/etc/machine-id", "rb") as file:
            identity = file.read(12)  # Not all of it, which is to be kept confidential.
    return f"{os.uname().nodename} {identity.hex()}"


def last_fingerprint(checkout: Checkout, task: Task) -> Fingerprint | None:
    encoded = checkout.history(task).fingerprint
    return msgspec.json.decode(encoded, type=Fingerprint) if encoded else None

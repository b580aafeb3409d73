"""Judges a pass: what else the task read, and whether its inputs stood still while it ran."""

from collections.abc import Iterable
from itertools import takewhile

from msgspec import Struct

from ..checkout.checkout import Checkout
from ..checkout.surroundings import Search
from ..deciding.decisions import ABSENT, REWRITTEN, Decision, known_reads
from ..files.contents import FOLDER
from ..files.filesets import FileSet, differences, holds_file
from ..files.kinds import kind_of
from ..files.paths import ancestors, enclosing, split
from ..receipt import Reason
from ..text import printable
from ..wording import abridge
from .watching import Trace

_IF_IT_WRITES = (
    "if the task writes it, declare it as an output, git-ignore it or exclude it with '!'"
)


class Settlement(Struct):
    #: The undeclared files that the result depends on, with their contents.
    reads: dict[str, str] = {}
    #: The text of each `Search` that it seems to have made, to the digest of the names found.
    searches: dict[str, str] = {}
    #: The files other than outputs that it wrote, which a task after it may come to use.
    left: dict[str, str] = {}
    #: Files that the task depends on and that changed while it ran.
    disturbed: set[str] = set()
    #: Optional inputs that appeared while it ran, and are taken to be its work.
    born: set[str] = set()
    #: Whether its inputs were written to, with whatever bytes.
    rewritten: bool = False
    not_stored: Reason | None = None


def settle(
    checkout: Checkout, before: Decision, after: Decision, trace: Trace, also_read: Iterable[str]
) -> Settlement:
    """Compare the task's fingerprint from `before` it ran with the one `after`."""
    settlement = Settlement()
    old_sets, new_sets = before.survey.sets, after.survey.sets
    for kind in old_sets.keys() & new_sets.keys():
        _compare(checkout, old_sets[kind], new_sets[kind], trace, settlement, kind)
    known = known_reads(checkout, before)
    _gather_reads(checkout, after, trace, known, set(also_read), settlement)
    _gather_searches(checkout, trace, settlement)
    if checkout.project.graph.dependants[trace.task.name]:
        settlement.left = _left_behind(checkout, trace)
    if settlement.disturbed:
        paths = [printable(path) for path in sorted(settlement.disturbed)]
        message = f"{abridge(paths)} changed while it ran"
        settlement.not_stored = Reason("changed_while_running", message, paths[0], _IF_IT_WRITES)
    elif before.fingerprint.toolchain != after.fingerprint.toolchain:
        settlement.not_stored = Reason(
            "changed_while_running", "a program that it names changed while it ran"
        )
    elif not trace.observed and "outlines" in old_sets:
        settlement.not_stored = Reason("unobserved", "its reads could not be watched")
    elif (
        settlement.rewritten
        and checkout.history(before.task).rewrote_to != before.survey.declared.digest
    ):
        # Someone may have changed a file and changed it back. If it happens twice, it is the task.
        settlement.not_stored = Reason("rewritten", "an input was rewritten while it ran")
    return settlement


def _compare(
    checkout: Checkout, old: FileSet, new: FileSet, trace: Trace, settlement: Settlement, kind: str
) -> None:
    manifests = checkout.manifests
    before = manifests[old.digest]
    is_declared = kind == "declared"
    # These may have changed back since.
    altered = () if kind in ("neighbours", "outlines") else trace.altered
    changed = {path for path in altered if holds_file(before, path)}
    if old.digest != new.digest:
        changed.update(path for path, _, _ in differences(before, manifests[new.digest]))
    elif old.touch != new.touch:
        settlement.rewritten = True
    for path in changed:
        if (
            is_declared
            and path in checkout.inputs.patterns(trace.task).optional
            and not holds_file(before, path)
        ):
            settlement.born.add(path)
        elif is_declared or not _is_harmless(checkout, trace, path):
            settlement.disturbed.add(path)
            settlement.rewritten = True


def _is_harmless(checkout: Checkout, trace: Trace, path: str) -> bool:
    """Whether a changed file is a by-product, and not a person's edit that the task missed."""
    by_products = checkout.by_products
    if path in by_products.doubtful:
        return trace.observed and path not in trace.read
    return path in by_products.marks


def _gather_reads(
    checkout: Checkout,
    after: Decision,
    trace: Trace,
    known: Iterable[str],
    reported: set[str],
    settlement: Settlement,
) -> None:
    declared = checkout.manifests[after.survey.declared.digest]
    certain = reported.union(known)
    contents, is_tracked = checkout.snapshot.contents, checkout.snapshot.repositories.is_tracked
    for path in sorted(certain | trace.opened):
        is_covered = holds_file(declared, path) or enclosing(path, trace.outputs) is not None
        if (
            is_covered
            # A fixture in git may be named like what a tool keeps for itself.
            or (checkout.inputs.scratch.matches(path) and not is_tracked(path))
            or path in checkout.by_products.transcripts
        ):
            continue
        was_written, is_by_product = path in trace.written, path in checkout.by_products.marks
        # Open and not yet closed, it may be a log that another task is about to write.
        is_anothers = trace.had_company and not contents.link_text(path)
        is_unread = path not in trace.read and path not in certain
        if is_unread and (was_written or is_by_product or is_anothers):
            # Never opened for reading alone. Only a database in git is likely to be read so.
            if path in trace.altered or not is_tracked(path):
                continue
            was_written = False
        content, link = contents.content(path), printable(contents.link_text(path))
        if content is None and path not in certain:
            is_lost = (path in trace.removed and not is_by_product) or is_tracked(path)
            if not is_lost:
                continue
        if content == FOLDER and not link:
            continue
        is_own = was_written and is_by_product
        if is_own and path in checkout.by_products.doubtful:
            settlement.disturbed.add(path)
        elif was_written and not is_own:
            if path in trace.altered or checkout.snapshot.content(path) is None:
                settlement.disturbed.add(path)
            settlement.rewritten = True
        settlement.reads[path] = REWRITTEN * is_own + (content or ABSENT) + link


def _gather_searches(checkout: Checkout, trace: Trace, settlement: Settlement) -> None:
    """A task that lists a folder and reads a file in it would read a new one of that kind too."""
    surroundings, found = checkout.surroundings, set()
    for path in settlement.reads:
        if searched := list(takewhile(trace.listed.__contains__, ancestors(path))):
            search = Search(searched[-1], kind_of(split(path)[1]))
            if holds_file(checkout.manifests[surroundings.alike(*search).digest], path):
                found.add(search)
    for search in sorted(found):
        digest = settlement.searches[search.text] = surroundings.alike(*search).digest
        unread = trace.altered.difference(settlement.reads)
        settlement.disturbed.update(p for p in unread if holds_file(checkout.manifests[digest], p))


def _left_behind(checkout: Checkout, trace: Trace) -> dict[str, str]:
    inputs, by_products, left = checkout.inputs, checkout.by_products, {}
    is_tracked = checkout.snapshot.repositories.is_tracked
    for path in sorted(trace.written - by_products.transcripts):
        if inputs.is_generated(path):
            continue
        content = checkout.snapshot.contents.content(path) or FOLDER
        if content != FOLDER and (path in trace.altered or not is_tracked(path)):
            left[path] = content
    return left

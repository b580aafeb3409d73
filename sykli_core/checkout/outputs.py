"""Looks at a task's outputs. A listing maps each path from the Git root to its content."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from msgspec import Struct

from ..contract.model import Task
from ..errors import SykliError
from ..files.contents import FOLDER, UNREADABLE, is_file
from ..files.folders import UNREAD
from ..files.paths import ancestors, child, enclosing, is_within, outermost, relative, split
from ..files.snapshot import Snapshot
from ..files.stamps import status_of
from ..project import Project
from ..store.entries import Result, pack_listing, unpack_listing

if TYPE_CHECKING:
    from .checkout import Checkout

Listing = dict[str, str]


class Restoration(Struct, gc=False):
    """How a hit would change the files."""

    wanted: Listing
    present: Listing
    #: What runs left and this result lacks, which is removed.
    stale: Listing = {}
    #: Other people's files where a declared output goes, which are moved aside.
    displaced: list[str] = []
    #: Other people's files that only the task itself may deal with.
    obstacles: list[str] = []
    is_needed: bool = False

    def outcome(self) -> Listing:
        """What is there afterwards, in the order that `list_outputs` would give."""
        if not self.is_needed:
            return self.present
        gone = {*self.stale, *self.displaced}
        rows = {
            p: now for p, now in self.present.items() if enclosing(p, gone) is None
        } | self.wanted
        order = sorted(rows, key=lambda p: (p.count("/"), p.split("/")[:-1], rows[p] == FOLDER, p))
        return {path: rows[path] for path in order}


def list_outputs(
    snapshot: Snapshot, tops: Iterable[str], enter: Callable[[str], bool] = lambda _: True
) -> Listing:
    """What is at these paths now, each folder before its entries. Links are not followed."""
    contents, listing, pending = snapshot.contents, {}, []
    for path in sorted(tops):
        if status := status_of(contents.absolute(path)):
            listing[path] = contents.given(path, status)
            if listing[path] == FOLDER:
                pending.append(path)
    for path in pending:
        if not enter(path):
            continue
        if (folder := snapshot.other_folder(path, again=True)) is None:
            listing[path] = UNREADABLE
            continue
        prefix = child(path, "")
        listing.update(
            zip(map(prefix.__add__, folder.names), folder.contents.split("\0"), strict=False)
        )
        for file in map(prefix.__add__, folder.irregular):
            if listing[file].startswith(UNREAD) and (status := status_of(contents.absolute(file))):
                listing[file] = contents.given(file, status)
        inside = [prefix + name for name in folder.folders]
        listing.update(dict.fromkeys(inside, FOLDER))
        pending += inside
    return listing


def declared_outputs(checkout: "Checkout", task: Task) -> Listing:
    """What is in a task's declared outputs now. A folder that it excludes is not entered."""
    tops, patterns = checkout.project.outputs_of(task), checkout.inputs.output_patterns
    return list_outputs(checkout.snapshot, tops, lambda p: not patterns(task).excluded.covers(p))


def plan_restoration(
    checkout: "Checkout", task: Task, result: Result, wanted: Listing
) -> Restoration:
    snapshot, products = checkout.snapshot, checkout.products
    declared = set(checkout.project.outputs_of(task))
    present = declared_outputs(checkout, task)
    if present == wanted:
        return Restoration(wanted, present)
    discovered = [path for path in outermost(wanted) if enclosing(path, declared) is None]
    present |= list_outputs(
        snapshot, discovered, lambda path: path in wanted or path in products.left_by(task.name)
    )
    if present == wanted:
        return Restoration(wanted, present)
    own = products.left_by(task.name)
    plan, made = Restoration(wanted, present), unpack_listing(result.made)
    occupied: set[str] = set()
    for path, content in sorted(present.items(), reverse=True):
        if wanted.get(path) == content:
            continue
        # Two tasks may take turns at one file, such as a report.
        owners = [own, *map(products.left_by, products.makers_of(path) if path in wanted else ())]
        if path not in occupied and any(each.get(path) == content for each in owners):
            plan.stale[path] = content
            continue
        occupied.add(split(path)[0])
        if path in wanted:
            (plan.obstacles if enclosing(path, declared) is None else plan.displaced).append(path)
        # The task began without the folder, and might have emptied it.
        elif split(path)[0] in made and not (
            products.is_unrelated(task, path)
            or products.is_left_beside(task, path, content)
            or products.is_noise(task, path, result.caches)
            or checkout.inputs.output_patterns(task).excluded.selects(path)
        ):
            plan.obstacles.append(path)
    # A task may make a repository, but a result must not bring hooks into anyone else's.
    plan.obstacles += (
        p for p in wanted if p.lower().endswith("/.git") and p in present and p not in own
    )
    for folder, path in {
        split(path)[0]: path for path in discovered if path not in present
    }.items():
        # The folder of an output that a pattern names is made, as that of a declared one is.
        is_made = checkout.inputs.output_patterns(task).matches(path)
        if snapshot.folder(folder) is None and not _is_real_folder(
            snapshot, folder, may_be_absent=is_made
        ):
            plan.obstacles.append(folder)
    plan.is_needed = bool(plan.stale) or not wanted.items() <= present.items()
    return plan


def _is_real_folder(snapshot: Snapshot, path: str, *, may_be_absent: bool) -> bool:
    absolute = snapshot.contents.absolute(path)
    is_usable = os.path.isdir(absolute) or (may_be_absent and not os.path.lexists(absolute))
    return is_usable and os.path.realpath(absolute) == os.path.normpath(absolute)


def output_digests(checkout: "Checkout", task: Task, listing: Listing) -> dict[str, str]:
    """Each present output, as it is written in the contract, to its digest."""
    project, digests, found = checkout.project, checkout.project.digests, {}
    paths = task.output_paths
    if paths and paths != task.outputs:
        is_excluded = checkout.inputs.output_patterns(task).excluded.selects
        listing = {path: content for path, content in listing.items() if not is_excluded(path)}
    for written, path in zip(paths, project.outputs_of(task), strict=True):
        if path in listing and is_file(listing[path]):
            found[written] = digests.label(listing[path].removesuffix("x"))
        elif path in listing:
            inside = {p: c for p, c in listing.items() if is_within(p, path)}
            found[written] = digests.label(digests.of(pack_listing(inside)))
    return found


def require_contained(project: Project, snapshot: Snapshot, task: Task) -> None:
    """Refuse outputs that a link leads elsewhere, or that hold the contract: runs delete them."""
    for output in project.outputs_of(task):
        for folder in ancestors(output):
            if snapshot.folder(folder) is not None:
                break
            if os.path.islink(absolute := snapshot.contents.absolute(folder)):
                message = f"output {output} of task '{task.name}' lies behind the link {folder}"
                target = relative(os.path.realpath(absolute), project.root)
                raise SykliError(
                    "unsafe-output", message, f"name a real path; it leads to {target}"
                )
        if any(is_within(path, output) for path in project.metadata_paths):
            message = f"output {output} of task '{task.name}' holds the contract or its lock"
            raise SykliError("unsafe-output", message, "name only what the task writes")

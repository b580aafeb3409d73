"""Looks at a task's outputs. A listing maps each path from the Git root to its content."""

import os
from collections.abc import Iterable

from ..contract.model import Task
from ..errors import SykliError
from ..files.contents import FOLDER, UNREADABLE, is_file
from ..files.folders import UNREAD
from ..files.paths import ancestors, is_within, relative
from ..files.snapshot import Snapshot
from ..files.stamps import status_of
from ..project import Project
from ..store.entries import pack_listing

Listing = dict[str, str]


def list_outputs(snapshot: Snapshot, outputs: Iterable[str]) -> Listing:
    """What is at these paths now, each folder before its entries. Links are not followed."""
    contents, listing, pending = snapshot.contents, {}, []
    for path in sorted(outputs):
        if status := status_of(contents.absolute(path)):
            listing[path] = contents.given(path, status)
            if listing[path] == FOLDER:
                pending.append(path)
    for path in pending:
        if (folder := snapshot.other_folder(path, again=True)) is None:
            listing[path] = UNREADABLE
            continue
        prefix = f"{path}/"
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


def output_digests(project: Project, task: Task, listing: Listing) -> dict[str, str]:
    """Each present output, as it is written in the contract, to its digest."""
    digests, found = project.digests, {}
    for written, path in zip(task.outputs, project.outputs_of(task), strict=True):
        if path in listing and is_file(listing[path]):
            found[written] = digests.label(listing[path].removesuffix("x"))
        elif path in listing:
            is_only = len(task.outputs) == 1
            inside = (
                listing if is_only else {p: c for p, c in listing.items() if is_within(p, path)}
            )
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

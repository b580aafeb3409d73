"""Looks at a task's outputs. A listing maps each path from the Git root to its content."""

import os
import stat
from collections.abc import Iterable

from ..contract.model import Task
from ..errors import SykliError
from ..files.contents import is_file
from ..files.paths import ancestors, is_within, relative
from ..files.snapshot import Snapshot
from ..files.stamps import status_of
from ..project import Project
from .entries import pack_listing

Listing = dict[str, str]


def list_outputs(snapshot: Snapshot, outputs: Iterable[str]) -> Listing:
    """What is at these paths now, each folder before its entries. Links are not followed."""
    contents, listing = snapshot.contents, {}
    pending = sorted(outputs, reverse=True)
    while pending:
        path = pending.pop()
        if status := status_of(absolute := contents.absolute(path)):
            listing[path] = contents.given(path, status)
            if stat.S_ISDIR(status.st_mode):
                pending += (f"{path}/{name}" for name in sorted(os.listdir(absolute), reverse=True))
    return listing


def output_digests(project: Project, task: Task, listing: Listing) -> dict[str, str]:
    """Each present output, as it is written in the contract, to its digest."""
    digests, found = project.digests, {}
    for written, path in zip(task.outputs, project.outputs_of(task), strict=True):
        if path in listing and is_file(listing[path]):
            found[written] = digests.label(listing[path].removesuffix("x"))
        elif path in listing:
            inside = {
                p[len(path) :]: content for p, content in listing.items() if is_within(p, path)
            }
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

"""What differs between commits, and which tasks that affects."""

import os
from collections.abc import Sequence

from msgspec import Struct

from sykli_core import Project, plan


class Change(Struct, frozen=True):
    #: Git's letter for it: A, D, M or T.
    status: str
    path: str


def changes_since(project: Project, base: str) -> list[Change]:
    """How HEAD differs from the commit `base`. It needs none of the history between them."""
    # Without the last option, `ignore = all` in .gitmodules would hide a moved submodule.
    options = "-r", "-z", "--name-status", "--no-renames", "--ignore-submodules=none"
    fields = project.git.paths("diff-tree", *options, base, "HEAD", "--")
    return [Change(status, path) for status, path in zip(fields[::2], fields[1::2], strict=True)]


def affected_by(project: Project, tasks: Sequence[str], base: str) -> list[str]:
    paths = [os.path.join(project.root, change.path) for change in changes_since(project, base)]
    # Given the base, the plan also knows which of these files are new or gone.
    return plan(project, tasks, changed=paths, base=base).tasks

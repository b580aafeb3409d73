"""Tells when a task only came across a folder that another task was busy making.

Other tasks' products never count in a listing. A tool may go on into them, as one does that seeks
every `tsconfig.json`. Which folders it meets while they come and go is a matter of timing, so those
do not count either. Files that it uses there do, and so do folders that are at rest.
"""

import os
from collections.abc import Callable, Iterable
from functools import cached_property

from ..checkout.checkout import Checkout
from ..contract.model import Task
from ..files.paths import enclosing, split
from ..interfaces import Access, Observation

#: Gives what the tasks that are still running have done so far.
Others = Callable[[], Iterable[Observation | None]]


class Crawls:
    def __init__(self, checkout: Checkout, task: Task, seen: Observation, others: Others):
        self._checkout, self._task, self._seen, self._others = checkout, task, seen, others

    def met_in_passing(self, absolute: str, path: str) -> bool:
        """`path` is in the work tree, and the task neither read nor wrote it."""
        products = self._checkout.products
        if not (
            self._was_found_by_listing(absolute)
            and products.package_names.isdisjoint(path.split("/"))
            and self._checkout.snapshot.is_ignored(path)
        ):
            return False
        has_moved = absolute in self._seen.unsteady or not (
            absolute in self._seen.before and os.path.isdir(absolute)
        )
        if has_moved and products.is_unrelated(self._task, path):
            return True
        return enclosing(absolute, self._being_made) is not None

    def _was_found_by_listing(self, absolute: str) -> bool:
        seen, (parent, name) = self._seen, split(absolute)
        if parent not in seen.listings:
            return False
        if (access := seen.accesses.get(absolute, 0)) & Access.LIST:
            return any({parent, absolute} <= folders for folders in seen.listed.values())
        # It had gone by the time that the task came to it, or only its name was seen.
        return not access or (absolute not in seen.before and f"{name}/" in seen.listings[parent])

    @cached_property
    def _being_made(self) -> set[str]:
        """A task that is running at the same time is not one that this task is after."""
        return {
            path
            for seen in filter(None, self._others())
            for path, access in seen.accesses.items()
            if access & Access.REPLACE
        }

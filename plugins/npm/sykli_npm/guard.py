"""`tsc --build` and `eslint --cache` pass over a changed file that has an old time."""

import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from sykli_core import Task
from sykli_core.ecosystems import MtimeGuard

if TYPE_CHECKING:
    from sykli_core import Checkout

# Compiled on first use: a run of hits loads this guard and never asks it.
_RUNNERS = r"(?<![\w-])(?:p?np[mx]|yarn|bunx?|(?:vue-)?tsc|eslint)(?![\w-])"
#: Where npm, pnpm and Yarn record what they have installed.
_RECORDS = (".package-lock.json", ".pnpm/lock.yaml", ".yarn-integrity", ".yarn-state.yml")


class NpmGuard(MtimeGuard):
    def trusts_mtimes(self, checkout: "Checkout", task: Task) -> bool:
        return bool(re.search(_RUNNERS, task.command))

    def after_task(self, checkout: "Checkout", task: Task) -> Iterable[str]:
        """No observer looks into node_modules, and an install may come after its lockfile."""
        if not re.search(_RUNNERS, task.command):
            return ()
        project = checkout.project
        steps = project.folder_of(task).split("/")
        for depth in range(len(steps), -1, -1):
            folder = "/".join([*filter(None, steps[:depth]), "node_modules"])
            paths = (f"{folder}/{name}" for name in _RECORDS)
            if found := [p for p in paths if os.path.isfile(os.path.join(project.root, p))]:
                return found
        return ()

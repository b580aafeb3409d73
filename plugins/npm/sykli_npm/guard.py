"""Guards tasks that run JavaScript tools.

`tsc --build` and `eslint --cache` pass over a changed file that has an old time. And git ignores
node_modules, so no observer sees that a task depends on what is installed there.
"""

import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from sykli_core import Task, join
from sykli_core.ecosystems import (
    Dependencies,
    DependencyGuard,
    Layout,
    MtimeGuard,
    ancestors,
    reachable,
)

from . import SOURCES

if TYPE_CHECKING:
    from sykli_core import Checkout

#: Programs that are, or may start, such a tool.
_RUNNERS = r"(?<![\w-])(?:p?np[mx]|yarn|bunx?|make|(?:vue-)?tsc|eslint)(?![\w-])"
#: Where npm, pnpm and Yarn record what they have installed.
_RECORDS = (".package-lock.json", ".pnpm/lock.yaml", ".yarn-integrity", ".yarn-state.yml")


class NpmGuard(DependencyGuard, MtimeGuard):
    manifests = ("package.json",)
    sources = tuple(suffix for suffix in SOURCES if suffix != ".json")

    def runs_tool(self, task: Task) -> bool:
        return bool(re.search(_RUNNERS, task.command))

    def trusts_mtimes(self, checkout: "Checkout", task: Task) -> bool:
        return self.runs_tool(task)

    def read_dependencies(self, layout: Layout) -> Dependencies:
        from .workspaces import find_workspaces

        needs = {f: each.needs(f) for each in find_workspaces(layout) for f in each.packages}
        return lambda task: reachable(needs, [join("", task.workdir or "")])

    def after_task(self, checkout: "Checkout", task: Task) -> Iterable[str]:
        records = _install_records(checkout, task) if self.runs_tool(task) else ()
        return [*records, *super().after_task(checkout, task)]


def _install_records(checkout: "Checkout", task: Task) -> list[str]:
    """The records in the nearest node_modules. An install may come later than its lockfile."""
    project = checkout.project
    start = project.folder_of(task)
    for folder in (start, *ancestors(start)):
        paths = (join(folder, f"node_modules/{name}") for name in _RECORDS)
        if found := [path for path in paths if os.path.isfile(os.path.join(project.root, path))]:
            return found
    return []

"""Counts the local modules that a task has come to depend on since `init`."""

import re

from sykli_core import Task, join
from sykli_core.ecosystems import Dependencies, DependencyGuard, Layout, reachable

from . import SOURCES


class GoGuard(DependencyGuard):
    manifests, sources = ("go.mod",), SOURCES

    def runs_tool(self, task: Task) -> bool:
        return bool(re.search(r"\bgo (?:vet|test|build|run)\b", task.command))

    def read_dependencies(self, layout: Layout) -> Dependencies:
        from .modules import Modules

        needs = Modules(layout).needs
        return lambda task: reachable(needs, [join("", task.workdir or "")])

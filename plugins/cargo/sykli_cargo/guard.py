"""Makes Cargo and Clippy see every change."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from sykli_core import Task, is_within, join
from sykli_core.ecosystems import Dependencies, DependencyGuard, Layout, MtimeGuard

from .coverage import CARGO_COMMAND

if TYPE_CHECKING:
    from sykli_core import Checkout


class CargoGuard(DependencyGuard, MtimeGuard):
    manifests, sources = ("Cargo.toml",), (".rs",)

    def __init__(self) -> None:
        super().__init__()
        self._has_checked_clippy = False
        self._touched: set[str] = set()

    def trusts_mtimes(self, checkout: "Checkout", task: Task) -> bool:
        # A script or a Makefile can run Cargo too.
        return bool(CARGO_COMMAND.search(task.command)) or any(
            path.endswith(".rs") for path in checkout.inputs_of(task)
        )

    def before_task(self, checkout: "Checkout", task: Task, changed: Sequence[str] | None) -> None:
        from .builds import build_folder

        super().before_task(checkout, task, changed)
        if not self._has_checked_clippy:
            self._has_checked_clippy = True
            with suppress(OSError):
                self.touch(checkout, _manifests_older_than_clippy_settings(checkout))
        root = checkout.project.root
        if self.trusts_mtimes(checkout, task) and not build_folder(checkout, task).is_relative_to(
            root
        ):
            # Cargo would compare these files with what another checkout built there.
            paths = {*checkout.inputs_of(task), *checkout.reads_of(task)} - self._touched
            self.touch(checkout, paths)
            self._touched |= paths

    def runs_tool(self, task: Task) -> bool:
        # rustfmt reads neither dependencies nor embedded files.
        return len(CARGO_COMMAND.findall(task.command)) > task.command.count("cargo fmt")

    def read_dependencies(self, layout: Layout) -> Dependencies:
        from .workspaces import Manifests

        workspaces = Manifests(layout).workspaces()

        def dependencies(task: Task) -> Iterator[str]:
            named = re.findall(r" (?:-p|--package)[ =]([\w-]+)", task.command)
            workdir = join("", task.workdir or "")
            for workspace in (each for each in workspaces if is_within(workdir, each.folder)):
                for folder, name in workspace.members.items():
                    if name in named or (not named and folder == workdir):
                        yield from workspace.folders_for(folder) - {folder}

        return dependencies

    def after_task(self, checkout: "Checkout", task: Task) -> Iterable[str]:
        from .builds import compiled_files

        compiled = compiled_files(checkout, task) if self.runs_tool(task) else ()
        return [*compiled, *super().after_task(checkout, task)]


def _manifests_older_than_clippy_settings(checkout: "Checkout") -> list[str]:
    """Clippy overlooks settings that are new since it last ran, until a manifest is touched."""
    root, files = checkout.project.root, list(checkout.files())
    settings = (os.stat(f"{root}/{path}") for path in files if path.endswith("clippy.toml"))
    newest = max((status.st_ctime_ns for status in settings), default=0)
    manifests = (path for path in files if path.endswith("Cargo.toml"))
    return [path for path in manifests if os.stat(f"{root}/{path}").st_mtime_ns < newest]

"""Keeps Cargo's habits from turning into a wrong pass."""

import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from sykli_core import Refusal, SykliError, Task, counted, join
from sykli_core.ecosystems import MtimeGuard

from .coverage import must_be_declared

if TYPE_CHECKING:
    from sykli_core import Checkout

_CARGO = re.compile(r"(?<![\w-])cargo(?![\w-])")


class CargoGuard(MtimeGuard):
    def refusal(self, checkout: "Checkout") -> Refusal | None:
        project = checkout.project
        manifest = join(project.prefix, "Cargo.toml")
        if not os.path.isfile(os.path.join(project.root, manifest)) or not any(
            _CARGO.search(task.command) or _names(checkout, task, manifest)
            for task in project.contract.tasks
        ):
            return None
        start = len(project.prefix) + bool(project.prefix)
        missing = sorted(
            path
            for path in checkout.undeclared_files(project.prefix)
            if must_be_declared(path[start:]) and path != project.metadata_paths[0]
        )
        if not missing:
            return None
        message = f"no task declares {counted(len(missing), 'file')} that Cargo may read"
        hint = "run `sykli init --update`, or add each to a task's inputs and run `sykli lock`"
        error = SykliError("cargo-missing-inputs", message, hint, missing)
        return Refusal("cargo_missing_inputs", error)

    def trusts_mtimes(self, checkout: "Checkout", task: Task) -> bool:
        # A script or a Makefile can run Cargo too.
        return bool(_CARGO.search(task.command)) or any(
            path.endswith(".rs") for path in checkout.inputs_of(task)
        )

    def shares_builds(self, checkout: "Checkout", task: Task) -> bool:
        from .builds import build_folder

        root = checkout.project.root
        return os.path.relpath(build_folder(checkout, task), root).startswith(os.pardir)

    def after_task(self, checkout: "Checkout", task: Task) -> Iterable[str]:
        from .builds import compiled_files

        # rustfmt reads no file that the code embeds.
        builds = len(_CARGO.findall(task.command)) > task.command.count("cargo fmt")
        return compiled_files(checkout, task) if builds else ()


def _names(checkout: "Checkout", task: Task, manifest: str) -> bool:
    """Whether a task declares the manifest on purpose, and not merely through `**`."""
    folder = checkout.project.folder_of(task)
    return any(
        entry.endswith("Cargo.toml") and join(folder, entry.removeprefix("?")) == manifest
        for entry in task.inputs
    )

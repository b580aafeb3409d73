"""Finds Cargo's build folder, and what the dep-info files in it say that a build read."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sykli_core import Task

if TYPE_CHECKING:
    from sykli_core import Checkout


def build_folder(checkout: "Checkout", task: Task) -> Path:
    """Where Cargo keeps what it compiles for this task."""
    env, start = checkout.environment_of(task), _workdir(checkout, task)
    home = Path(env.get("CARGO_HOME") or os.path.join(env.get("HOME", ""), ".cargo"))
    configs = [*(folder / ".cargo" for folder in (start, *start.parents)), home]
    for key, variables in (
        ("build-dir", ["CARGO_BUILD_BUILD_DIR"]),
        ("target-dir", ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"]),
    ):
        values = [(start, env[name]) for name in variables if env.get(name)]
        values += ((each.parent, value) for each in configs if (value := _setting(each, key)))
        for base, value in values[:1]:
            value = value.replace("{workspace-root}", str(_workspace_root(checkout, task)))
            return Path(os.path.realpath(base / value.replace("{cargo-cache-home}", str(home))))
    return Path(os.path.realpath(_workspace_root(checkout, task) / "target"))


def compiled_files(checkout: "Checkout", task: Task) -> Iterator[str]:
    """What went into the crates whose root the task declares, as paths from the Git root.

    A warm build only stats an embedded file, so no observer would see it.
    """
    root, workspace = checkout.project.root, _workspace_root(checkout, task)
    folder, inputs = build_folder(checkout, task), checkout.inputs_of(task)
    built = os.path.relpath(folder, root).replace(os.sep, "/") + "/"
    for pattern in ("*/deps/*.d", "*/*/deps/*.d", "*/build/*/*.d"):
        for file in folder.glob(pattern):
            paths = (
                os.path.relpath(workspace / each, root).replace(os.sep, "/")
                for each in _prerequisites(file)
            )
            if next(paths, None) in inputs:
                yield from (path for path in paths if not path.startswith(("../", built)))


def _prerequisites(file: Path) -> list[str]:
    """The files after the colon of the first rule. The crate's root comes first."""
    with suppress(OSError), open(file, "rb") as lines:
        rule = os.fsdecode(lines.readline()).partition(": ")[2]
        return [word.replace("\\ ", " ") for word in re.findall(r"(?:\\ |\S)+", rule)]
    return []


def _setting(folder: Path, key: str) -> str | None:
    for name in ("config", "config.toml"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            return str(tomllib.loads((folder / name).read_text("utf-8-sig"))["build"][key])
    return None


def _workdir(checkout: "Checkout", task: Task) -> Path:
    return Path(checkout.project.root, checkout.project.folder_of(task))


def _workspace_root(checkout: "Checkout", task: Task) -> Path:
    """After a build, the nearest folder with a lockfile."""
    start = _workdir(checkout, task)
    inside = (
        each for each in (start, *start.parents) if each.is_relative_to(checkout.project.root)
    )
    return next((each for each in inside if (each / "Cargo.lock").is_file()), start)

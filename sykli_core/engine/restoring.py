"""Changes a task's outputs on disk: clears them for a run, or makes them what was stored."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from itertools import count
from typing import BinaryIO

from ..contract.model import Task
from ..errors import abridge
from ..files.contents import FOLDER, LINK, SPECIAL, is_file
from ..files.paths import split
from .checkout import Checkout
from .entries import Damage, Result, copy_checked, unpack_listing
from .outputs import Listing, list_outputs, require_contained
from .store import Stored

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


def check_stored(checkout: Checkout, task: Task, stored: Stored, present: Listing) -> None:
    """Raise `Damage` if restoring over `present` would fail for the entry's own fault."""
    with checkout.store.reading(stored) as stream:
        for _, size, _, digest in _needed(checkout, task, stored.result, present, stream):
            copy_checked(stream, size, digest, checkout.project.digests, len)


def _needed(
    checkout: Checkout, task: Task, result: Result, present: Listing, stream: BinaryIO
) -> Iterator[tuple[str, int, int, str]]:
    """The path, size, mode and digest of each file to write, with `stream` at its bytes."""
    wanted, outputs = unpack_listing(result.outputs), checkout.project.outputs_of(task)
    files = [path for path, content in wanted.items() if is_file(content)]
    sizes = [result.log_size, *(size for size, _ in result.files)]
    if len(files) != len(result.files) or min(sizes) < 0 or not wanted.keys() >= set(outputs):
        raise Damage("entry_invalid")
    seen = set()
    for path, content in wanted.items():
        # Every path is an output, or a plain name in a folder of the entry; never behind a link.
        folder, name = split(path)
        is_plain = name not in ("", ".", "..") and (os.sep == "/" or not {"\\", ":"} & set(name))
        if not (path in outputs or (folder in seen and is_plain)) or content in (SPECIAL, LINK):
            raise Damage("entry_invalid")
        if content == FOLDER:
            seen.add(path)
    position = stream.tell() + result.log_size
    if position + sum(sizes[1:]) > stream.seek(0, os.SEEK_END):
        raise Damage("artifact_missing")
    for path, (size, mode) in zip(files, result.files, strict=True):
        if present.get(path) != wanted[path]:
            stream.seek(position)
            mode = mode & 0o677 | (0o100 if wanted[path].endswith("x") else 0)
            yield path, size, mode, wanted[path].removesuffix("x")
        position += size


class Restorer:
    """Use it only while holding the checkout's lock."""

    def __init__(self, checkout: Checkout, notice: Callable[[str], None]):
        self._checkout, self._notice = checkout, notice
        self._absolute = checkout.snapshot.contents.absolute
        self._staging = os.path.join(checkout.project.state_folder, "staging")
        shutil.rmtree(self._staging, ignore_errors=True)
        checkout.project.make_state_folder("staging")
        self._numbers = count()

    def clear(self, task: Task) -> None:
        """Remove the outputs, so that nothing stale can pass for the task's work."""
        outputs = self._checkout.project.outputs_of(task)
        require_contained(self._checkout.project, self._checkout.snapshot, task)
        self._remove(task, list_outputs(self._checkout.snapshot, outputs))

    def restore(self, task: Task, stored: Stored, present: Listing) -> None:
        """Raises `Damage` before any output is touched."""
        checkout, staged = self._checkout, {}
        require_contained(checkout.project, checkout.snapshot, task)
        try:
            with checkout.store.reading(stored) as stream:
                for path, size, mode, digest in _needed(
                    checkout, task, stored.result, present, stream
                ):
                    staged[path] = f"{self._staging}/{next(self._numbers)}"
                    with open(
                        os.open(staged[path], _CREATE, mode), "wb", buffering=1 << 16
                    ) as file:
                        copy_checked(stream, size, digest, checkout.project.digests, file.write)
            wanted = unpack_listing(stored.result.outputs)
            self._remove(
                task, {p: content for p, content in present.items() if wanted.get(p) != content}
            )
            for output in checkout.project.outputs_of(task):
                os.makedirs(os.path.dirname(self._absolute(output)), exist_ok=True)
            for path, content in wanted.items():
                if path in staged:
                    shutil.move(staged.pop(path), self._absolute(path))
                elif present.get(path) != content and content == FOLDER:
                    os.mkdir(self._absolute(path))
                elif present.get(path) != content:
                    os.symlink(content.removeprefix(LINK), self._absolute(path))
        finally:
            for leftover in staged.values():
                if os.path.exists(leftover):
                    os.unlink(leftover)

    def _remove(self, task: Task, listing: Listing) -> None:
        displaced = self._displace(task, listing) if listing else set()
        for path, content in reversed(listing.items()):
            if path not in displaced:
                (os.rmdir if content == FOLDER else os.unlink)(self._absolute(path))

    def _displace(self, task: Task, listing: Listing) -> set[str]:
        """Move aside the files that may be a person's work and exist nowhere else."""
        left = unpack_listing(self._checkout.history(task).outputs)
        foreign = [
            p for p, content in listing.items() if content not in (FOLDER, SPECIAL, left.get(p))
        ]
        precious = self._unknown_to_git(self._not_ignored(foreign))
        if precious:
            place = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
            for path in precious:
                folder = self._checkout.project.make_state_folder(
                    "displaced", place, split(path)[0]
                )
                shutil.move(self._absolute(path), os.path.join(folder, split(path)[1]))
            self._notice(
                f"moved {abridge(precious)} to .sykli/displaced/{place}/: "
                f"task '{task.name}' replaces its outputs, and git holds no copy"
            )
        return set(precious)

    def _not_ignored(self, paths: list[str]) -> list[str]:
        snapshot = self._checkout.snapshot
        kept = [path for path in paths if not snapshot.is_known_ignored(path)]
        repository = snapshot.repositories[""]
        ignored = repository.ignored(
            [p for p in kept if snapshot.repositories.holding(p) is repository]
        )
        return [path for path in kept if path not in ignored]

    def _unknown_to_git(self, paths: list[str]) -> list[str]:
        if not paths:
            return paths
        from ..files.trees import HeadTree, hash_files

        git, snapshot = self._checkout.project.git, self._checkout.snapshot
        own = [
            p
            for p in paths
            if not snapshot.repositories.holding(p).folder and "/.git/" not in f"{p}/"
        ]
        snapshot.contents.own_reads += own
        entries = hash_files(git, own, HeadTree(git, git.head_tree, own))
        ids = {path: entry.split()[1] for path, entry in entries.items() if entry}
        answer = git.output("cat-file", "--batch-check", stdin="\n".join(ids.values()).encode())
        held = {
            path for path, line in zip(ids, answer.splitlines(), strict=True) if b" blob " in line
        }
        return [path for path in paths if path not in held]

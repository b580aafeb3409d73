"""Changes a task's outputs on disk: clears them for a run, or makes them what was stored."""

import os
import stat
import time
from collections.abc import Callable
from itertools import count

from ..checkout.checkout import Checkout
from ..checkout.outputs import Listing, list_outputs, require_contained
from ..contract.model import Task
from ..files.contents import FOLDER, LINK, SPECIAL, is_file
from ..files.paths import split
from ..store.entries import unpack_listing
from ..store.store import Stored
from ..store.unpacking import StoredOutputs
from ..wording import abridge

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


class Restorer:
    """Use it only while holding the checkout's lock."""

    def __init__(self, checkout: Checkout, notice: Callable[[str], None]):
        self._checkout, self._notice = checkout, notice
        self._absolute = checkout.snapshot.contents.absolute
        self._staging = os.path.join(checkout.project.state_folder, "staging")
        self._empty_staging()
        self._numbers = count()

    def clear(self, task: Task, *, are_own: bool = False) -> None:
        """Remove the outputs, so that nothing stale can pass for the task's work."""
        outputs = self._checkout.project.outputs_of(task)
        require_contained(self._checkout.project, self._checkout.snapshot, task)
        listing = list_outputs(self._checkout.snapshot, outputs)
        self._unlock_folders(listing)
        self._remove(task, listing, are_own=are_own)

    def restore(self, task: Task, stored: Stored, present: Listing) -> None:
        """Raises `Damage` before any output is touched."""
        checkout = self._checkout
        require_contained(checkout.project, checkout.snapshot, task)
        try:
            with checkout.store.outputs(stored, checkout.project.outputs_of(task)) as outputs:
                wanted, moves = outputs.listing, self._stage(outputs, present)
        except BaseException:
            self._empty_staging()
            raise
        self._unlock_folders(present)
        self._remove(task, {path: now for path, now in present.items() if wanted.get(path) != now})
        for path, staged in moves.items():
            _move(staged, self._absolute(path))

    def _stage(self, outputs: StoredOutputs, present: Listing) -> dict[str, str]:
        """Build what is missing out of sight. Returns what to move: a new folder goes whole."""
        places: dict[str, str] = {}
        moves = {}
        for path, content in outputs.listing.items():
            if present.get(path) == content:
                continue
            folder, name = split(path)
            if folder in places:
                place = places[path] = f"{places[folder]}/{name}"
            else:
                place = places[path] = moves[path] = f"{self._staging}/{next(self._numbers)}"
            if content == FOLDER:
                os.mkdir(place)
            elif not is_file(content):
                os.symlink(content.removeprefix(LINK), place)
            else:
                with open(
                    os.open(place, _CREATE, outputs.mode(path)), "wb", buffering=1024
                ) as file:
                    outputs.copy(path, file.write)
        return moves

    def _empty_staging(self) -> None:
        if os.listdir(self._checkout.project.make_state_folder("staging")):
            import shutil

            shutil.rmtree(self._staging, ignore_errors=True)
            self._checkout.project.make_state_folder("staging")

    def _unlock_folders(self, listing: Listing) -> None:
        """Some tools leave their folders read-only."""
        for path, content in listing.items():
            if content == FOLDER and not os.access(folder := self._absolute(path), os.W_OK):
                os.chmod(folder, os.stat(folder).st_mode | stat.S_IWUSR)

    def _remove(self, task: Task, listing: Listing, *, are_own: bool = False) -> None:
        displaced = self._displace(task, listing) if listing and not are_own else set()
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
                _move(self._absolute(path), os.path.join(folder, split(path)[1]))
            self._notice(
                f"moved {abridge(sorted(precious))} to .sykli/displaced/{place}/: "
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


def _move(source: str, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    try:
        os.rename(source, target)
    except OSError:  # It is on another file system. Only then is shutil worth its import.
        import shutil

        shutil.move(source, target)

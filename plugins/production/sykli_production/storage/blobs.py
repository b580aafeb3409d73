"""Artifacts, kept by content. Stored bytes are checked whenever they are used."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Literal

import msgspec

from sykli_core import SykliError, canonical_json, write_atomically

from ..contract.model import ArtifactType, Directory, Executable, SourceTree, Strict
from ..contract.validation import is_plain_path
from .identity import SHA256, short

_CHUNK_BYTES = 1 << 18
_DIGEST = re.compile("[0-9a-f]{64}")


class Artifact(Strict, frozen=True):
    content: str
    type: ArtifactType

    @property
    def is_tree(self) -> bool:
        return isinstance(self.type, SourceTree | Directory)


class Entry(Strict, frozen=True, omit_defaults=True):
    content: str
    executable: bool
    #: The text of a symbolic link, which stays inside its tree. `content` is then empty.
    link: str | None = None


class Tree(Strict, frozen=True):
    schema: Literal["sykli-tree.v1"]
    entries: dict[str, Entry]


class Blobs:
    def __init__(self, folder: str):
        self.folder = folder

    def path(self, digest: str) -> str:
        if not _DIGEST.fullmatch(digest):
            raise _unavailable(digest, "has no valid digest")
        return f"{self.folder}/{digest}"

    def put_file(self, path: str) -> Entry:
        mode = os.lstat(path).st_mode
        if not stat.S_ISREG(mode):
            raise SykliError("not-a-file", f"{path} is not a regular file", "leave it out")
        digest = SHA256.of_file(path)
        changed = SykliError("source-changed", f"{path} changed while it was read", "try again")
        self._put(digest, _checked_chunks(path, digest, changed), mode)
        return Entry(digest, bool(mode & stat.S_IXUSR))

    def put_tree(self, folder: str, paths: Iterable[str]) -> str:
        entries = {}
        for path in paths:
            file = os.path.join(folder, path)
            is_link = os.path.islink(file)
            entries[path] = _link_entry(folder, path) if is_link else self.put_file(file)
        try:
            listing = canonical_json(Tree("sykli-tree.v1", entries))
        except UnicodeEncodeError as error:
            message = f"the name {error.object} is not UTF-8"
            raise SykliError("invalid-name", message, "rename the file") from None
        self._put(digest := SHA256.of(listing), [listing], 0o444)
        return digest

    def fault(self, artifact: Artifact) -> str | None:
        """What is missing or altered among the artifact's stored bytes; None if they are whole."""
        try:
            if artifact.is_tree:
                entries = self.entries(artifact).values()
                digests = {entry.content for entry in entries if entry.link is None}
            else:
                digests = {artifact.content}
            for digest in digests:
                self._require(digest)
        except SykliError as error:
            return error.message
        return None

    def entries(self, tree: Artifact) -> dict[str, Entry]:
        try:
            entries = msgspec.json.decode(b"".join(self._read(tree.content)), type=Tree).entries
        except (msgspec.DecodeError, UnicodeError):
            raise _unavailable(tree.content, "is not a tree") from None
        if not all(map(is_plain_path, entries)):
            raise _unavailable(tree.content, "names a path outside itself")
        return entries

    def copy_out(self, artifact: Artifact, destination: str) -> None:
        """Make a fresh copy at `destination`, which must not exist."""
        if artifact.is_tree:
            os.mkdir(destination)
            self.copy_entries(self.entries(artifact), destination)
        else:
            is_program = isinstance(artifact.type, Executable)
            self._copy_file(Entry(artifact.content, is_program), destination)

    def copy_entries(self, entries: dict[str, Entry], folder: str) -> None:
        # All folders come first, so that nothing is ever written through a link.
        for parent in {os.path.dirname(path) for path in entries}:
            os.makedirs(os.path.join(folder, parent), exist_ok=True)
        for path, entry in entries.items():
            if entry.link is None:
                self._copy_file(entry, os.path.join(folder, path))
            else:
                os.symlink(entry.link, os.path.join(folder, path))

    def _copy_file(self, entry: Entry, destination: str) -> None:
        mode = 0o777 if entry.executable else 0o666
        with open(os.open(destination, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.writelines(self._read(entry.content))

    def _put(self, digest: str, chunks: Iterable[bytes], mode: int) -> None:
        path = self.path(digest)
        try:
            self._require(digest)
            mode |= os.stat(path).st_mode
        except SykliError:
            os.makedirs(self.folder, exist_ok=True)
            write_atomically(path, chunks)
        # A program can be run where it lies, and a private file stays private.
        with suppress(PermissionError):  # Another user stored it first.
            os.chmod(path, mode & 0o555)

    def _require(self, digest: str) -> None:
        for _ in self._read(digest):
            pass

    def _read(self, digest: str) -> Iterator[bytes]:
        try:
            yield from _checked_chunks(
                self.path(digest), digest, _unavailable(digest, "is altered")
            )
        except OSError as error:
            raise _unavailable(digest, f"cannot be read: {error.strerror}") from None


def _unavailable(digest: str, how: str) -> SykliError:
    hint = "produce the same source again, or retry the operation that made the blob"
    return SykliError("artifact-unavailable", f"the stored blob {short(digest)} {how}", hint)


def _checked_chunks(path: str, digest: str, mismatch: SykliError) -> Iterator[bytes]:
    state = SHA256.new(b"")
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(_CHUNK_BYTES):
            state.update(chunk)
            yield chunk
    if state.hexdigest() != digest:
        raise mismatch


def _link_entry(folder: str, path: str) -> Entry:
    text = os.readlink(file := os.path.join(folder, path))
    as_written = os.path.normpath(os.path.join(os.path.dirname(path), text))
    as_followed = os.path.relpath(os.path.realpath(file), os.path.realpath(folder))
    if any(way.partition("/")[0] in ("", "..") for way in (as_written, as_followed)):
        message = f"{path} is a link to {text}, which a copy of its folder would not hold"
        raise SykliError("link-leaves-tree", message, "make it a copy, or leave it out")
    return Entry("", False, text)

"""The bytes of a stored result: a checksum line, a header, the log, then each output file.

An entry may come from a damaged disk or another machine, so nothing in it is believed unchecked.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import BinaryIO

import msgspec

from ..documents import MEBIBYTE
from ..files.contents import is_file
from ..hashing import Digests
from ..interfaces import Cache

_MAGIC = b"sykli-entry.v1"
_HEADER_LIMIT = 512 * MEBIBYTE


class Damage(Exception):
    """An entry that cannot be used. The argument is the code that `plan` shows."""


class Result(msgspec.Struct, frozen=True, gc=False):
    """The header of an entry: one pass of one task."""

    key: str
    #: What the tasks after it put in their keys.
    identity: str
    #: The file name of the receipt of the run that made it.
    receipt: str
    started_at_ms: int
    duration_ms: int
    #: Packed listings of the undeclared files that it read, and of its outputs.
    reads: bytes
    outputs: bytes
    #: The size and permissions of each regular file among the outputs, in order.
    files: list[tuple[int, int]]
    log_size: int
    log_digest: str
    #: A packed listing of the files other than outputs that it wrote, if tasks come after it.
    left: bytes = b""
    #: A packed listing of its searches among undeclared files, with the digest of each one's names.
    searches: bytes = b""
    #: None if this machine made it. A shared entry and its copies have bytes, empty if unsigned.
    signature: bytes | None = None

    def signed_part(self) -> bytes:
        """What a signature covers: the key, and the digest of every other byte of the entry."""
        return msgspec.msgpack.encode(msgspec.structs.replace(self, signature=None))


_decode = msgspec.msgpack.Decoder(Result).decode


def pack_listing(listing: dict[str, str]) -> bytes:
    """Paths and contents as bytes, since file names need not be UTF-8."""
    fields = chain(chain.from_iterable(listing.items()), [""])
    return "\0".join(fields).encode(errors="surrogateescape")


def unpack_listing(packed: bytes) -> dict[str, str]:
    fields = packed.decode(errors="surrogateescape").split("\0")
    return dict(zip(fields[::2], fields[1::2], strict=False))


def write_entry(
    result: Result, log: bytes, files: Iterable[str], digests: Digests
) -> Iterator[bytes]:
    header = msgspec.msgpack.encode(result)
    yield b"%s %d %s\n%s" % (_MAGIC, len(header), digests.of(header).encode(), header)
    yield log
    for path, (size, _) in zip(files, result.files, strict=True):
        with open(path, "rb", buffering=0) as file:
            yield from read_exactly(file, size)


def read_result(stream: BinaryIO, key: str, digests: Digests) -> Result:
    """Read the header, leaving `stream` at the log."""
    try:
        magic, size, checksum = stream.readline(256).split()
        if magic == _MAGIC and 0 < int(size) < _HEADER_LIMIT:
            header = stream.read(int(size))
            if digests.of(header).encode() == checksum and (result := _decode(header)).key == key:
                return result
    except OSError:
        raise Damage("entry_unreadable") from None
    except (ValueError, msgspec.DecodeError):
        pass
    raise Damage("entry_invalid")


def read_exactly(stream: BinaryIO, size: int) -> Iterator[bytes]:
    while size > 0:
        if not (chunk := stream.read(min(size, MEBIBYTE))):
            raise Damage("artifact_missing")
        size -= len(chunk)
        yield chunk


def copy_checked(
    stream: BinaryIO, size: int, digest: str, digests: Digests, write: Callable[[bytes], object]
) -> None:
    """Pass the next `size` bytes to `write`, then raise if they were not the right ones."""
    state = digests.new(b"")
    for chunk in read_exactly(stream, size):
        state.update(chunk)
        write(chunk)
    if state.hexdigest() != digest:
        raise Damage("artifact_invalid")


def is_sound_entry(cache: Cache, key: str, digests: Digests) -> bool:
    """Whether every byte of an entry is as it was stored."""
    try:
        if (stream := cache.get(key)) is None:
            return False
        with stream:
            result = read_result(stream, key, digests)
            copy_checked(stream, result.log_size, result.log_digest, digests, len)
            contents = filter(is_file, unpack_listing(result.outputs).values())
            for content, (size, _) in zip(contents, result.files, strict=True):
                copy_checked(stream, size, content.removesuffix("x"), digests, len)
    except (Damage, OSError, ValueError):
        return False
    return True

"""The bytes of what a cache holds: a line with a checksum, a header, and perhaps a body.

There are three kinds of entry. A *manifest*, under a task's key, lists that key's results. A *part*
is a piece of a trace, and a *payload* holds a result's log and files. Those two are named by their
checksums, so equal ones are kept once.

An entry may come from a damaged disk or another machine, so nothing in it is believed unchecked.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import BinaryIO, Literal, TypeVar

import msgspec

from ..documents import MEBIBYTE
from ..files.contents import is_file
from ..hashing import Digests
from ..interfaces import Cache
from ..receipt import TestSummary

T = TypeVar("T")
MANIFEST, PART, PAYLOAD = b"manifest", b"part", b"payload"
_MAGIC = b"sykli-entry.v2"
_HEADER_LIMIT = 512 * MEBIBYTE
#: A packed listing; or, without any NUL, the name of the part that holds it.
Part = bytes


class UnusableEntry(Exception):
    """An entry that cannot be used. The argument is the code that `plan` shows."""


class Result(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """One pass of one task."""

    key: str = ""
    #: What the tasks after it put in their keys.
    identity: str = ""
    #: The file name of the receipt of the run that made it.
    receipt: str = ""
    started_at_ms: int = 0
    duration_ms: int = 0
    evidence: Literal["trace", "incomplete", "blind"] = "trace"
    #: Why it has no complete trace, and whether that lies with the task and not with the machine.
    why_blind: str | None = None
    is_untraceable: bool = False
    #: The digest of all that the blind rule counts, if that applies.
    blind: str | None = None
    trace: tuple[Part, ...] = ()
    #: The rest of the trace, which means something only on the `machine` that took it.
    local_trace: tuple[Part, ...] = ()
    machine: str = ""
    #: With `tools`, PATH is not in the key. This is the value that it had, and a packed listing of
    #: the programs that the task sought on it.
    search_path: bytes = b""
    programs: bytes = b""
    #: Names that its tools keep caches under, or paths that start with `./`.
    caches: tuple[str, ...] = ()
    #: The git-ignored files that `verify` must find, and the other machines that it talked to.
    ignored_reads: bytes = b""
    connections: tuple[str, ...] = ()
    outputs: Part = b""
    #: The folders among the outputs that it began without, packed.
    made: bytes = b""
    #: The files that it changed in place, packed. They are checked, and never restored.
    edited: bytes = b""
    #: The counts of its tests, and a listing of each one's outcome.
    tests: TestSummary | None = None
    test_outcomes: Part = b""
    #: The checkout's path, if the outputs hold it. Only that checkout can use them.
    root: bytes = b""
    payload: str = ""
    is_private: bool = False
    #: None if this machine made it. A shared result and its copies have bytes, empty if unsigned.
    signature: bytes | None = None

    def signed_part(self) -> bytes:
        """What a signature covers. The rest of the result is named here by its digests."""
        return msgspec.msgpack.encode(msgspec.structs.replace(self, signature=None))


class Payload(msgspec.Struct, frozen=True, gc=False):
    """The header before a log and the bytes of each output file."""

    log_size: int
    log_digest: str
    outputs: bytes
    #: The size and permissions of each output, in order.
    sizes: list[int]
    modes: list[int]


decode_manifest = msgspec.msgpack.Decoder(list[Result]).decode
decode_payload = msgspec.msgpack.Decoder(Payload).decode


def pack_listing(listing: dict[str, str]) -> bytes:
    """Paths and contents as bytes, since file names need not be UTF-8."""
    fields = chain(chain.from_iterable(listing.items()), [""])
    return "\0".join(fields).encode(errors="surrogateescape")


def unpack_listing(packed: bytes) -> dict[str, str]:
    fields = packed.decode(errors="surrogateescape").split("\0")
    return dict(zip(fields[::2], fields[1::2], strict=False))


def frame(kind: bytes, header: bytes, digests: Digests) -> bytes:
    return b"%s %s %d %s\n%s" % (_MAGIC, kind, len(header), digests.of(header).encode(), header)


def read_header(stream: BinaryIO, key: str, digests: Digests, decode: Callable[[bytes], T]) -> T:
    """Leaves `stream` at the body."""
    try:
        magic, kind, size, checksum = stream.readline(256).split()
        if magic == _MAGIC and 0 < int(size) < _HEADER_LIMIT:
            header = stream.read(int(size))
            is_named_right = (kind == MANIFEST) == (decode is decode_manifest) and (
                kind == MANIFEST or checksum == key.encode()
            )
            if is_named_right and digests.of(header).encode() == checksum:
                return decode(header)
    except (ValueError, msgspec.DecodeError):
        pass
    raise UnusableEntry("entry_invalid")


def read_exactly(stream: BinaryIO, size: int) -> Iterator[bytes]:
    while size > 0:
        if not (chunk := stream.read(min(size, MEBIBYTE))):
            raise UnusableEntry("artifact_missing")
        size -= len(chunk)
        yield chunk


def read_files(files: Iterable[tuple[str, int]]) -> Iterator[bytes]:
    for path, size in files:
        with open(path, "rb", buffering=0) as file:
            yield from read_exactly(file, size)


def holds_any(chunks: Iterable[bytes], texts: Sequence[bytes]) -> bool:
    tail, longest = b"", max(map(len, texts), default=0)
    for chunk in chunks if texts else ():
        data = tail + chunk
        if any(text in data for text in texts):
            return True
        tail = data[-longest:]
    return False


def copy_checked(
    stream: BinaryIO, size: int, digest: str, digests: Digests, write: Callable[[bytes], object]
) -> None:
    """Pass the next `size` bytes to `write`, then raise if they were not the right ones."""
    state = digests.new(b"")
    for chunk in read_exactly(stream, size):
        state.update(chunk)
        write(chunk)
    if state.hexdigest() != digest:
        raise UnusableEntry("artifact_invalid")


def is_sound_entry(cache: Cache, key: str, digests: Digests) -> bool:
    """Whether every byte of an entry is as it was stored."""
    try:
        if (stream := cache.get(key)) is None:
            return False
        with stream:
            _, kind, *_ = stream.readline(256).split()
            stream.seek(0)
            if kind == MANIFEST:
                return all(r.key == key for r in read_header(stream, key, digests, decode_manifest))
            if kind == PART:
                return bool(read_header(stream, key, digests, bytes))
            payload = read_header(stream, key, digests, decode_payload)
            copy_checked(stream, payload.log_size, payload.log_digest, digests, len)
            for content, size in zip(
                unpack_listing(payload.outputs).values(), payload.sizes, strict=True
            ):
                if is_file(content):
                    copy_checked(stream, size, content.removesuffix("x"), digests, len)
    except (UnusableEntry, OSError, ValueError):
        return False
    return True

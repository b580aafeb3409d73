"""What a checkout remembers between runs. Losing it costs time and explanations, nothing else."""

import marshal
import os
import sys
from typing import Any

from msgspec import Struct

from ..documents import write_atomically
from ..project import Site

#: Raise this when the shape or meaning of anything remembered changes.
FORMAT = 1


class History(Struct, gc=False):
    """What became of a task the last time that it was run or reused here."""

    key: str = ""
    fingerprint: bytes = b""
    #: The digests of its file sets, whose manifests are kept for explanations.
    filesets: tuple[str, ...] = ()
    outcome: str = ""
    #: Why a pass was not stored.
    not_stored: str | None = None
    provenance: str | None = None
    duration_ms: int = 0
    #: Files that it has been seen reading without declaring them.
    reads: tuple[str, ...] = ()
    #: The listing of the outputs that it left.
    outputs: bytes = b""
    #: The digest of its inputs when it last really executed.
    executed_on: str | None = None
    #: The digest of its inputs after an execution that rewrote them.
    rewrote_to: str | None = None


def _path(site: Site) -> str:
    return os.path.join(site.state_folder, "state", "memory")


def _checksum(site: Site, body: bytes | memoryview) -> bytes:
    # Stamps mean nothing to another interpreter, hash function or copy of the repository.
    owner = f"{FORMAT} {sys.version} {site.digests.name} {site.root} {os.stat(site.root).st_ino}"
    state = site.digests.new(owner.encode(errors="surrogatepass"))
    state.update(body)  # type: ignore[arg-type]
    return state.hexdigest().encode()


def recall(site: Site) -> dict[str, Any]:
    """What was remembered; nothing if it is missing, damaged or someone else's."""
    try:
        with open(_path(site), "rb") as file:
            data = file.read()
    except OSError:
        return {}
    checksum = data[: max(data.find(b"\n", 0, 1024), 0)]
    body = memoryview(data)[len(checksum) + 1 :]
    remembered: dict[str, Any] = marshal.loads(body) if checksum == _checksum(site, body) else {}
    return remembered


def remember(site: Site, state: dict[str, Any]) -> None:
    body = marshal.dumps(state)
    site.make_state_folder("state")
    write_atomically(_path(site), (_checksum(site, body), b"\n", body))

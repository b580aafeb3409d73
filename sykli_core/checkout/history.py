"""What a checkout remembers of each task."""

from msgspec import Struct


class History(Struct, gc=False):
    """What became of a task the last time that it was run or reused here."""

    key: str = ""
    fingerprint: bytes = b""
    #: The digests of the file sets that it saw, then any others that explanations will need.
    filesets: tuple[str, ...] = ()
    outcome: str = ""
    #: Why a pass was not stored.
    not_stored: str | None = None
    provenance: str | None = None
    duration_ms: int = 0
    #: Files that it has been seen reading without declaring them.
    reads: tuple[str, ...] = ()
    #: The text of each `Search` that it made among them, to the digest of the names found.
    searches: dict[str, str] = {}
    #: The listing of the outputs that it left.
    outputs: bytes = b""
    #: The digest of its inputs when it last really executed.
    executed_on: str | None = None
    #: The digest of its inputs after an execution that rewrote them.
    rewrote_to: str | None = None

    @property
    def manifests(self) -> tuple[str | None, ...]:
        """The digests of the sets of files that later runs will compare with."""
        return *self.filesets, *self.searches.values(), self.executed_on

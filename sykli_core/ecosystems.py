"""What an ecosystem plugin is given, and what it answers."""

from collections.abc import Sequence

from msgspec import Struct

from .contract.model import Task


class Layout(Struct, frozen=True):
    """The folder that `init` runs in."""

    folder: str
    #: Every file below it that git does not ignore: sorted, relative, with forward slashes.
    files: tuple[str, ...]
    #: What the ecosystems of a lower `order` have proposed.
    proposed: tuple[Task, ...] = ()

    def named(self, *names: str) -> list[str]:
        """The files whose last component is one of `names`."""
        return [path for path in self.files if path.rpartition("/")[2] in names]


class Proposal(Struct, frozen=True):
    tasks: Sequence[Task] = ()
    #: What the user should know or do before the first run.
    notes: Sequence[str] = ()
    #: Patterns for what the tools write, so that other ecosystems' tasks leave them out.
    generated: Sequence[str] = ()


class Ecosystem:
    #: Patterns for tests and their configuration, which a governed loop may not change.
    protected: Sequence[str] = ()

    def propose(self, layout: Layout) -> Proposal:
        """The tasks that a person would declare for this folder."""
        raise NotImplementedError

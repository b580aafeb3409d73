"""What an ecosystem plugin is given, and what it answers."""

from collections.abc import Mapping, Sequence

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


class Recipe(Struct, frozen=True, kw_only=True):
    """How to make one native program. Commands run offline, in a fresh copy of the folder."""

    name: str
    #: It leaves the program at `$SYKLI_OUTPUT/app`.
    build: str
    test: str
    tools: tuple[str, ...]
    #: Commands whose output identifies the toolchain.
    versions: tuple[str, ...] = ()
    #: Variables that the tools need, such as those that move their caches.
    inherit: tuple[str, ...] = ()
    #: Files and folders that the commands need although git ignores them.
    ignored_sources: tuple[str, ...] = ()
    #: A way to try `$SYKLI_INPUT_executable`, if one can be assumed.
    smoke: str | None = None
    #: What was chosen, for `init --production` to report.
    selection: Mapping[str, str] | None = None
    notes: tuple[str, ...] = ()


class Ecosystem:
    #: Patterns for tests and their configuration, which a governed loop may not change.
    protected: Sequence[str] = ()

    def propose(self, layout: Layout) -> Proposal:
        """The tasks that a person would declare for this folder."""
        raise NotImplementedError

    def recipe(self, layout: Layout, package: str | None, binary: str | None) -> Recipe | None:
        """How to make the program in this folder, if it holds one of this ecosystem."""
        return None

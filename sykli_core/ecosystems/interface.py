"""What an ecosystem plugin is given, and what it answers."""

import os
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from ..contract.expansion import Member
from ..contract.model import Task
from ..documents import read_bytes
from ..files.paths import STATE_FOLDER, holds_name, split
from ..project import Site

#: Folders whose manifests are test data or other people's code.
_NOT_PROJECTS = frozenset(
    {"testdata", "test-data", "fixture", "fixtures", "__fixtures__", "template", "templates"}
    | {"node_modules", "vendor", "third_party", "third-party"}
)


class Step(Struct, frozen=True):
    """One command that the project runs as a check: in CI, or by tox, pre-commit, make or just."""

    command: str
    #: Where it was found, for people.
    source: str
    #: Where it runs, as a path in the layout.
    folder: str = ""
    env: Mapping[str, str] = {}


class Layout(Struct, frozen=True):
    """The folder of a contract, or the one that `init` runs in."""

    folder: str
    #: Every file below it that git does not ignore: sorted, relative, with forward slashes.
    files: tuple[str, ...]
    #: What the ecosystems of a lower `order` have proposed.
    proposed: tuple[Task, ...] = ()
    #: For `init`: the checks that the project itself runs. Empty if nothing says which.
    steps: tuple[Step, ...] = ()
    #: The paths that were asked about, and whether for their text. If one changes, so may `each`.
    asked: dict[str, bool] = {}
    #: For `propose`: the commands inside the recipes and shell scripts that already have a task.
    wrapped: tuple[Step, ...] = ()
    #: For `init`: the commands that CI runs only to see, by `git diff`, whether they rewrite files.
    fixers: tuple[Step, ...] = ()

    @classmethod
    def of(cls, site: Site) -> "Layout":
        """The layout of the site's folder, as it is now."""
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        files = (
            path
            for path in set(site.git.paths("-C", site.base, *listing))
            if os.path.lexists(os.path.join(site.base, path))
            and not path.startswith(f"{STATE_FOLDER}/")
        )
        return cls(site.base, tuple(sorted(files)))

    def folders_with(self, *names: str) -> set[str]:
        """The folders that directly hold a file with one of `names`."""
        return {split(path)[0] for path in self.named(*names)}

    def named(self, *names: str) -> list[str]:
        """The files whose last component is one of `names`, in which `*` is any text."""
        wanted = set(names)
        if patterns := [name for name in names if "*" in name]:
            present = {path.rpartition("/")[2] for path in self.files}
            wanted |= {n for n in present if any(holds_name(f"\0{n}\0", p) for p in patterns)}
        return [path for path in self.files if path.rpartition("/")[2] in wanted]

    def below(self, folder: str) -> tuple[str, ...]:
        """The files in `folder`, at any depth. The layout's own folder is the empty string."""
        if not folder:
            return self.files
        # "0" is the character after the slash.
        start, end = (bisect_left(self.files, folder + last) for last in "/0")
        return self.files[start:end]

    def holds(self, path: str) -> bool:
        """Whether `path` is one of the files."""
        index = bisect_left(self.files, path)
        return self.files[index : index + 1] == (path,)

    def projects(self, *manifests: str) -> list[str]:
        """The folders that hold one of `manifests`, outermost first, less fixtures and copies."""
        folders = self.folders_with(*manifests)
        return sorted(each for each in folders if _NOT_PROJECTS.isdisjoint(each.split("/")))

    def text(self, path: str) -> str:
        """The text of a file, which is empty if it is not there or is no regular file."""
        file, self.asked[path] = os.path.join(self.folder, path), True
        data = read_bytes(file, "file") if os.path.isfile(file) else b""
        return data.decode("utf-8-sig", errors="replace")

    def exists(self, path: str) -> bool:
        """Whether anything is at `path`, even something that git ignores."""
        self.asked.setdefault(path, False)
        return os.path.exists(os.path.join(self.folder, path))


class Proposal(Struct, frozen=True):
    """An ecosystem's answer to `init`."""

    tasks: Sequence[Task] = ()
    #: What the user should know or do before the first run.
    notes: Sequence[str] = ()
    #: Patterns for what the tools write, so that other ecosystems' tasks leave them out.
    generated: Sequence[str] = ()
    #: Local dependencies that lie outside the layout, so that no input covers them.
    outside: Sequence[str] = ()
    #: The ignore files of formatters that would otherwise check the contract, and fail on it.
    ignore_files: Sequence[str] = ()
    #: For such a formatter with no ignore file: the path and the new text of its settings.
    settings: Mapping[str, str] = {}


class Recipe(Struct, frozen=True, kw_only=True):
    """How to make one native program. Commands run offline, in a fresh copy of the folder."""

    name: str
    #: The command that leaves the program at `$SYKLI_OUTPUT/app`.
    build: str
    test: str
    tools: tuple[str, ...]
    #: Commands whose output identifies the toolchain.
    versions: tuple[str, ...] = ()
    #: Variables that the tools need, such as those that move their caches.
    inherit: tuple[str, ...] = ()
    #: Files and folders that the commands need although git ignores them.
    ignored_sources: tuple[str, ...] = ()
    #: A command that tries `$SYKLI_INPUT_executable`, where that needs no knowledge of the program.
    smoke: str | None = None
    #: What was chosen, for `init --production` to report.
    selection: Mapping[str, str] | None = None
    notes: tuple[str, ...] = ()


class Ecosystem:
    """A kind of project. A `Detector` announces it."""

    #: Patterns for tests and their configuration, which a governed loop may not change.
    protected: Sequence[str] = ()

    def propose(self, layout: Layout) -> Proposal:
        """The entries that a person would write, beside those already adopted from its steps."""
        raise NotImplementedError

    def adopt(self, layout: Layout, step: Step) -> Sequence[Task] | None:
        """The entries that do what one of the project's checks does; None if it is not ours."""
        return None

    def checks(self, layout: Layout) -> Sequence[Step]:
        """The checks that its own files name, such as `make test`. They count if no CI runs any."""
        return ()

    def scripts(self, layout: Layout, step: Step) -> Sequence[Step] | None:
        """The shell text that a command runs, for `init` to judge; None if it is not ours."""
        return None

    def members(self, layout: Layout) -> Sequence[Member]:
        """The packages, for `each`. It and `task_defaults` may learn only from `layout`."""
        return ()

    def task_defaults(self, layout: Layout, folder: str) -> Mapping[str, Any]:
        """The fields that a task with this `ecosystem` starts from, if it works in `folder`."""
        return {}

    def recipe(self, layout: Layout, package: str | None, binary: str | None) -> Recipe | None:
        """How to make the program in this folder, if it holds one of this ecosystem."""
        return None

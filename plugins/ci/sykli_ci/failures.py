"""Turns failed tasks into annotations, on the lines that their output names."""

import os
import re
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from sykli_core import Project, Reporter, TaskRecord, excerpt

from . import runner

#: GitHub shows ten errors a step, and one is kept for `verify`.
SHOWN = 9
_EXCERPT_BYTES = 3000
_SEARCHED_BYTES = 200_000
_LINE_CHARACTERS = 500
_PLACE = re.compile(
    r"""\s*(?:-->\s|File\s")?     # rustc and ruff; Python
        (?P<path>(?:[A-Za-z]:)?[^\s:"(][^:"(]*)
        (?::|\(|",\sline\s)       # most tools; tsc; Python
        (?P<line>[1-9][0-9]{0,8})\b""",
    re.VERBOSE,
)


class Failure(NamedTuple):
    record: TaskRecord
    log: bytes

    @property
    def title(self) -> str:
        return f"{self.record.name}: {self.record.error or self.record.outcome}"

    @property
    def excerpt(self) -> str:
        return excerpt(self.log, _EXCERPT_BYTES).strip()


class Failures(Reporter):
    """Keeps the first failures of a run, with their output."""

    def __init__(self) -> None:
        self.first: list[Failure] = []

    def task_finished(self, record: TaskRecord, log: bytes) -> None:
        if record.outcome in ("failed", "errored") and len(self.first) < SHOWN:
            self.first.append(Failure(record, log))

    def annotate(self, project: Project) -> None:
        """One annotation for each failure; any that are left go to lines, task by task in turn."""
        for failure in self.first:
            runner.annotate("error", failure.excerpt or failure.title, title=failure.title)
        in_turn = chain.from_iterable(zip_longest(*(_places(project, f) for f in self.first)))
        for place in islice(filter(None, in_turn), SHOWN - len(self.first)):
            runner.annotate("error", place.text, file=place.file, line=place.line, title=place.task)


class Place(NamedTuple):
    task: str
    #: From the Git root.
    file: str
    line: int
    text: str


def _places(project: Project, failure: Failure) -> Iterator[Place]:
    name, git = failure.record.name, project.git
    folder = os.path.join(project.root, project.folder_of(project.graph.tasks[name]))
    lines = [line[:_LINE_CHARACTERS] for line in excerpt(failure.log, _SEARCHED_BYTES).split("\n")]
    seen = set()
    for before, line in zip(["", *lines], lines, strict=False):
        if found := _PLACE.match(line):
            absolute = os.path.normpath(os.path.join(folder, found["path"]))
            file = absolute.removeprefix(project.root + os.sep).replace(os.sep, "/")
            if file in git.index and (file, found["line"]) not in seen:
                seen.add((file, found["line"]))
                # Under an arrow there is only the place; the complaint is the line above.
                text = before if line.lstrip().startswith("-->") else line
                yield Place(name, file, int(found["line"]), text.strip())

"""By-products: untracked, undeclared files that runs write, such as logs.

One does not count as an input for as long as it holds what a run left in it. If anything else
changes it, it may be a person's work after all, and it counts again.
"""

import os
import stat
from contextlib import suppress
from typing import Any

from ..files.folders import EMPTY
from ..files.paths import child, relative, split
from ..files.snapshot import Snapshot

#: The content of a transcript, which is written until the process ends.
ANYTHING = "*"


class ByProducts:
    def __init__(self, snapshot: Snapshot, saved: Any):
        self._snapshot = snapshot
        remembered: dict[str, tuple[str, str | None]]
        version, remembered = saved or (0, {})
        #: Each one's mark. A file that was there before it became a by-product has one, and the
        #: mark takes its place in keys, so that results from before it existed stay out of reach.
        self.marks: dict[str, str] = {}
        self.transcripts: set[str] = set()
        #: Those that were there before this run, and could as well be a person's edit.
        self.doubtful: set[str] = set()
        self._left: dict[str, str | None] = {}
        for path, (mark, content) in remembered.items():
            now = self._content(path)
            if now and content in (now, ANYTHING) and not self._became_tracked(path):
                self.marks[path], self._left[path] = mark, content
                if content == ANYTHING:
                    self.transcripts.add(path)
        self.modified = len(self.marks) != len(remembered)
        #: Goes up whenever the set of by-products changes.
        self.version: int = version + self.modified
        self._find_transcripts()

    def note(self, path: str, *, existed: bool) -> None:
        """A run has written `path`, which no task declares."""
        self._left.pop(path, None)
        self.modified = True
        if path not in self.marks and not self._snapshot.repositories.is_tracked(path):
            self.marks[path] = os.urandom(8).hex() if existed else ""
            self.version += 1
            if existed:
                self.doubtful.add(path)

    def note_transcript(self, path: str) -> None:
        """sykli's own output goes to `path`."""
        if path not in self.transcripts:
            self.note(path, existed=False)
            if path in self.marks:
                self.transcripts.add(path)

    def saved(self) -> object:
        left = {path: self._left.get(path) or self._content(path) for path in self.marks}
        left |= dict.fromkeys(self.transcripts, ANYTHING)
        return self.version, {path: (self.marks[path], left[path]) for path in left if left[path]}

    def _content(self, path: str) -> str | None:
        return self._snapshot.contents.content(path)

    def _became_tracked(self, path: str) -> bool:
        repositories = self._snapshot.repositories
        return repositories.holding(split(path)[0]).index_changed and repositories.is_tracked(path)

    def _find_transcripts(self) -> None:
        """Notice `sykli run > run.log`, and on Linux `sykli run | tee run.log`."""
        for descriptor in (1, 2):
            with suppress(OSError):
                stream = os.fstat(descriptor)
                if stat.S_ISREG(stream.st_mode):
                    self._find_file(f"/proc/self/fd/{descriptor}", stream)
                elif stat.S_ISFIFO(stream.st_mode):
                    for link in _files_of_tee(stream):
                        self._find_file(link, os.stat(link))

    def _find_file(self, link: str, stream: os.stat_result) -> None:
        """Look for an open file where Linux says that it is, or else in the current folder."""
        contents = self._snapshot.contents
        if os.path.islink(link):
            folder, name = split(relative(os.readlink(link), contents.absolute("")))
        else:
            folder, name = relative(os.getcwd(), contents.absolute("")), ""
        for each in self._snapshot.folders.get(folder, EMPTY).names:
            status = contents.look(child(folder, each))[1] if name in ("", each) else None
            if status and os.path.samestat(status, stream):
                self.note_transcript(child(folder, each))


def _files_of_tee(pipe: os.stat_result) -> list[str]:
    """The open files, as links in /proc, of a `tee` that sykli's shell joined to `pipe`."""
    parent = os.getppid()
    with open(f"/proc/{parent}/task/{parent}/children", "rb") as file:
        siblings = [f"/proc/{int(number)}" for number in file.read().split()]
    for process in siblings:
        with suppress(OSError):
            is_reader = os.path.samestat(os.stat(f"{process}/fd/0"), pipe)
            if is_reader and os.readlink(f"{process}/exe").endswith("/tee"):
                return [entry.path for entry in os.scandir(f"{process}/fd")]
    return []

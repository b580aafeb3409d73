"""The work tree's symbolic links, by where they lead. Git and observers name only real paths."""

import os
from collections.abc import Iterator

from .paths import ancestors, child, relative
from .snapshot import Snapshot


class Links:
    def __init__(self, snapshot: Snapshot):
        absolute = snapshot.contents.absolute
        self._by_target: dict[str, list[str]] = {}
        for place, folder in snapshot.folders.items():
            for name in folder.irregular + folder.ignored:
                if name[-1] != "/" and os.path.islink(absolute(link := child(place, name))):
                    target = relative(os.path.realpath(absolute(link)), absolute(""))
                    self._by_target.setdefault(target, []).append(link)

    def leading_to(self, path: str) -> Iterator[tuple[str, str]]:
        """Each link to `path` or a folder above it, with the name that `path` has through it."""
        for target in (path, *ancestors(path)) if self._by_target else ():
            for link in self._by_target.get(target, ()):
                yield link, f"{link}/{path[len(target) :].lstrip('/')}".rstrip("/")

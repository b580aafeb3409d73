"""Turns `paths` into files. Secrets and build folders stay out unless git tracks them."""

import os
from collections.abc import Iterator
from functools import cached_property

from sykli_core import Site, SykliError

from ..contract.model import WHOLE_FOLDER

_BUILD_FOLDERS = ("target", "node_modules", "vendor")
_ALWAYS_ALLOWED = (".cargo/config", ".cargo/config.toml")


class Sources:
    """The work tree below a contract's folder. Git is asked only about folders and exclusions."""

    def __init__(self, site: Site, store: str):
        self._site, self._folder = site, site.base
        self._store = os.path.relpath(os.path.realpath(store), site.base) + "/"

    def files(self, paths: tuple[str, ...]) -> list[str]:
        return sorted({file for path in paths for file in self._named(path)})

    def _named(self, path: str) -> list[str]:
        absolute = os.path.normpath(os.path.join(self._folder, path))
        if not os.path.lexists(absolute):
            hint = "restore it, or remove it from `paths`"
            raise SykliError("missing-input", f"the source {path} does not exist", hint)
        if os.path.realpath(absolute) != absolute:
            message = f"the source {path} is a link or lies behind one"
            raise SykliError("invalid-source", message, "name its real path")
        if path != WHOLE_FOLDER and (place := self._excluded_by(path)):
            message = f"{path} cannot be a source: git does not track {place}"
            hint = "hidden files, nested repositories and build folders count only after `git add`"
            raise SykliError("invalid-source", message, hint)
        if not os.path.isdir(absolute):
            return [path]
        # As with a task's `inputs`, naming a folder that git ignores means the files in it.
        found = self._wanted(self._listed(path, "--others", "--exclude-standard"))
        if not (found := found or self._wanted(self._listed(path, "--others"))):
            hint = "remove it from `paths`"
            raise SykliError("missing-input", f"the source folder {path} holds no files", hint)
        return found

    def _wanted(self, paths: Iterator[str]) -> list[str]:
        return [
            path
            for path in paths
            if os.path.lexists(os.path.join(self._folder, path))
            and not path.endswith("/")  # That is how git lists an untracked repository.
            and not path.startswith(self._store)
            and not self._excluded_by(path)
        ]

    def _listed(self, folder: str, *options: str) -> Iterator[str]:
        """The tracked files in `folder` and its submodules, with those that `options` add."""
        place = os.path.join(self._folder, folder)
        for name in self._site.git.paths("-C", place, "ls-files", "-z", "--cached", *options):
            path = name if folder == WHOLE_FOLDER else f"{folder}/{name}"
            absolute = os.path.join(self._folder, path)
            if name.endswith("/") or os.path.islink(absolute) or not os.path.isdir(absolute):
                yield path
            elif self._is_repository(path):
                yield from self._listed(path, *options)

    def _excluded_by(self, path: str) -> str | None:
        """The untracked hidden name, build folder or nested repository on `path`, if any."""
        names = [] if path in _ALWAYS_ALLOWED else path.split("/")
        for depth, name in enumerate(names, 1):
            place = "/".join(names[:depth])
            is_suspect = name[0] == "." or name in _BUILD_FOLDERS or self._is_repository(place)
            if is_suspect and place not in self._tracked:
                return place
        return None

    def _is_repository(self, path: str) -> bool:
        return os.path.lexists(os.path.join(self._folder, path, ".git"))

    @cached_property
    def _tracked(self) -> set[str]:
        """The tracked files, and the folders that hold any."""
        places: set[str] = set()
        for path in self._listed(WHOLE_FOLDER):
            while path and path not in places:
                places.add(path)
                path = path.rpartition("/")[0]
        return places

"""Names the paths that a task used so that its trace means the same in another checkout."""

import os
import posixpath
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ..checkout.answers import GIT, HOME
from ..checkout.checkout import Checkout
from ..contract.model import Task
from ..files.paths import STATE_FOLDER, ancestors, enclosing, is_within, relative, split
from ..files.patterns import Patterns
from ..hooks import Detector
from ..interfaces import Access, Observation

_SYSTEM = ("/usr/", "/lib", "/bin/", "/sbin/", "/etc/", "/run/", "/nix/", "/snap/")
#: In `.git`: what never changes under its name, and what only says where the rest is.
_GIT_PLUMBING = frozenset(("objects", "worktrees", "commondir", "gitdir"))


class Place(NamedTuple):
    path: str
    is_inside: bool = False
    #: Whether it belongs to this machine's system or toolchains, or to this clone's settings.
    is_local: bool = False
    #: Beside the checkout, the task may have come by a relative path. Both must then match.
    alias: str | None = None


class PathClassifier:
    """For one execution."""

    def __init__(self, checkout: Checkout, task: Task, seen: Observation):
        project = checkout.project
        self._checkout, self._prefix = checkout, f"{project.root.rstrip('/')}/"
        self.excluded = checkout.inputs.output_patterns(task).excluded
        programs = (path for path, access in seen.accesses.items() if access & Access.EXECUTE)
        detectors = project.plugins.all(Detector)
        key = (
            checkout.environment.of(task).get("TMPDIR") or "/tmp",
            frozenset(folder for path in programs if (folder := split(path)[0]).endswith("/bin")),
            tuple(p for d in detectors for p in d.caches(checkout, task, seen.programs)),
        )
        known = _external_paths.setdefault(checkout, {})
        self._around = known.get(key) or known.setdefault(key, _ExternalPaths(checkout, *key))
        self.temporary, self.cache_names = self._around.temporary, self._around.cache_names

    def of(self, absolute: str, access: int) -> Place | None:
        """None for a path that never counts."""
        around = self._around
        if absolute in around.outside:
            return around.outside[absolute]
        for folder in around.git_folders if absolute.startswith(around.git_folders) else ():
            if is_within(absolute, folder):
                inner = absolute[len(folder) + 1 :]
                if not inner or inner.partition("/")[0] in _GIT_PLUMBING or inner.endswith(".lock"):
                    return None
                return Place(GIT + inner, is_local=inner.startswith(("config", "info", "hooks")))
        if absolute and f"{absolute}/".startswith(self._prefix):
            path = absolute[len(self._prefix) :]
            is_own = (
                path == ".git"
                or is_within(path, STATE_FOLDER)
                or path in self._checkout.transcripts
            )
            return None if is_own else Place(path, is_inside=True)
        if absolute in around.implied or absolute in self.temporary:
            is_listed = (
                access & Access.LIST and absolute in around.above and absolute not in self.temporary
            )
            return Place(absolute or "/", is_local=True) if is_listed else None
        return around.learn(absolute)

    def is_cache(self, path: str, access: int) -> bool:
        """Whether a path in the work tree is a cache of a tool that the task ran."""
        checkout = self._checkout
        if self.excluded.selects(path):
            return True
        if path in self._around.scaffolding and not access & (Access.LIST | Access.REMOVE):
            return True
        is_named = self._around.inner_caches.matches(path) or checkout.products.scratch.matches(
            path
        )
        return is_named and (
            checkout.snapshot.is_ignored(path)
            or not checkout.snapshot.repositories.is_tracked(path)
        )


class _ExternalPaths:
    """What lies around the work tree. Tasks that run the same tools share one."""

    def __init__(
        self, checkout: Checkout, temporary: str, bins: frozenset[str], caches: tuple[str, ...]
    ):
        project, real = checkout.project, os.path.realpath
        self._root, self._home = project.root, real(os.path.expanduser("~"))
        self._package_names = checkout.products.package_names
        self.git_folders = real(project.git.git_dir), real(project.git.common_dir)
        self.above = set(ancestors(self._root))
        self.temporary = {*map(real, (temporary, "/tmp", "/var/tmp", "/dev/shm"))}
        prefixes = {folder.removesuffix("/bin") for folder in bins}
        self._toolchains = prefixes - self.above - {self._home, self._root}
        anywhere = sorted({p for p in caches if p.startswith("**/")})
        fixed = [relative(real(p), self._root) for p in caches if p[0] == "/"]
        inner = sorted({f"./{p}" for p in fixed if p and p[0] != "/"})
        self.inner_caches = Patterns([*anywhere, *inner])
        #: The caches that may lie anywhere, by name; then those in one folder, by `./` and path.
        self.cache_names = (*(p[3:] for p in anywhere), *(p for p in inner if "/" in p[2:]))
        # A cache cannot be what holds the checkout.
        outer = [p for p in fixed if p[:1] == "/" and not Patterns([p[1:]]).matches(self._root[1:])]
        self._outer_caches = Patterns([*anywhere, *(p[1:] for p in outer)])
        #: The folders on the way to caches in the work tree, which tools make as they need them.
        self.scaffolding = {f for p in fixed if p[:1] != "/" for f in ancestors(p) if f}
        self.implied = self.above.union(*map(ancestors, outer))
        #: The paths outside that have been met.
        self.outside: dict[str, Place | None] = {}

    def learn(self, absolute: str) -> Place | None:
        is_cache = self._outer_caches.matches(absolute[1:])
        return self.outside.setdefault(absolute, None if is_cache else self._outside(absolute))

    def _outside(self, absolute: str) -> Place:
        inner = relative(absolute, self._home) if self._home != "/" else absolute
        path = HOME + inner if inner and inner[0] != "/" else absolute
        # A file directly in a toolchain's folder, such as pyenv's `version`, is a setting.
        toolchain = enclosing(split(split(absolute)[0])[0], self._toolchains)
        if absolute.startswith(_SYSTEM) or toolchain:
            return Place(path, is_local=self._package_names.isdisjoint(absolute.split("/")))
        # Tools reach ~/.cargo or ~/.cache/pip from the home folder, even from a checkout in there.
        shared = enclosing(absolute, self.above)
        if not shared or (inner.startswith(".") and self._home in (shared, split(shared)[0])):
            return Place(path)
        return Place(path, alias=posixpath.relpath(absolute, self._root))


_external_paths = WeakKeyDictionary[Checkout, dict[object, _ExternalPaths]]()

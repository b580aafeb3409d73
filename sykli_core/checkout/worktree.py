"""The work tree as git would commit it, kept up to date from the snapshot's changes."""

from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from ..files.contents import SPECIAL, UNREADABLE
from ..files.folders import EMPTY
from ..files.ignores import Repository
from ..files.paths import child, split
from ..files.snapshot import Snapshot


class Tree(Struct, frozen=True):
    oid: str
    #: HEAD's tree without `.sykli`.
    head_oid: str
    #: How it differs from HEAD: a path to its mode and object id, or None if deleted.
    uncommitted: dict[str, str | None]
    #: What it was worked out from: HEAD's tree, and all else but the files.
    head_tree: str | None
    basis: object


class Worktree:
    def __init__(self, snapshot: Snapshot, saved: Any):
        self._snapshot = snapshot
        self._trees = {folder: Tree(*fields) for folder, fields in (saved or {}).items()}
        self._seen_changes = 0
        self.modified = False
        #: Folders in which git read files after the snapshot did.
        self.read_late: set[str] = set()

    def trees(self) -> dict[str, Tree]:
        """The tree of each repository, by its folder."""
        repositories = self._snapshot.repositories
        changed: dict[str, set[str]] = {folder: set() for folder in repositories}
        for path, _, _ in self._snapshot.changes[self._seen_changes :]:
            repository = repositories.holding(split(path)[0])
            changed[repository.folder].add(repository.inner(path))
        self._trees = {name: self._tree(repositories[name], changed[name]) for name in repositories}
        self._seen_changes = len(self._snapshot.changes)
        return self._trees

    def saved(self) -> object:
        if self._seen_changes < len(self._snapshot.changes):
            return None
        return {folder: astuple(tree) for folder, tree in self._trees.items()}

    def _tree(self, repository: Repository, changed: set[str]) -> Tree:
        git, repositories = repository.git, self._snapshot.repositories
        nested = {
            repository.inner(folder): each.git.head_commit
            for folder, each in repositories.items()
            if folder and repositories.holding(split(folder)[0]) is repository
        }
        basis = self._snapshot.rules_clock, repository.rules, nested
        old = self._trees.get(repository.folder)
        if old and (old.basis, old.head_tree) == (basis, git.head_tree) and not changed:
            return old
        from ..files.trees import GITLINK, HeadTree, hash_files, moved_paths, unclean_paths

        # Only what has changed since, on disk or in HEAD, needs another look.
        moved = moved_paths(git, old.head_tree) if old and old.basis == basis else None
        if old and moved is not None and not any(p.endswith(".gitattributes") for p in changed):
            entries = {
                path: entry for path, entry in old.uncommitted.items() if path not in changed
            }
            changed = changed.union(moved - entries.keys())
        else:
            entries = {}
            changed = changed.union(unclean_paths(git), nested, old.uncommitted if old else ())
        head = HeadTree(git, git.head_tree, [*changed, *entries])
        present = self._present(repository, changed)
        entries |= hash_files(git, present, head)
        for path in changed.difference(present):
            if path in nested:
                entries[path] = f"{GITLINK}{nested[path]}" if nested[path] else None
            elif not self._is_left_out(repository, path, head.entry(path) or ""):
                entries[path] = None
        uncommitted = {
            path: entry for path, entry in sorted(entries.items()) if entry != head.entry(path)
        }
        self.modified = True
        return Tree(head.id_with(uncommitted), head.id_with({}), uncommitted, git.head_tree, basis)

    def _is_left_out(self, repository: Repository, path: str, committed: str) -> bool:
        """A sparse checkout, or a submodule that was never fetched, is absent but not deleted."""
        from ..files.trees import GITLINK

        if (
            committed.startswith(GITLINK)
            and child(repository.folder, path) in self._snapshot.folders
        ):
            return True
        return bool(committed) and repository.git.index.get(path, "H").upper() == "S"

    def _present(self, repository: Repository, paths: set[str]) -> list[str]:
        """Those of `paths` that the snapshot holds as files that git can commit."""
        rows: dict[str, dict[str, tuple[int, str]]] = {}
        present = []
        for path in paths:
            folder, name = split(child(repository.folder, path))
            if folder not in rows:
                rows[folder] = self._snapshot.folders.get(folder, EMPTY).rows()
            if name in rows[folder] and rows[folder][name][1] not in (SPECIAL, UNREADABLE):
                present.append(path)
        self.read_late.update(rows)
        return present

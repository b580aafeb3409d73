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
    #: What it was worked out from, other than the files.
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
        basis = git.head_tree, git.index_stamp, self._snapshot.rules_clock, repository.rules, nested
        old = self._trees.get(repository.folder)
        if old and old.basis == basis and not changed:
            return old
        from ..files.trees import HeadTree, hash_files, unclean_paths

        kept: dict[str, str | None] = {}
        if old and old.basis == basis and not any(p.endswith(".gitattributes") for p in changed):
            kept = {path: entry for path, entry in old.uncommitted.items() if path not in changed}
        else:
            changed = changed.union(unclean_paths(git), nested, old.uncommitted if old else ())
        present = self._present(repository, changed)
        absent = changed.difference(present, nested)
        if not kept:
            # A sparse checkout leaves files out without deleting them.
            absent = {path for path in absent if git.index.get(path, "H").upper() != "S"}
        head = HeadTree(git, git.head_tree, [*changed, *kept])
        entries = dict.fromkeys(absent) | hash_files(git, present, head)
        entries |= {path: f"160000 {commit}" for path, commit in nested.items() if commit}
        kept |= {
            path: entry
            for path, entry in entries.items()
            if path in changed and entry != head.entry(path)
        }
        self.modified = True
        return Tree(head.id_with(kept), head.id_with({}), dict(sorted(kept.items())), basis)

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

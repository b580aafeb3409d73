"""Describes the code that a run was about."""

from collections.abc import Collection, Iterable

from msgspec import UNSET

from ..documents import canonical_json
from ..files.paths import child, quote_path
from ..hashing import Digests
from ..receipt import Subject, TaskRecord
from ..text import printable
from .checkout import Checkout
from .worktree import Tree


def inputs_digest(records: Iterable[TaskRecord], digests: Digests) -> str:
    """One digest for the inputs that all these tasks saw."""
    seen = {record.name: record.inputs_digest for record in records}
    return digests.label(digests.of(canonical_json(seen)))


def submodule_trees(trees: dict[str, Tree]) -> dict[str, str]:
    return {quote_path(path): tree.oid for path, tree in trees.items() if path and tree.uncommitted}


def describe(
    checkout: Checkout,
    records: list[TaskRecord],
    before: dict[str, Tree],
    changed: Collection[str],
    born: Collection[str],
    disturbed: Collection[str],
) -> Subject:
    """`before` are the trees as the run began; `changed` the files seen to differ since."""
    trees, by_products = checkout.worktree.trees(), checkout.by_products
    moved = set(changed)
    for folder in trees.keys() & before.keys():
        old, new = before[folder].uncommitted, trees[folder].uncommitted
        if old is not new:
            moved.update(child(folder, path) for path, _ in old.items() ^ new.items())
    unexplained = moved.difference(born, by_products.marks)
    unexpected = {path for path in unexplained if not checkout.inputs.is_generated(path)}
    tree, submodules = trees[""], submodule_trees(trees)
    left_behind = [
        p for p in tree.uncommitted if p in by_products.marks and p not in by_products.transcripts
    ]
    return Subject(
        repository=printable(checkout.project.root),
        tree_oid=tree.oid,
        head_tree_oid=tree.head_oid,
        dirty=bool(tree.uncommitted or submodules),
        submodules_modified=bool(submodules) or UNSET,
        inputs_digest=inputs_digest(records, checkout.project.digests),
        uncommitted={quote_path(path): entry for path, entry in tree.uncommitted.items()},
        submodule_trees=submodules,
        by_products=tuple(map(quote_path, left_behind)),
        transcripts=tuple(map(quote_path, sorted(by_products.transcripts))),
        changed_during_run=tuple(map(quote_path, sorted(unexpected.union(disturbed)))),
    )

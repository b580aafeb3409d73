"""Merges a new draft into a contract that a person may have edited.

The draft that `init` last made in this checkout tells their edits from its own work. Without
it, as in a fresh clone, tasks and inputs are only added.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sykli_core import (
    Contract,
    Site,
    SykliError,
    Task,
    abridge,
    format_contract,
    parse_contract,
    read_bytes,
    write_atomically,
)
from sykli_core.ecosystems import alternatives

_LISTS = ("after", "inputs", "outputs", "tools", "inherit", "pass_env", "exclusive")


class Update(Struct, frozen=True):
    contract: Contract
    #: A line for each change.
    changes: Sequence[str]
    notes: Sequence[str]


def remember_draft(site: Site, path: str, draft: Contract) -> None:
    site.make_state_folder("drafts")
    write_atomically(_draft_path(site, path), format_contract(draft))


def last_draft(site: Site, path: str) -> Contract | None:
    with suppress(SykliError):
        return parse_contract(read_bytes(_draft_path(site, path), "draft"), path)[0]
    return None


def _draft_path(site: Site, path: str) -> str:
    name = os.path.relpath(os.path.join(site.base, os.path.basename(path)), site.root)
    return os.path.join(site.state_folder, "drafts", sha256(os.fsencode(name)).hexdigest()[:16])


def update_contract(current: Contract, draft: Contract, last: Contract | None) -> Update:
    """`current` with what is new in `draft`. No task, and nothing that a person wrote, is lost."""
    tasks = {task.name: task for task in current.tasks}
    earlier = last.tasks if last else ()
    names = _counterparts(draft.tasks, current.tasks)
    earlier_names = _counterparts(earlier, current.tasks)
    # What `init` last proposed for each task, under the name that the task has now.
    bases = {
        earlier_names[t.name]: _renamed(t, earlier_names)
        for t in earlier
        if t.name in earlier_names
    }
    # What the person deleted from the last draft stays deleted.
    removed = {
        name
        for name, old in _counterparts(draft.tasks, earlier).items()
        if old not in earlier_names
    }
    added = [t.name for t in draft.tasks if t.name not in names and t.name not in removed]
    names |= {name: name for name in added if name not in tasks}
    changes = []
    for proposed in (_renamed(task, names) for task in draft.tasks if task.name in names):
        if (mine := tasks.get(proposed.name)) is None:
            tasks[proposed.name] = proposed
            changes.append(f"added: {proposed.name}")
        elif (merged := _merge(mine, proposed, bases.get(mine.name))) != mine:
            tasks[mine.name] = merged
            fields = [f for f in Task.__struct_fields__ if getattr(mine, f) != getattr(merged, f)]
            changes.append(f"updated: {mine.name} ({', '.join(fields)})")
    notes = []
    if gone := sorted(bases.keys() - names.values()):
        notes.append(f"kept {abridge(gone)}, which `init` no longer proposes; remove what is stale")
    return Update(replace(current, tasks=tuple(tasks.values())), changes, notes)


def _counterparts(tasks: Sequence[Task], others: Sequence[Task]) -> dict[str, str]:
    """Maps names to those in `others`: of the task with the same work, else of the same name."""
    by_work = {(other.commands, other.workdir): other.name for other in reversed(others)}
    found = {t.name: by_work[work] for t in tasks if (work := (t.commands, t.workdir)) in by_work}
    free = {other.name for other in others}.difference(found.values())
    return {task.name: task.name for task in tasks if task.name in free} | found


def _renamed(task: Task, names: Mapping[str, str]) -> Task:
    after = tuple(names[name] for name in task.after if name in names)
    return replace(task, name=names[task.name], after=after)


def _merge(mine: Task, proposed: Task, base: Task | None) -> Task:
    """`mine` with what changed from `base` to `proposed`, except in fields that were edited."""
    if base is None:
        # Only a task that still looks like one of `init`'s is given more to depend on.
        if (mine.commands, mine.workdir) != (proposed.commands, proposed.workdir):
            return mine
        if not set(proposed.inputs[:1]).intersection(mine.inputs) and not _is_wider(mine, proposed):
            return mine
        return replace(
            mine,
            inputs=_with_new(mine.inputs, proposed.inputs, ()),
            after=_with_new(mine.after, proposed.after, ()),
        )
    if mine.workdir != proposed.workdir:
        return mine
    fields: dict[str, Any] = {}
    for name, value in msgspec.structs.asdict(proposed).items():
        own, old = getattr(mine, name), getattr(base, name)
        if own == old:
            fields[name] = value
        elif name in _LISTS and own:
            fields[name] = _with_new(own, value, old)
    merged = replace(mine, **fields)
    # A variable stays where the person put it.
    own_variables = {*mine.env, *mine.inherit, *mine.pass_env}
    return replace(
        merged,
        inherit=tuple(n for n in merged.inherit if n in mine.inherit or n not in own_variables),
        pass_env=tuple(n for n in merged.pass_env if n in mine.pass_env or n not in own_variables),
    )


def _is_wider(mine: Task, proposed: Task) -> bool:
    """Whether the draft's first entry is a list in braces that has grown around the task's."""
    first = [set(alternatives(task.inputs[0])) for task in (mine, proposed) if task.inputs]
    return len(first) == 2 and first[0] <= first[1]


def _with_new(own: Sequence[str], proposed: Sequence[str], old: Sequence[str]) -> tuple[str, ...]:
    """`own`, with each new entry placed as in `proposed`, so that the same exclusions narrow it.

    A new exclusion is left out: it could take away a file that a person declared.
    """
    entries, place = list(own), 0
    for entry in proposed:
        if entry in entries:
            place = entries.index(entry) + 1
        elif entry not in old and not entry.startswith("!"):
            entries.insert(place, entry)
            place += 1
    return tuple(entries)

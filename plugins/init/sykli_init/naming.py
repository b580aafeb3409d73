"""Gives the entries of all ecosystems names of their own, and keeps `after` in step."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sykli_core import Task
from sykli_core.ecosystems import acyclic

from .diff_checks import failing_on_changes


class Entry(Struct, eq=False):
    task: Task
    #: The ecosystem that gave it.
    owner: str
    #: The builds that CI runs before it.
    follows: list["Entry"] = []
    #: The command with which CI then checks that it has changed no file.
    diff_check: str = ""


def named(entries: Sequence[Entry], generated: Collection[str]) -> list[Task]:
    """`generated` holds the names of the tasks that the entries with `each` give."""
    by_name: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_name[entry.task.name].append(entry)
    names = {entry: entry.task.name for entry in entries}
    groups = []
    for name, clashing in by_name.items():
        movable = [each for each in clashing if not _keeps_name(each, clashing)]
        if not movable or (len(clashing) == 1 and name not in generated):
            continue
        for entry in movable:
            options = (f"{name}:{suffix}" for suffix in _suffixes(entry, clashing))
            names[entry] = next(n for n in options if n not in (*generated, *names.values()))
        if name not in generated:
            groups.append(Task(name, after=tuple(names[each] for each in movable)))
    own = {each: [_meant(word, each, by_name) for word in each.task.after] for each in entries}
    # CI's order gives way where it would close a cycle with an ecosystem's.
    allowed = acyclic(
        _by_name(names, {each: [e for meant in own[each] for e in meant] for each in entries}),
        _by_name(names, {each: each.follows for each in entries}),
    )
    tasks = []
    for entry in entries:
        after = [
            new
            for word, meant in zip(entry.task.after, own[entry], strict=True)
            for new in ["^" * word.startswith("^") + names[each] for each in meant] or [word]
        ]
        for build in entry.follows:
            if build in names and names[build] in allowed.get(names[entry], ()):
                # To a package's task, a template's bare name would mean only that package's.
                after.append(names[build] + ":*" * bool(entry.task.each and build.task.each))
        task = replace(entry.task, name=names[entry], after=tuple(dict.fromkeys(after)))
        tasks.append(failing_on_changes(task, entry.diff_check) if entry.diff_check else task)
    return [*tasks, *groups, *_all_tests([*tasks, *groups])]


def _all_tests(tasks: Sequence[Task]) -> list[Task]:
    """So that `sykli run test` works where the tests have only longer names."""
    checks = (t for t in tasks if (t.run or t.each) and not t.fixes and t.service is None)
    tests = dict.fromkeys(t.name for t in checks if re.match(r"test(-\d+)?(:|$)", t.name))
    is_wanted = tests and all(task.name != "test" for task in tasks)
    return [Task("test", after=tuple(tests))] if is_wanted else []


def _keeps_name(entry: Entry, clashing: Sequence[Entry]) -> bool:
    """Without `run`, the name says what to run or override. Templates may share a name."""
    task = entry.task
    rivals = [
        each
        for each in clashing
        if (each.task.each, each.task.workdir) == (task.each, task.workdir)
    ]
    first = min(rivals, key=lambda each: bool(each.task.run))
    return not task.run or (task.each is not None and first is entry)


def _suffixes(entry: Entry, clashing: Sequence[Entry]) -> Iterator[str]:
    """What tells an entry from the others of its name, the plainest first."""
    task, words = entry.task, _words(entry.task)
    tool = entry.owner if entry.owner != "shell" else "".join(words[:1])
    rivals = [each.task for each in clashing if each is not entry and each.owner == entry.owner]
    if entry.owner == "shell":
        rivals = [each for each in rivals if _words(each)[:1] == words[:1]]
    if task.workdir and rivals and all(each.workdir != task.workdir for each in rivals):
        yield task.workdir
    for others in (rivals, rivals[:1]):
        shared = {word for each in others for word in _words(each)}
        yield from [word for word in words if others and word not in shared][-1:]
        if entry is next(each for each in clashing if each.owner == entry.owner):
            break
    yield tool if tool and tool != task.name else "default"
    yield from (f"{tool}-{number}" for number in range(2, len(clashing) + 100))


def _words(task: Task) -> list[str]:
    # A manifest is known by its folder.
    command = re.sub(r"/(Cargo\.toml|pom\.xml|pyproject\.toml)\b", "", task.command)
    words = re.findall(r"[A-Za-z][\w-]*", re.sub(r"\S*/|\.\w+\b", " ", command))
    return [word for word in words if word not in ("set", "e", "bash", "sh", "bundle", "exec")]


def _meant(word: str, entry: Entry, by_name: dict[str, list[Entry]]) -> list[Entry]:
    """The entries that a word of `after` means: its own ecosystem's, in its own folder, if any."""
    found = by_name.get(word.removeprefix("^"), [])
    found = [each for each in found if each.owner == entry.owner] or found
    if word.startswith("^"):
        return [each for each in found if each.task.each]
    return [each for each in found if each.task.workdir == entry.task.workdir] or found


def _by_name(names: dict[Entry, str], needs: dict[Entry, list[Entry]]) -> dict[str, list[str]]:
    merged: dict[str, list[str]] = defaultdict(list)
    for entry, others in needs.items():
        merged[names[entry]] += [names[each] for each in others if each in names]
    return merged

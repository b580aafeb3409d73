"""Expands a job's matrix, and chooses the entries that an ordinary Linux machine stands for."""

import re
from collections.abc import Mapping
from itertools import islice, product
from typing import Any

from .expressions import Partial, resolve
from .model import mapping, sequence

Entry = dict[str, Any]
#: GitHub's own limit.
_MOST_ENTRIES = 256
#: Keys and values that say what to check. The others say with what, and one of those is enough.
_WORK_KEY = re.compile(
    r"task|script|command|cmd|check|package|project|dir|folder|path|module|workspace|crate"
    r"|tox|suite|feature|shard|example|^run$"
)
_WORK_VALUE = re.compile(r"(test|lint|check|typecheck|format|fmt)s?\b")
_UNSTABLE = re.compile(
    r"nightly|beta|alpha|canary|\b(dev|head|tip|next|master|rc\d*|ea)\b|pypy|jruby|truffle|graal"
    r"|musl|i[36]86|\b386|aarch|\barm|wasm|s390|powerpc|ppc|riscv|mips|android|msrv|\bmin|lowest"
)
#: LeakSanitizer cannot be traced, so a plain entry is the better one where there is a choice.
_SANITIZED = re.compile(r"san(itiz\w+)?=(?!(off|none|false|no|0|)$)|=.*(\b[atm]san\b|-fsanitize)")
_STABLE = ("stable", "latest", "lts/*", "*", "current")


def entries(matrix: Any, context: Mapping[str, Any]) -> list[Entry]:
    """The combinations, with `exclude` and `include` applied as GitHub does."""
    matrix = resolve(matrix, context)
    if not isinstance(matrix, dict):
        return [Partial() if matrix else {}]
    axes = {key: sequence(resolve(values, context)) for key, values in matrix.items()}
    include, exclude = (
        [_resolved(mapping(each), context) for each in axes.pop(key, ())]
        for key in ("include", "exclude")
    )
    combinations = islice(product(*axes.values()), _MOST_ENTRIES) if axes else ()
    found = [_resolved(dict(zip(axes, each, strict=True)), context) for each in combinations]
    found = [each for each in found if not any(_has(each, unwanted) for unwanted in exclude)]
    originals = list(found)
    for extra in include:
        fitting = [e for e in originals if _has(e, {k: v for k, v in extra.items() if k in axes})]
        for entry in fitting:
            entry.update(extra)
        found += [] if fitting else [extra or Partial()]
    return found or [{}]


def preferred(candidates: list[Entry]) -> list[Entry]:
    """For each piece of work, the entry with the stable, or else the newest, toolchain."""
    keys = {
        key
        for entry in candidates
        for key, value in entry.items()
        if _WORK_KEY.search(key.lower()) or _WORK_VALUE.match(str(value))
    }
    ranks = [_rank(entry) for entry in candidates]
    best: dict[str, int] = {}
    for index, entry in enumerate(candidates):
        work = repr([entry.get(key) for key in sorted(keys)])
        if ranks[index][0] == max(ranks)[0] and ranks[index] > ranks[best.setdefault(work, index)]:
            best[work] = index
    return [candidates[index] for index in best.values()]


def is_stable(entry: Entry) -> bool:
    values = (str(value).lower() for value in entry.values())
    return entry.get("experimental") is not True and not any(map(_UNSTABLE.search, values))


def _resolved(entry: Entry, context: Mapping[str, Any]) -> Entry:
    return {key: resolve(value, context) for key, value in entry.items()}


def _has(entry: Entry, part: Entry) -> bool:
    return all(entry.get(key) == value for key, value in part.items())


def _rank(entry: Entry) -> tuple[bool, bool, bool, list[list[int]]]:
    values = [str(value).lower() for value in entry.values()]
    versions = [each for each in values if re.fullmatch(r"[v^~]?\d{1,9}(\.(\d{1,9}|x))*", each)]
    numbers = [[int(number) for number in re.findall(r"\d+", each)] for each in versions]
    is_plain = not any(_SANITIZED.search(f"{k}={v}".lower()) for k, v in entry.items())
    return is_stable(entry), is_plain, any(each in _STABLE for each in values), numbers

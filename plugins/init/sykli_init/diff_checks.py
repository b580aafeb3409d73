"""Steps that CI judges afterwards by a *diff check*, such as `git diff --exit-code`, or commits."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from sykli_core import Task

from .steps.finding import Candidate
from .steps.programs import COMMITS


def fixers(job: Sequence[Candidate]) -> Iterator[Candidate]:
    """A formatter, or a step that neither checks nor builds, is there only to leave a diff."""
    commit = max((i for i, step in enumerate(job) if step.obstacle == COMMITS), default=0)
    for index, (step, following) in enumerate(pairwise(job)):
        is_watched = following.is_diff_check or index < commit
        if is_watched and not (step.obstacle or step.is_diff_check or step.has_tests):
            only_checks = re.search(r"\bcheck\b", step.script.text)
            yield from [step] * (step.kind in ("", "format") and not only_checks)


def failing_on_changes(task: Task, check: str) -> Task:
    """The task, failing if it changes the diff. CI's own `check` would fail on any edit."""
    state = "git status --porcelain; git diff" if "git status" in check else "git diff"
    verdict = f'[ "$before" = "$({state})" ] || ! git status --short'
    run = f"before=$({state}) && ({task.command}) && {{ {verdict}; }}"
    return replace(task, run=run, exclusive=(*task.exclusive, "git-diff"))

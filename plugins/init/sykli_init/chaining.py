"""Joins a step that configures a build folder to those that build and test in it.

CMake and its like rewrite that folder at every stage, so separate tasks would rerun each other.
"""

import re
import shlex
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from .steps.finding import Candidate
from .steps.workflows import TURNED_OFF

_BUILDERS = frozenset(("cmake", "ctest", "meson", "ninja", "make", "gmake"))


def chained(job: Sequence[Candidate]) -> Iterator[Candidate]:
    chain: list[Candidate] = []
    for step in job:
        if step.obstacle == TURNED_OFF:
            yield step
        elif chain and _continues(chain[0], step):
            chain.append(step)
        else:
            yield from _joined(chain)
            chain = [step] if step.kind == "configure" and not (step.obstacle or step.doubt) else []
            yield from () if chain else [step]
    yield from _joined(chain)


def _continues(first: Candidate, step: Candidate) -> bool:
    is_alike = first.script.folder == step.script.folder
    uses_folder = step.needs_build or not _BUILDERS.isdisjoint(step.programs)
    is_stage = uses_folder and step.kind in ("build", "test", "check")
    return is_alike and is_stage and not (step.obstacle or step.doubt)


def _joined(chain: Sequence[Candidate]) -> Sequence[Candidate]:
    if len(chain) < 2:
        return chain
    env = {
        name: value
        for name, value in chain[0].script.env.items()
        if all(each.script.env.get(name) == value for each in chain)
    }
    texts = [
        "".join(f"export {n}={shlex.quote(v)}; " for n, v in script.env.items() if n not in env)
        + script.text
        for script in (each.script for each in chain)
    ]
    text = " && ".join(f"({each})" if re.search(r"[;|&\n]", each) else each for each in texts)
    whole = replace(
        chain[0],
        script=replace(chain[0].script, text=text, env=env, words=()),
        programs=frozenset().union(*(each.programs for each in chain)),
        steps=[step for each in chain for step in each.steps],
        has_tests=any(each.has_tests or each.kind == "check" for each in chain),
        parts=chain,
    )
    return [whole]

"""A plan: what a run would do, and why. Making one writes nothing."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from ..contract.model import Task
from ..documents import printable
from ..errors import SykliError
from ..files.paths import relative
from ..project import Project
from ..receipt import Reason
from .checkout import Checkout
from .decisions import fingerprint, look_up
from .entries import Damage
from .outputs import require_contained
from .selection import Changes, Impact, Selection, affected, changed_since


class CacheState(Struct, frozen=True, omit_defaults=True, gc=False):
    status: Literal["available", "missing", "invalid", "deferred", "input_error"]
    receipt: str | None = None
    code: str | None = None
    message: str | None = None
    #: For `deferred`: the tasks that must end first, and the errors of any before them.
    dependencies: tuple[str, ...] | None = None
    input_errors: dict[str, str] | None = None
    #: For `available`: whether its outputs would have to be restored.
    restores: bool = False


class Explanation(Struct, frozen=True, gc=False):
    task: str
    selection: Sequence[Selection]
    cache: CacheState
    #: Why it would run. For a deferred task, the changes that are already certain.
    reasons: tuple[Reason, ...] = ()


class CoveredPath(Struct, frozen=True):
    path: str
    kind: Literal["declared_input", "evaluation_metadata", "unmapped"]
    tasks: list[str]


class Coverage(Struct, frozen=True):
    base_commit: str | None
    paths: list[CoveredPath]
    #: The files that the cargo plugin's guard refused the run over.
    cargo_missing_inputs: Sequence[str] = ()


class Preview(Struct, frozen=True):
    pinned_hash: str | None
    matches_lock: bool


class Plan(Struct, kw_only=True):
    schema: Literal["sykli-plan.v1"] = "sykli-plan.v1"
    contract_hash: str
    tasks: list[str]
    explanations: list[Explanation] | UnsetType = UNSET
    input_coverage: Coverage | UnsetType = UNSET
    contract_preview: Preview | UnsetType = UNSET

    @property
    def errors(self) -> dict[str, str]:
        """Each task that could not be evaluated, shown or before one that is, with the cause."""
        errors: dict[str, str] = {}
        for each in self.explanations or ():
            errors |= each.cache.input_errors or {}
            if each.cache.status == "input_error":
                errors[each.task] = each.cache.message or ""
        return errors


def plan(
    project: Project,
    tasks: Sequence[str] = (),
    *,
    changed: Iterable[str | os.PathLike[str]] | None = None,
    base: str | None = None,
    only_affected: bool = False,
    explain: bool = False,
    preview: bool = False,
) -> Plan:
    """List `tasks` and what they need; by default, all.

    `changed` narrows the list to what those files affect, and `only_affected` to what the branch
    affects since it left `base`. `explain` adds the state of each task's result and of each file
    that differs from `base`. `preview` runs no `tools`, so it is safe on an unreviewed contract.
    """
    graph = project.graph
    wanted = graph.upstream(graph.named(tasks)) if tasks else graph.tasks.keys()
    result = Plan(
        contract_hash=project.contract_hash, tasks=[n for n in graph.order if n in wanted]
    )
    if preview:
        result.contract_preview = Preview(
            project.pinned_hash, project.pinned_hash == project.contract_hash
        )
    if changed is None and not (explain or only_affected):
        return result
    with Checkout(project) as checkout:
        given = [_from_root(project, path) for path in changed or ()]
        changes = Changes(None, [] if project.git.head_tree else list(checkout.files()))
        if base or (project.git.head_tree and (explain or only_affected)):
            changes = changed_since(checkout, base or "HEAD", merge_base=only_affected)
        selections = None
        if changed is not None or only_affected:
            selections = affected(
                checkout,
                changes._replace(paths=[*given, *(changes.paths if only_affected else ())]),
            )
            result.tasks = [name for name in result.tasks if name in selections]
        if explain:
            forecast, everything = (
                Forecast(checkout, result.tasks, preview=preview),
                [Selection("all_tasks")],
            )
            result.explanations = [
                Explanation(
                    name, selections[name] if selections else everything, *forecast.states[name]
                )
                for name in result.tasks
            ]
            paths = _cover(checkout, sorted({*given, *changes.paths}))
            result.input_coverage = Coverage(changes.commit, paths, **forecast.refused_over)
    return result


def _from_root(project: Project, path: str | os.PathLike[str]) -> str:
    lexical = os.path.normpath(os.path.join(project.base, path))
    inside = relative(lexical, project.root)
    return relative(os.path.realpath(lexical), project.root) if os.path.isabs(inside) else inside


def _cover(checkout: Checkout, paths: list[str]) -> list[CoveredPath]:
    covered, impact = [], Impact(checkout) if paths else None
    for path in paths:
        selections = impact.of(path) if impact else {}
        tasks = sorted(name for name, why in selections.items() if why.code == "changed_input")
        is_metadata = path in checkout.project.metadata_paths
        covered.append(
            CoveredPath(
                printable(path),
                "declared_input" if tasks else "evaluation_metadata" if is_metadata else "unmapped",
                tasks,
            )
        )
    return covered


def _waves(ordered: Iterable[Task]) -> Iterator[list[Task]]:
    """Stretches of tasks of which none is after another."""
    wave: dict[str, Task] = {}
    for task in ordered:
        if not wave.keys().isdisjoint(task.after):
            yield list(wave.values())
            wave = {}
        wave[task.name] = task
    yield list(wave.values())


class Forecast:
    """Takes each task's decision as `run` would, for as far as that can be known beforehand."""

    def __init__(self, checkout: Checkout, names: list[str], *, preview: bool):
        self._checkout, self._preview = checkout, preview
        self.states: dict[str, tuple[CacheState, tuple[Reason, ...]]] = {}
        self.refused_over: dict[str, Sequence[str]] = {}
        #: Empty for a task whose result is not known yet.
        self._identities: dict[str, str] = {}
        graph = checkout.project.graph
        if refusal := checkout.refusal():
            if refusal.field in Coverage.__struct_fields__:
                self.refused_over = {refusal.field: list(map(printable, refusal.error.details))}
            state = CacheState("input_error", message=printable(str(refusal.error)))
            self.states = dict.fromkeys(names, (state, ()))
            return
        needed = graph.tasks.keys() if len(names) == len(graph.tasks) else graph.upstream(names)
        for wave in _waves(graph.tasks[name] for name in graph.order if name in needed):
            if checkout.store.is_shared:
                checkout.store.prefetch(list(self._keys(wave)))
            for task in wave:
                require_contained(checkout.project, checkout.snapshot, task)
                self._identities[task.name] = ""
                self.states[task.name] = self._state(task)

    def _keys(self, wave: list[Task]) -> Iterator[str]:
        """The keys that these tasks will be looked up under."""
        for task in wave:
            if task.reuse and not (self._preview and task.tools) and not self._deferral(task):
                with suppress(OSError, SykliError):
                    yield fingerprint(self._checkout, task, self._identities).key

    def _state(self, task: Task) -> tuple[CacheState, tuple[Reason, ...]]:
        checkout, deferred = self._checkout, self._deferral(task)
        if self._preview and task.tools:
            return deferred or CacheState(
                "deferred", dependencies=(), message="--preview runs no tools"
            ), ()
        try:
            decision = fingerprint(checkout, task, self._identities)
            if deferred:
                from .reasons import what_changed

                return deferred, what_changed(checkout, decision)
            look_up(checkout, decision)
            if decision.stored and decision.needs_restoring:
                from .restoring import check_stored

                check_stored(checkout, task, decision.stored, decision.present)
        except Damage as damage:
            decision.stored, decision.damage = None, str(damage)
        except (OSError, SykliError) as error:
            # A task before it may yet make the input that is missing.
            return deferred or CacheState("input_error", message=printable(str(error))), ()
        if decision.stored:
            self._identities[task.name] = decision.stored.result.identity
            return CacheState(
                "available", decision.stored.result.receipt, restores=decision.needs_restoring
            ), ()
        from .reasons import explain

        state = CacheState(
            "invalid" if decision.damage else "missing", code=decision.damage or "entry_missing"
        )
        return state, explain(checkout, decision)

    def _deferral(self, task: Task) -> CacheState | None:
        waits = []
        errors: dict[str, str] = {}
        for name in dict.fromkeys(task.after):
            state = self.states[name][0]
            if state.status != "available" or state.restores:
                waits.append(name)
                errors |= state.input_errors or {}
            if state.status == "input_error":
                errors[name] = state.message or ""
        return (
            CacheState("deferred", dependencies=tuple(waits), input_errors=errors or None)
            if waits
            else None
        )

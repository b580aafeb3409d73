"""A project together with its files as they are now, and what earlier runs left to remember."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import starmap
from typing import Any

from msgspec.structs import astuple

from ..contract.model import Task
from ..documents import write_atomically
from ..errors import SykliError
from ..files.filesets import files_in
from ..files.headstart import LIST_NAME
from ..files.paths import child, is_within
from ..files.snapshot import Snapshot
from ..hooks import Detector, ReadObserver, RunGuard
from ..interfaces import Auditor, Executor, Guard
from ..memory import recall, remember
from ..project import Project
from ..store.store import Store
from .byproducts import ByProducts
from .environment import Environment
from .history import History
from .inputs import Inputs
from .surroundings import Surroundings, Survey
from .worktree import Worktree

_NO_HISTORY = History()


class Checkout:
    """Opening one and asking it questions writes nothing. Paths are from the Git root.

    Plugins may use only the members that docs/python-api.md lists.
    """

    def __init__(
        self,
        project: Project,
        warn: Callable[[str], None] = lambda _: None,
        touched: Sequence[str] | None = None,
    ):
        self.project = project
        self.store = Store(project, warn)
        project.git.refresh()
        saved = recall(project, "checkout")
        self.snapshot = Snapshot(project.git, project.digests, saved.get("snapshot", {}), touched)
        #: Whether every folder was checked on opening.
        self.is_swept = touched is None
        self.worktree = Worktree(self.snapshot, saved.get("trees"))
        self.by_products = ByProducts(self.snapshot, saved.get("by_products"))
        self.environment = Environment(project)
        #: Keys whose stored pass was contradicted, in case a cache would not let go of it.
        self.refuted: set[str] = saved.get("refuted", set())
        #: Whether the observer has ever failed here, after which it is not relied on alone.
        self.blind: bool = saved.get("blind", False)
        self.salt: str = saved.get("salt") or os.urandom(16).hex()
        self._contracts: dict[str, Any] = saved.get("contracts", {})
        sets, histories = self._contracts.get(project.metadata_paths[0], (None, {}))
        self.inputs = Inputs(project, self.snapshot, self.by_products, sets)
        self.surroundings = Surroundings(project, self.inputs, self.by_products)
        self.manifests = self.inputs.sets.manifests
        self.histories = dict(zip(histories, starmap(History, histories.values()), strict=True))
        self.modified = False
        self.executors: dict[str | None, Executor] = {}
        self.auditor: Auditor | None = None
        #: During a run, its tasks that have not ended yet.
        self.unfinished: dict[str, Task] = {}

    def __enter__(self) -> "Checkout":
        return self

    def __exit__(self, *_: object) -> None:
        self.snapshot.repositories.close()
        for executor in set(self.executors.values()):
            executor.close()
        self.store.close()

    def files(self, top: str = "") -> Iterator[str]:
        """The files below a folder that git does not ignore."""
        return self.snapshot.files(top)

    def undeclared_files(self, top: str = "") -> Iterator[str]:
        """Those of `files` that no task declares, nor has in its folder for want of `inputs`."""
        whole = {self.project.folder_of(t) for t in self.project.contract.tasks if not t.inputs}
        for folder in self.snapshot.below(top):
            if not any(is_within(folder, each) for each in whole):
                names = self.inputs.undeclared(folder, self.snapshot.folders[folder].names)
                yield from (child(folder, name) for name in names)

    def inputs_of(self, task: Task) -> dict[str, str]:
        """The task's inputs now, each with its content. With none declared, its folder's files."""
        return files_in(self.manifests[self.inputs.own(task).digest])

    def declares(self, task: Task, path: str) -> bool:
        """Whether one of the task's `inputs` matches `path`, which need not exist."""
        return self.inputs.patterns(task).matches(path)

    def environment_of(self, task: Task) -> Mapping[str, str]:
        """The variables that the task gets."""
        return self.environment.of(task)

    def is_observed(self, task: Task) -> bool:
        """Whether an observer can see what the task opens."""
        return bool(self.observer) and self.executor(task).observable

    def reads_of(self, task: Task) -> tuple[str, ...]:
        """The files that the task has been seen reading without declaring them."""
        return self.history(task).reads

    def duration_of(self, task: Task) -> int | None:
        """The milliseconds that the execution behind the task's last result here took."""
        return self.history(task).duration_ms if task.name in self.histories else None

    def history(self, task: Task) -> History:
        return self.histories.get(task.name, _NO_HISTORY)

    def survey(self, task: Task) -> Survey:
        return self.surroundings.survey(task, guarded=self.is_guarded(task))

    def is_guarded(self, task: Task) -> bool:
        """Whether all unclaimed files count by content, because watching would not be enough."""
        return self._has_tool_caches or self.blind or not self.is_observed(task)

    def executor(self, task: Task) -> Executor:
        name = task.executor or self.project.settings.core.executor
        if name not in self.executors:
            self.executors[name] = self.project.open_executor(name)
        return self.executors[name]

    @cached_property
    def observer(self) -> ReadObserver | None:
        offered = self.project.plugins.all(ReadObserver)
        return next((o for o in offered if o.name == self.project.settings.core.observer), None)

    @cached_property
    def guards(self) -> list[Guard]:
        return [self.project.plugins.call(each, each.load) for each in self._guard_records]

    def auditor_of(self, task: Task) -> Auditor | None:
        return self.auditor if self.auditor and self.auditor.audits(task) else None

    def refusal(self) -> SykliError | None:
        return next(filter(None, (each.refusal(self) for each in self._guard_records)), None)

    def save(self) -> None:
        """Remember what was learnt. Only the holder of the checkout's lock may."""
        self.project.remember_validation()
        snapshot, sets = self.snapshot, self.inputs.sets
        parts = self, snapshot, snapshot.contents, self.worktree, self.by_products, sets
        if not any(part.modified for part in parts):
            return
        histories = {n: h for n, h in self.histories.items() if n in self.project.graph.tasks}
        needed = (digest for history in histories.values() for digest in history.manifests)
        mine = sets.saved(needed), {name: astuple(history) for name, history in histories.items()}
        state = {
            "by_products": self.by_products.saved(),
            "snapshot": self.snapshot.saved(),
            "trees": self.worktree.saved(),
            "refuted": self.refuted,
            "blind": self.blind,
            "salt": self.salt,
            "contracts": self._contracts | {self.project.metadata_paths[0]: mine},
        }
        remember(self.project, "checkout", state)
        if folders := self.snapshot.new_folder_list():
            write_atomically(f"{self.project.state_folder}/state/{LIST_NAME}", folders)

    @cached_property
    def _guard_records(self) -> list[RunGuard]:
        return [each for each in self.project.plugins.all(RunGuard) if self._holds(each.markers)]

    @cached_property
    def _has_tool_caches(self) -> bool:
        # A warm Cargo, mypy or tsc only stats a file, which no observer sees.
        return self._holds(
            [name for each in self.project.plugins.all(Detector) for name in each.markers]
        )

    def _holds(self, names: Sequence[str]) -> bool:
        """Whether any file in the repository has one of these names."""
        return any(f"\0{name}\0" in self._all_names for name in names)

    @cached_property
    def _all_names(self) -> str:
        return "\0".join(["", *(folder.files for folder in self.snapshot.folders.values()), ""])

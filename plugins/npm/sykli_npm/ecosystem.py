"""npm, pnpm, Yarn and Bun, as `init` and a contract's expansion ask about them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sykli_core import Task
from sykli_core.ecosystems import Ecosystem, Layout, Member, Proposal, Step

from .commands import MANAGERS
from .managers import defaults_for
from .members import members_of
from .purposes import is_check
from .workspaces import Repository

if TYPE_CHECKING:
    from .entries import Entries
    from .ordering import Selection


class Npm(Ecosystem):
    protected = (
        "**/{test,tests,__tests__,__snapshots__,__mocks__,__fixtures__}/**",
        "**/*.{test,spec}.*",
        "**/{package.json,.npmrc,tsconfig*.json,biome.json*}",
        "**/{jest,vitest,vite,playwright,eslint}.config.*",
        "**/.{mocharc,eslintrc,eslintignore,nycrc,c8rc}*",
    )

    _repository: Repository | None = None
    _drafted: tuple["Selection", "Entries"] | None = None

    def members(self, layout: Layout) -> Sequence[Member]:
        return list(members_of(self._read(layout)))

    def task_defaults(self, layout: Layout, folder: str) -> Mapping[str, Any]:
        return defaults_for(self._read(layout), folder)

    def adopt(self, layout: Layout, step: Step) -> Sequence[Task] | None:
        selection, entries = self._draft(layout)
        jobs = selection.translator.step(step.command, step.folder, step.env)
        if jobs is None:
            return None
        known = {task.name for task in entries.settled()}
        selection.add(jobs)
        # The rest, and all edges, wait for `propose`, since later steps may change them.
        return [task for task in entries.settled() if task.name not in known]

    def propose(self, layout: Layout) -> Proposal:
        from .daily import daily_entries
        from .formatters import formatter_notes, ignore_files, new_settings
        from .proposing import missing_tests, notes_on, usual_jobs, wrappers

        selection, entries = self._draft(layout)
        repository = selection.repository
        if selection.is_empty:
            is_from_ci = any(step.source.startswith(".github/") for step in layout.steps)
            is_wrapped = any(step.command.startswith(MANAGERS) for step in layout.wrapped)
            selection.is_unused_by_ci = is_from_ci and bool(layout.proposed) and not is_wrapped
            selection.add(
                (job for each in repository.workspaces for job in usual_jobs(selection, each)),
                is_ordered=False,
            )
        selection.add(list(missing_tests(selection, layout)))
        tasks = entries.write(selection.complete())
        tasks += daily_entries(selection, list(tasks))
        notes = list(notes_on(selection, {task.name for task in tasks}))
        return Proposal(
            [*tasks, *wrappers(layout, tasks)],
            [*notes, *formatter_notes(repository)],
            ignore_files=ignore_files(repository),
            settings=new_settings(repository),
        )

    def _read(self, layout: Layout) -> Repository:
        self._repository = self._repository or Repository(layout)
        return self._repository

    def _draft(self, layout: Layout) -> tuple["Selection", "Entries"]:
        """Only `init` needs these, so an expansion does not import them."""
        from .entries import Entries
        from .jobs import Translator
        from .ordering import Selection

        if not self._drafted:
            selection = Selection(self._read(layout))
            # Other tasks of a runner may depend on these, and must not bring them back.
            reader = Translator(selection.repository)
            for step in layout.fixers:
                jobs = reader.command(step.command, step.folder, step.env) or ()
                names = {job.work.name for job in jobs}
                selection.translator.fixers |= {name for name in names if not is_check(name)}
            self._drafted = selection, Entries(selection)
        return self._drafted

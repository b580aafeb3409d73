"""What `init` proposes where nothing says which checks a project runs, and its notes."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sykli_core import Task
from sykli_core.ecosystems import Layout

from .browsers import NEEDS_BROWSERS
from .jobs import Job, Work
from .ordering import Selection
from .purposes import (
    ASKS_REGISTRY,
    INSTALLS,
    PUBLISHES,
    is_build,
    is_check,
    runs_tests,
    why_no_check,
)
from .workspaces import Workspace

USUAL_SCRIPTS = (
    *("lint", "format:check", "format-check", "fmt:check", "check"),
    *("typecheck", "type-check", "check-types", "types", "test", "build"),
)
_AFTER_TESTS = (INSTALLS, PUBLISHES, ASKS_REGISTRY, NEEDS_BROWSERS)
_TEST_CALL = re.compile(r"(?:p?npm|yarn|bun) (?:run )?test\b")


def usual_jobs(selection: Selection, workspace: Workspace) -> Iterator[Job]:
    translator, root = selection.translator, workspace.packages[workspace.folder]
    runner = translator.runner(workspace.folder)
    for script in USUAL_SCRIPTS:
        yield from _everywhere(selection, workspace, script)
    for script in runner.names:
        # Turborepo runs these from the root alone, so no package's script stands for them.
        is_plain = is_check(script) and script not in USUAL_SCRIPTS and root.has(script)
        if is_plain and workspace.members and runner.definition(workspace.folder, script):
            yield from translator.script(workspace.folder, script, (), {})


def _everywhere(selection: Selection, workspace: Workspace, script: str) -> Iterator[Job]:
    translator, root = selection.translator, workspace.packages[workspace.folder]
    jobs = translator.script(workspace.folder, script, (), {}) if root.has(script) else []
    yield from jobs
    # A root script that hands out this script has said which members are to run it.
    if not any(job.work.name == script and job.folder != workspace.folder for job in jobs):
        for folder in workspace.members:
            if script in selection.members[folder].tasks:
                yield from translator.script(folder, script, (), {})


def missing_tests(selection: Selection, layout: Layout) -> Iterator[Job]:
    """The `test` scripts, if nothing else runs tests."""
    translator, packages = selection.translator, selection.repository.packages
    for job in selection.jobs:
        work = job.work
        if runs_tests(work.name, work.command or packages[job.folder].text_of(work.name)):
            return
    if any(_TEST_CALL.match(s.command) or runs_tests("", s.command) for s in layout.wrapped):
        return
    for workspace in selection.repository.workspaces:
        yield from _everywhere(selection, workspace, "test")
        # A script that ends by installing or uploading something still begins with tests.
        if workspace.packages[top := workspace.folder].has("test"):
            is_mixed = translator.why_left_out(top, "test") in _AFTER_TESTS
            yield from translator.leading_checks(top, "test") if is_mixed else ()


def wrappers(layout: Layout, entries: Sequence[Task]) -> Iterator[Task]:
    """Shell text that calls the manager needs its settings, and the builds, as scripts do."""
    builds = tuple(e.name for e in entries if is_build(e.name) and (e.run or e.each))
    for task in layout.proposed:
        if task.ecosystem == "shell" and re.search(r"\b(?:p?npm|yarn|bun) ", task.command):
            yield replace(task, ecosystem="npm", after=builds)


def notes_on(selection: Selection, written: set[str]) -> Iterator[str]:
    repository, translator = selection.repository, selection.translator
    yield from (f"skipped {reason}" for reason in repository.skipped)
    unused = list(
        dict.fromkeys(n for each in repository.workspaces for n in _unused(selection, each))
    )
    for reason, names in translator.left_out.items():
        if absent := [name for name in names if name not in written]:
            yield f"left out, since it {reason}: {', '.join(absent)}"
    if unused:
        yield f"these scripts have no entry; add those that you want run: {', '.join(unused)}"
    if not selection.folders and repository.layout.holds("package.json"):
        yield f"package.json has none of the scripts {', '.join(USUAL_SCRIPTS)} as a check"
    for workspace in repository.workspaces:
        yield from translator.runner(workspace.folder).notes
        if any(job.folder in workspace.packages for job in selection.jobs):
            yield from _install_note(selection, workspace)


def _unused(selection: Selection, workspace: Workspace) -> Iterator[str]:
    """The checks and runner's tasks that nothing runs. Those that may not run go to `left_out`."""
    translator = selection.translator
    runner = translator.runner(workspace.folder)
    used = {
        name
        for job in selection.jobs
        if job.folder in workspace.packages and not job.work.command
        for name in workspace.packages[job.folder].calls(job.work.name)
    } | translator.covered
    said = {name for names in translator.left_out.values() for name in names}
    for folder, package in workspace.packages.items():
        for script in selection.members[folder].tasks:
            if (
                script in used
                or script in said
                or (re.match("pre|post", script) and package.has(re.sub("^pre|^post", "", script)))
            ):
                continue
            if script in runner.names:
                yield from (job.work.name for job in translator.checked(Job(Work(script), folder)))
            elif is_check(script) and not why_no_check(package, script):
                yield script


def _install_note(selection: Selection, workspace: Workspace) -> Iterator[str]:
    if selection.repository.awaits_install(root := workspace.folder):
        yield f"run `{workspace.manager} install`{f' in {root}' if root else ''} first"

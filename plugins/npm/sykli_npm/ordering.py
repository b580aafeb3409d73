"""Collects the jobs that `init` wants, adds those that they need, and puts them in order."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache

from sykli_core import enclosing, is_within, join
from sykli_core.ecosystems import acyclic, reachable

from . import SOURCES
from .jobs import Job, Translator, Work
from .members import members_of
from .purposes import is_build, is_check, is_generator, reads_only_sources
from .runners import Definition, Runner
from .workspaces import Repository

_IMPORT = re.compile(r"""\b(?:from|import|require)[ (]*["']((?:@[\w.-]+/)?[\w.-]+)""")

_SIDE_PROJECT = re.compile(r"(?:docs?|(?:web)?site|www|examples?|demos?|playground|\.github)\b")


class Selection:
    def __init__(self, repository: Repository):
        self.repository, self.translator = repository, Translator(repository)
        self.members = {member.folder: member for member in members_of(repository)}
        #: As the expansion of `^` sees them.
        self._needs = acyclic(
            {folder: member.needs for folder, member in self.members.items()},
            {folder: member.development_needs for folder, member in self.members.items()},
        )
        #: The folders of each piece of work, in the order in which the project runs them.
        self.folders: dict[Work, dict[str, None]] = {}
        #: Jobs of packages without the script, which a runner passes through to others.
        self._transits: list[Job] = []
        #: What is here only because other work needs it, and the first such work.
        self._added: dict[Work, Work] = {}
        #: A number for each piece of work, which grows from one step of CI to the next.
        self._step: dict[Work, int] = {}
        #: Whether the order of `folders` is the project's own.
        self._is_ordered = True
        #: Whether CI has checks, and all are for other languages.
        self.is_unused_by_ci = False
        self._imported = cache(self._find_imported)

    @property
    def jobs(self) -> list[Job]:
        return [Job(work, folder) for work, folders in self.folders.items() for folder in folders]

    @property
    def is_empty(self) -> bool:
        return not (self.folders or self._transits)

    def add(self, jobs: Iterable[Job], *, is_ordered: bool = True) -> None:
        self._is_ordered &= is_ordered
        step = len(self._step)
        for job in jobs:
            if self._is_repeat(job) or self._is_set_aside(job):
                continue
            self._step.setdefault(job.work, step)
            if job.work.command or self.repository.packages[job.folder].has(job.work.name):
                self.folders.setdefault(job.work, {})[job.folder] = None
            else:
                self._transits.append(job)

    def _is_repeat(self, job: Job) -> bool:
        """With other variables, or for a build other arguments, it would overwrite the first."""
        own = job.work
        return any(
            (work.name, work.command) == (own.name, own.command)
            and (work.arguments == own.arguments or is_build(own.name))
            for work, folders in self.folders.items()
            if job.folder in folders
        )

    def _is_set_aside(self, job: Job) -> bool:
        """A side project, such as a website, counts once someone has installed it."""
        repository, package = self.repository, self._package_of(job)
        if package is None:
            manifest = join(job.folder, "package.json")
            is_bare = not repository.layout.exists(join(job.folder, "node_modules"))
            return (
                is_bare
                and "ependencies" in repository.layout.text(manifest)
                and self._set_aside(job.folder)
            )
        top = repository.workspace_of[package].folder
        is_side = self.is_unused_by_ci or bool(_SIDE_PROJECT.match(top))
        is_side = is_side or repository.layout.exists("node_modules")
        return is_side and repository.awaits_install(top) and self._set_aside(top)

    def _set_aside(self, folder: str) -> bool:
        self.translator.leave_out("is not installed", join(folder, "package.json"))
        return True

    def runner(self, folder: str) -> Runner | None:
        workspace = self.repository.workspace_of.get(folder)
        return self.translator.runner(workspace.folder) if workspace else None

    def definition(self, job: Job) -> Definition | None:
        runner = self.runner(job.folder)
        return (
            runner.definition(job.folder, job.work.name)
            if runner and not job.work.command
            else None
        )

    def nearest(self, folder: str, holders: Iterable[str]) -> set[str]:
        """Those of `holders` that `^` finds from a package."""
        wanted = set(holders)
        through = {each: needs for each, needs in self._needs.items() if each not in wanted}
        return reachable(through, self._needs.get(folder, ())) & wanted

    def complete(self) -> dict[Job, list[Job]]:
        """Add what the jobs need, and give for each the jobs that it comes after."""
        required: dict[Job, list[Job]] = {}
        for job in (pending := self.jobs + self._transits):
            if job not in required:
                needed = self._declared(job) if self.definition(job) else self._builds(job)
                required[job] = [e for each in needed for e in self._job_of(*each, job) if e != job]
                self.add(required[job])
                pending += required[job]
        jobs = self.jobs
        keys = {job: str(index) for index, job in enumerate(jobs)}
        depended_on = {each.work for found in required.values() for each in found}
        order = acyclic(
            {keys[job]: [keys[each] for each in required[job]] for job in jobs},
            {keys[job]: [keys[each] for each in self._earlier(job, depended_on)] for job in jobs},
        )
        return {job: [jobs[int(key)] for key in order[keys[job]]] for job in jobs}

    def _job_of(self, folder: str, script: str, needing: Job) -> list[Job]:
        works = [work for work in self.folders if work.name == script and not work.command]
        if present := [Job(work, folder) for work in works if folder in self.folders[work]]:
            return present[:1]
        work = next((each for each in works if not each.arguments), Work(script))
        if work not in works:
            self._added.setdefault(work, self._added.get(needing.work, needing.work))
        return self.translator.checked(Job(work, folder))

    def _declared(self, job: Job) -> Iterator[tuple[str, str]]:
        """The scripts that a runner would run first, looking past the packages that lack one."""
        workspace = self.repository.workspace_of[job.folder]
        seen = {(job.folder, job.work.name)}
        for folder, script in (pending := list(seen)):
            definition = self.definition(Job(Work(script), folder))
            for word in definition.depends_on if definition else ():
                for node in self._named(word, folder):
                    if node not in seen and node[0] in workspace.packages:
                        seen.add(node)
                        if workspace.packages[node[0]].has(node[1]):
                            yield node
                        else:
                            pending.append(node)

    def _named(self, word: str, folder: str) -> Iterator[tuple[str, str]]:
        workspace = self.repository.workspace_of[folder]
        owner, _, script = word.removeprefix("^").rpartition("#")
        known = self.translator.runner(workspace.folder).names
        if (
            not any(
                script in each
                for each in (known, *(p.scripts for p in workspace.packages.values()))
            )
            and "*" not in script
        ):
            self.translator.leave_out("names no task", word)
        if word.startswith("^"):
            # A root's own task follows only the packages that it lists.
            folders = [each for each in self._needs[folder] if each in workspace.needs[folder]]
        elif owner in ("", "//"):
            folders = [workspace.folder if owner else folder]
        elif not (folders := [f for n, f in workspace.by_name.items() if fnmatchcase(n, owner)]):
            self.translator.leave_out("names no package", word)
        for each in folders:
            scripts = workspace.packages[each].scripts if "*" in script else [script]
            yield from (
                (each, name) for name in scripts if name == script or fnmatchcase(name, script)
            )

    def _builds(self, job: Job) -> Iterator[tuple[str, str]]:
        """The builds that make the entry points which a job may import."""
        name, own = job.work.name, self._package_of(job)
        if own is None or reads_only_sources(name) or is_generator(name):
            return
        packages = self.repository.packages
        # The other checks would otherwise see its files appear, and run again.
        if "build" in packages[own].calls(name) - {name} and len(self.jobs) > 1:
            yield own, "build"
        used = reachable(self._needs, [own, *self._imported(own)])
        is_tested = re.search(r"test|spec|e2e", name) and "build" not in packages[own].calls(name)
        for folder in sorted(used if is_tested else used - {own}):
            is_built = any(folder in found for w, found in self.folders.items() if self._makes(w))
            if (
                "build" in self.members[folder].tasks
                and not is_built
                and self._lacks_entry_points(folder)
            ):
                yield folder, "build"

    def _makes(self, work: Work) -> bool:
        return work.name.startswith("build") and work not in self._added

    def _earlier(self, job: Job, depended_on: set[Work]) -> Iterator[Job]:
        """The wanted jobs that may write what this one reads."""
        work, own = job.work, self._package_of(job)
        is_defined = bool(self.definition(job))
        if own is None or reads_only_sources(work.name) or (is_defined and work in depended_on):
            return
        root = self.repository.workspace_of[own].folder
        # References between TypeScript projects make a type check a build of the others'.
        text = "" if work.command else self.repository.packages[own].text_of(work.name)
        is_chained = not is_check(work.name) or re.search(r"\btsc (?:-b|--build)\b", text)
        for other, folders in self.folders.items():
            if other == work:
                # A runner's file may leave builds to race with those of their dependencies.
                is_ordered = is_build(work.name) or (is_chained and not is_defined)
                places = self.nearest(own, folders) if is_ordered else set()
            elif is_check(other.name) or not self._precedes(other, work, is_defined):
                continue
            else:
                places = self.nearest(own, folders) | ({own, root} & folders.keys())
                for each in () if is_defined else self._imported(own):
                    places |= {each} & folders.keys() or self.nearest(each, folders)
                places |= {
                    each for each in folders if each not in self.members and is_within(each, root)
                }
            yield from (Job(other, folder) for folder in sorted(places))

    def _precedes(self, first: Work, second: Work, is_defined: bool) -> bool:
        works = list(self.folders)
        if is_defined:  # A runner's file has said what it needs; only CI's own order adds to that.
            if needing := self._added.get(first):  # It ran in the step that needed it.
                return self._is_ordered and self._step.get(needing, 0) < self._step.get(second, 0)
            return self._is_ordered and works.index(first) < works.index(second)
        ranks = [
            (is_check(w.name), not is_generator(w.name), w not in self._added, works.index(w))
            for w in (first, second)
        ]
        return ranks[0] < ranks[1]

    def _package_of(self, job: Job) -> str | None:
        return self.repository.package_at(job.folder)

    def _lacks_entry_points(self, folder: str) -> bool:
        layout = self.repository.layout
        points = self.repository.packages[folder].entry_points
        paths = (join(folder, re.sub(r"/?[^/]*\*.*", "", point)) for point in points)
        return not all(
            layout.below(path) or any(layout.holds(path + end) for end in ("", *SOURCES))
            for path in paths
        )

    def _find_imported(self, folder: str) -> set[str]:
        """The packages that one imports without listing them, which hoisting allows."""
        workspace, layout = self.repository.workspace_of[folder], self.repository.layout
        if folder == workspace.folder:
            return set()
        names = {
            name
            for path in layout.below(folder)
            if path.endswith(SOURCES) and enclosing(path, workspace.packages) == folder
            for name in _IMPORT.findall(layout.text(path))
        }
        found = workspace.local(folder, dict.fromkeys(names, "*"))
        return found - workspace.needs[folder] - workspace.dependants([folder])

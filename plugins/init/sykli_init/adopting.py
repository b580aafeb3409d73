"""Turns the project's own steps into entries, and keeps the reason for each that gets none."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from sykli_core import Task, abridge
from sykli_core.ecosystems import Layout, Step

from .chaining import chained
from .diff_checks import fixers
from .ecosystems import Ecosystems
from .naming import Entry
from .steps.finding import Candidate
from .steps.model import Script, shown
from .steps.programs import FIXES, PUBLISHES, installs_build
from .steps.workflows import TURNED_OFF

#: The ecosystems whose entries run a command just as CI does.
_AS_WRITTEN = ("shell", "make")


class Adoption:
    def __init__(self, layout: Layout, ecosystems: Ecosystems):
        self._layout, self._ecosystems = layout, ecosystems
        self.entries: list[Entry] = []
        self.candidates: list[Candidate] = []
        #: The entries of each command that was adopted, by its text and folder.
        self._adopted: dict[tuple[str, str], tuple[Candidate, list[Entry]]] = {}
        #: The programs that the adopted commands call, at any depth.
        self.reached: list[str] = []
        self._wrapped: list[Step] = []
        self._configured: set[tuple[str, str]] = set()
        #: For each command, the fewest variables with which CI runs it.
        self._plainest: dict[tuple[str, str], Script] = {}

    def add(self, jobs: Sequence[Sequence[Candidate]]) -> None:
        for job in jobs:
            _leave_out_consumers(job)
        jobs = [list(chained(job)) for job in jobs]
        self.candidates += (each for job in jobs for each in job)
        for job in jobs:
            _leave_out_release(job)
        fixing = [each for job in jobs for each in fixers(job)]
        for each in fixing:
            each.obstacle = f"{FIXES}, for a later step to find"
        steps = {repr(c.script.step): c.script.step for c in self.candidates if not c.obstacle}
        found = tuple(each.script.step for each in fixing)
        self._layout = replace(self._layout, steps=tuple(steps.values()), fixers=found)
        usable = (each for job in jobs for each in job if not each.obstacle)
        for each in sorted(usable, key=lambda each: len(each.script.env)):
            self._plainest.setdefault(_work(each), each.script)
        for job in jobs:
            self._add_job(job)

    @property
    def layout(self) -> Layout:
        proposed = tuple(entry.task for entry in self.entries)
        return replace(self._layout, proposed=proposed, wrapped=tuple(self._wrapped))

    @property
    def kinds(self) -> set[str]:
        """What the adopted commands are for."""
        adopted = [each for each, _ in self._adopted.values() if not each.obstacle]
        return {each.kind for each in adopted} | {"test" for each in adopted if each.has_tests}

    def omissions(self) -> list[str]:
        """A line for each reason, with the commands that it keeps out of the contract."""
        skipped = self._ecosystems.skipped
        for candidate, entries in self._adopted.values():
            if lost := sorted(skipped.intersection(entry.owner for entry in entries)):
                candidate.obstacle = f"needs {lost[0]}, which was skipped"
        reasons: dict[str, str] = {}
        joined = {_work(part) for each, _ in self._adopted.values() for part in each.parts}
        # A command's own reason says more than that of another entry of its matrix.
        for each in sorted(self.candidates, key=lambda each: "matrix" in each.obstacle):
            first = self._adopted.get(_work(each), (each,))[0]
            if (
                each.obstacle
                and _work(each) not in joined
                and (first.obstacle or "variables" in each.obstacle)
            ):
                place = f" in {each.script.folder}" if each.script.folder else ""
                reasons.setdefault(shown(each.script.text) + place, each.obstacle)
        commands = defaultdict(list)
        for command, reason in reasons.items():
            commands[reason].append(command)
        return [f"{abridge(each, 4)}: {reason}" for reason, each in commands.items()]

    def _add_job(self, job: Iterable[Candidate]) -> None:
        #: The job's latest builds, which what follows may need, and the first one left out.
        built: list[Entry] = []
        lost = ""
        #: The entries since the last step that got none, which a diff check would be judging.
        latest: list[Entry] = []
        #: The last step with its new entries, if it may be there only to prepare for the next.
        preparing: tuple[Candidate, list[Entry]] | None = None
        for candidate in job:
            if candidate.is_diff_check and latest:
                for entry in latest:
                    entry.diff_check = candidate.script.text
                candidate.obstacle, latest = "", []
                continue
            known = len(self.entries)
            entries = [] if candidate.obstacle else self._adopt(candidate, built, lost)
            if preparing and candidate.kind and not entries:
                self._withdraw(*preparing, f"prepares for {shown(candidate.script.text)}")
            preparing = (candidate, self.entries[known:]) if _may_prepare(candidate) else None
            as_written = [entry for entry in entries if entry.owner in _AS_WRITTEN]
            latest = latest + as_written if as_written else []
            for entry in entries:
                # An ecosystem orders its own tasks better than CI's one line of steps does.
                others = (e for e in built if e.owner != entry.owner or e.owner in _AS_WRITTEN)
                entry.follows += (each for each in others if each is not entry)
            if candidate.is_build and candidate.obstacle != TURNED_OFF:
                owners = {entry.owner for entry in entries}.union(_AS_WRITTEN if entries else ())
                built = [each for each in built if each.owner not in owners] + entries
                if candidate.obstacle and not entries:
                    lost = lost or shown(candidate.script.text)

    def _withdraw(self, candidate: Candidate, entries: Sequence[Entry], reason: str) -> None:
        if entries:
            self.entries[:] = (each for each in self.entries if each not in entries)
            self._adopted[_work(candidate)] = candidate, []
            candidate.obstacle = reason

    def _adopt(self, candidate: Candidate, built: Sequence[Entry], lost: str) -> list[Entry]:
        if (script := self._plainest[_work(candidate)]).env != candidate.script.env:
            plain = replace(candidate, script=script)
            entries = self._adopt(plain, built, lost)
            candidate.obstacle = plain.obstacle or "also runs with other variables"
            return entries
        if known := self._adopted.get(_work(candidate)):
            return [] if lost else known[1]
        answer = self._ecosystems.adopt(self.layout, script.step) if script.words else None
        owner, tasks = answer or ("shell", None)
        if owner in _AS_WRITTEN:
            candidate.obstacle = self._obstacle(candidate, tasks is None, built, lost)
            if candidate.obstacle:
                return []
            if tasks is None:
                place, env = script.folder or None, dict(script.env)
                name = "build" if candidate.parts else candidate.kind
                name = "test" if candidate.is_build and candidate.has_tests else name
                tasks = [Task(name, script.text, workdir=place, env=env, ecosystem=owner)]
            self._wrapped += candidate.steps
            # `uv run` installs unless it is told not to.
            if "uv" in candidate.programs:
                tasks = [replace(task, env=task.env | {"UV_NO_SYNC": "1"}) for task in tasks]
        entries = [self._entry(task, owner) for task in tasks or ()]
        self._adopted[_work(candidate)] = candidate, entries
        self.reached += candidate.programs
        return entries

    def _obstacle(
        self, candidate: Candidate, is_unclaimed: bool, built: Sequence[Entry], lost: str
    ) -> str:
        """What keeps out a command that runs as it stands, with no ecosystem to prepare for it."""
        if lost:
            return f"follows {lost}"
        if candidate.doubt and (is_unclaimed or candidate.lacks_program):
            return candidate.doubt
        is_built = any("-o /dev/null" not in each.task.command for each in built)
        if candidate.needs_build and not is_built and candidate.kind != "configure":
            return "needs files that only CI makes"
        if candidate.kind == "configure":
            named = re.search(r"(?:-B\s*|--preset[= ]|\bcd |\bsetup )(\S+)", candidate.script.text)
            if (place := (candidate.script.folder, named[1] if named else "")) in self._configured:
                return "configures a folder that another task does"
            self._configured.add(place)
        return ""

    def _entry(self, task: Task, owner: str) -> Entry:
        entry = next((each for each in self.entries if each.task == task), None)
        if entry is None:
            self.entries.append(entry := Entry(task, owner))
        return entry


def _leave_out_release(job: Sequence[Candidate]) -> None:
    """A job that publishes, and checks nothing, may edit manifests on the way."""
    release = next((each for each in job if each.obstacle.startswith(PUBLISHES)), None)
    if release and not any(c.has_tests or c.kind in ("lint", "types", "check") for c in job):
        for each in (each for each in job if not each.is_build):
            each.obstacle = each.obstacle or f"prepares for {shown(release.script.text)}"


def _leave_out_consumers(job: Sequence[Candidate]) -> None:
    """A job that installs its build, and configures another, tries out what it installed."""
    is_configured, install = False, ""
    for each in job:
        if each.kind == "configure":
            is_configured = is_configured or not (each.obstacle or each.needs_build)
            each.obstacle = each.obstacle or (install and f"follows {install}")
        elif is_configured and installs_build(each.script.words):
            install = shown(each.script.text)


def _may_prepare(candidate: Candidate) -> bool:
    """Whether it is a Python script of the project's whose name says nothing of a check."""
    return not candidate.kind and any(word.endswith(".py") for word in candidate.script.words[:3])


def _work(candidate: Candidate) -> tuple[str, str]:
    return " ".join(candidate.script.text.split()), candidate.script.folder

"""Gathers the project's scripts, and sorts their commands into steps, set-up and omissions."""

import os
import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sykli_core import SykliError, abridge, join
from sykli_core.ecosystems import Layout, Step, ancestors

from . import pre_commit, programs
from .inspection import NEEDS_CLEAN_TREE, SEES_EDITS, Inspection
from .justfile import Justfile
from .model import ROOT, Script, unknowns
from .shell import calls, for_sh, free_variables, moved, split
from .tox import Tox

_EVERYWHERE = frozenset({"HOME", "PATH", "PWD", "TMPDIR", "USER", "CI", "RANDOM", "PIPESTATUS"})
_MOST_NESTING = 4


class Candidate(Struct):
    """One command of the project's that is more than set-up."""

    script: Script
    #: What it is for, as a task's name. Empty if that is not known.
    kind: str
    #: Why it gets no task.
    obstacle: str = ""
    #: Why it gets none unless an ecosystem takes it.
    doubt: str = ""
    #: Whether that is for want of a program, which only its own ecosystem could find.
    lacks_program: bool = False
    #: Whether it starts something that only an earlier build can have made.
    needs_build: bool = False
    #: The programs that it calls, at any depth, and those commands.
    programs: frozenset[str] = frozenset()
    steps: Sequence[Step] = ()
    #: Whether it goes on to run tests, whatever it starts with.
    has_tests: bool = False
    #: Whether it fails if the steps before it have changed a file.
    is_diff_check: bool = False
    #: The commands that it was joined from, if any.
    parts: Sequence["Candidate"] = ()

    @property
    def is_build(self) -> bool:
        return self.kind in ("configure", "build")


class Finder:
    def __init__(
        self, layout: Layout, scripts_of: Callable[[Step], Sequence[Step] | None], notes: list[str]
    ):
        self._layout, self._scripts_of, self._notes = layout, scripts_of, notes
        self._judged: dict[str, Candidate | None] = {}

    def local_jobs(self, checks: Iterable[Step]) -> Iterator[list[Script]]:
        """The checks that tox, pre-commit, just and the ecosystems' own files name."""
        yield self._readable(lambda: Tox(self._layout, "").checks())
        yield self._readable(lambda: pre_commit.scripts(self._layout))
        for step in (*checks, *Justfile(self._layout, "").checks()):
            yield [Script(step.command, step.source, step.folder, step.env)]

    def candidates(self, job: Iterable[Script], depth: int = 0) -> Iterator[Candidate]:
        for script in job:
            for piece in [script] if script.is_label else split(script):
                if depth < _MOST_NESTING and (inner := self._installed_by(piece)):
                    yield from self.candidates(inner, depth + 1)
                    continue
                # The entries of a matrix repeat most commands.
                if (key := repr(piece)) not in self._judged:
                    self._judged[key] = self._judge(piece)
                if found := self._judged[key]:
                    yield replace(found)

    def _readable(self, read: Callable[[], Iterable[Script]]) -> list[Script]:
        try:
            return list(read())
        except SykliError as error:
            self._notes.append(f"skipped: {error}")
            return []

    def _installed_by(self, piece: Script) -> list[Script]:
        """What a call of tox or pre-commit would run."""
        words = tuple(piece.words and programs.unwrapped(piece.words))
        if words[:1] in (("uvx",), ("pipx",)):
            words = words[next((i for i, w in enumerate(words) if w in ("tox", "pre-commit")), 0) :]
        if not words or programs.is_set_up(words) or "--notest" in words:
            return []
        env = {name: value for name, value in piece.env.items() if not re.match("TOX|SKIP$", name)}
        if words[0] == "tox" and not any(re.match(r"-c|--conf", word) for word in words):
            selected = piece.env.get("TOXENV") or piece.env.get("TOX_ENV", "")
            inner = self._readable(
                lambda: Tox(self._layout, piece.folder).scripts(words[1:], selected)
            )
        elif words[0] in ("pre-commit", "prek") and "run" in words:
            skip = piece.env.get("SKIP", "")
            inner = self._readable(lambda: pre_commit.scripts(self._layout, words[1:], skip))
        else:
            return []
        return [
            replace(
                each,
                env=env | dict(each.env),
                obstacle=piece.obstacle or each.obstacle,
                is_spare=piece.is_spare and not each.obstacle,
            )
            for each in inner
        ]

    def _judge(self, script: Script) -> Candidate | None:
        if script.is_label:
            return Candidate(script, "", script.obstacle)
        commands = [call.words for call in calls(script.text, script.folder, script.env)]
        working = [words for words in commands if not programs.is_set_up(words)]
        is_verdict = re.search(r"^(test|\[|grep|diff|cmp|!) |\bexit 1", script.text)
        is_work = any(is_verdict or not programs.is_assertion(words) for words in working)
        if not (is_work or (is_verdict and SEES_EDITS.search(script.text))):
            return None
        if "GITHUB_OUTPUT" in script.text or "GITHUB_ENV" in script.text:
            script = replace(script, obstacle=script.obstacle or "reports to its workflow")
            if not any(map(programs.kind, working)):
                return None
        found = Candidate(script, next(filter(None, map(programs.kind, working)), ""))
        found.has_tests = "test" in map(programs.kind, working)
        found.obstacle = script.obstacle or _unknown_value(script)
        if working and all(reasons := list(map(programs.why_unrepeatable, working))):
            found.obstacle = found.obstacle or reasons[0]
        if not found.obstacle:
            self._inspect(found)
            found.is_diff_check = found.obstacle == NEEDS_CLEAN_TREE or (
                not found.kind and bool(SEES_EDITS.search(script.text))
            )
        found.script = self._placed(script)
        return found

    def _inspect(self, found: Candidate) -> None:
        script = found.script
        inspection = Inspection(self._layout, self._scripts_of, script)
        found.needs_build = bool(inspection.unbuilt) or not self._exists(script.folder)
        found.obstacle, found.programs = inspection.hazard, frozenset(inspection.programs)
        found.steps = inspection.steps
        absent = f"needs {abridge(inspection.missing)} installed" if inspection.missing else ""
        places = (join(top, name) for top in ("", script.folder) for name in (".venv", "venv"))
        in_environment = script.words and any(
            self._layout.exists(f"{place}/bin/{script.words[0]}") for place in places
        )
        # Their ecosystems find what these would run, so they need not be there.
        is_runner = re.match(r"(turbo|nx|lerna|nr|(uv|poetry|pdm) run) ", " ".join(script.words))
        if script.words and not absent and programs.can_be_tamed(script.words, found.obstacle):
            found.obstacle, found.doubt = "", found.obstacle
        elif script.installer == "pre-commit":
            found.doubt = "is a hook that needs pre-commit"
        elif absent and (script.installer or in_environment or is_runner):
            found.doubt, found.lacks_program = absent, True
        elif absent:
            found.obstacle = found.obstacle or absent
        elif not found.kind:
            found.doubt = "is not known to be a check"

    def _exists(self, folder: str) -> bool:
        return not folder or bool(self._layout.below(folder))

    def _needs_bash(self, script: Script) -> bool:
        """A file with no `#!` line is run by the shell that starts it, which in CI is bash."""
        started = calls(script.text, script.folder, script.env)
        paths = (moved(call.folder, call.words[0]) for call in started if "/" in call.words[0])
        texts = map(self._layout.text, filter(self._layout.holds, paths))
        return any(not text.startswith("#!") and "\0" not in text for text in texts)

    def _placed(self, script: Script) -> Script:
        """The script with no path of CI's, in a folder that a fresh clone has."""
        if _is_outside(script.folder):
            return script
        root = posixpath.relpath("/", f"/{script.folder}")
        env = {name: value.replace(ROOT, root) for name, value in script.env.items()}
        text = for_sh(script, needs_bash=self._needs_bash(script)).replace(ROOT, root)
        script = replace(script, text=text, env=env)
        if self._exists(script.folder):
            return script
        top = next(filter(self._exists, ancestors(script.folder)))
        rest = shlex.quote(os.path.relpath(script.folder, top or ".").replace(os.sep, "/"))
        return replace(script, text=f"mkdir -p {rest} && cd {rest} && {text}", folder=top, words=())


def _is_outside(folder: str) -> bool:
    return folder.startswith(("/", "~")) or folder.partition("/")[0] == ".."


def _unknown_value(script: Script) -> str:
    names = unknowns(" ".join([script.text, script.folder, *script.env.values()]))
    if any(re.search(r"secrets[._]|github\.token", name) for name in names):
        return programs.NEEDS_SECRET
    if names:
        return f"has an expression that only {script.installer or 'CI'} can work out"
    if _is_outside(script.folder):
        return "runs outside this folder"
    if unset := sorted(free_variables(script.text) - script.env.keys() - _EVERYWHERE):
        return f"needs ${unset[0]} from CI"
    return ""

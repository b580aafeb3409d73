"""Turns a command into the scripts and tools that it runs, package by package."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from msgspec import Struct

from sykli_core import join
from sykli_core.ecosystems import ancestors

from .browsers import NEEDS_BROWSERS, lacks_browsers
from .commands import RUNNERS, Call, parse, simple_commands, split_variables, through_runner
from .filters import chosen
from .managers import EXEC
from .members import runs_only_scripts
from .purposes import FIXES, is_build, is_check, is_known_tool, why_no_check, why_unsafe
from .runners import runner_of
from .workspaces import LOCKFILES, Repository

#: Programs that come in a package of another name.
_PACKAGE_OF = {"tsc": "typescript", "attw": "arethetypeswrong", "tsgo": "native-preview"}
_FANS_OUT = re.compile(
    r"\b(?:turbo|nx|lerna|workspaces?)\b"
    r"| (?:-r|-F|-C|-ws?|--ws|--recursive|--filter|--dir|--prefix|--cwd)\b"
)
_SCRIPT_LIST = re.compile(r"run-[sp]|npm-run-all2?")
_SET_UP = re.compile(r"ci|i|install|add|config|set|cache|store|fetch|link|rebuild|version|")


class Work(Struct, frozen=True):
    """A script, or else a command, apart from where it runs."""

    #: The script's name, or what to call the command.
    name: str
    command: str = ""
    arguments: tuple[str, ...] = ()
    env: tuple[tuple[str, str], ...] = ()


class Job(Struct, frozen=True):
    work: Work
    folder: str


class Translator:
    def __init__(self, repository: Repository):
        self._repository = repository
        self.runner = cache(
            lambda root: runner_of(repository.layout, repository.workspace_of[root])
        )
        #: For each reason, the scripts and commands that were left out for it.
        self.left_out: dict[str, dict[str, None]] = {}
        #: The scripts that run although no job has their name.
        self.covered: set[str] = set()
        #: The scripts that rewrite files, although their text does not show it.
        self.fixers: set[str] = set()
        self._open: set[tuple[str, str]] = set()

    def leave_out(self, reason: str, what: str) -> list[Job]:
        self.left_out.setdefault(reason, {})[what] = None
        return []

    def step(self, text: str, folder: str, env: Mapping[str, str]) -> list[Job] | None:
        """The jobs of one of CI's commands, which also use tools to prepare a special case."""
        jobs = self.command(text, folder, env)
        if jobs and not self._names_script(text):
            words = shlex.split(split_variables(text)[1])
            named = (word for word in words if not re.search(r"[\s(;]", word))
            if all(job.work.command for job in jobs) and not any(map(is_known_tool, named)):
                return self.leave_out("is not known to be a check", " ".join(words[:3]))
        return jobs

    def _names_script(self, text: str) -> bool:
        call = parse(shlex.split(split_variables(text)[1]))
        packages = self._repository.packages.values()
        scripts = through_runner(call).scripts if call else ()
        return any(package.has(name) for package in packages for name in scripts)

    def command(self, text: str, folder: str, env: Mapping[str, str]) -> list[Job] | None:
        """None if it is not a command of this ecosystem."""
        variables, text = split_variables(text)
        env, words = {**env, **variables}, shlex.split(text)
        env.pop("CI", None)  # Every task has it.
        call = parse(words) if words else None
        if not call:
            return self._as_written(text, folder, env) if words[:1] == ["node"] else None
        call = through_runner(call)
        if call.kind == "own":
            return self._own_command(call, text, folder, env)
        place = join(folder, call.folder)
        package = self._repository.package_at(place)
        if call.at_root and package is not None:
            place = package = self._repository.workspace_of[package].folder
        if package is None or not call.is_understood:
            return self._whole(call, text, folder, env)
        if call.is_recursive:
            jobs = self._in_members(call, place, package, env)
            return self._whole(call, text, folder, env) if jobs is None else jobs
        has_script = call.scripts and self._repository.packages[package].has(call.scripts[0])
        if call.kind == "tool" or (call.kind == "either" and not has_script):
            words = [*call.scripts, *call.words]
            is_list = _SCRIPT_LIST.fullmatch(words[0])
            parts = self._part(shlex.join(words), package, env) if is_list else None
            return self._tool(words, place, package, env) if parts is None else parts
        if not has_script:
            return self.leave_out("is no script here", call.scripts[0])
        return self.script(package, call.scripts[0], call.words, env)

    def script(
        self, folder: str, name: str, arguments: Sequence[str], env: Mapping[str, str]
    ) -> list[Job]:
        """A root script that hands work to the members gives their jobs."""
        if (folder, name) not in self._open and self._fans_out(folder, name):
            self._open.add((folder, name))
            parts = None if why_unsafe("", name) else self._parts(folder, name, arguments, env)
            self._open.remove((folder, name))
            if parts is not None:
                self.covered.add(name)
                return parts
        return self.checked(
            Job(Work(name, "", tuple(arguments), tuple(sorted(env.items()))), folder)
        )

    def checked(self, job: Job) -> list[Job]:
        """The job of a script, if that may be a task."""
        repository, name = self._repository, job.work.name
        definition = self.runner(repository.workspace_of[job.folder].folder).definition(
            job.folder, name
        )
        reason = self.why_left_out(job.folder, name, job.work.arguments)
        if name in self.fixers and not is_build(name):
            return self.leave_out(FIXES, name)
        # That is said of `test` for the sake of a watch mode, which `CI=true` turns off.
        is_persistent = definition and definition.is_persistent and name != "test"
        if reason := "keeps running" if is_persistent else reason:
            workspace = repository.workspace_of[job.folder]
            others = (each for each in workspace.members if workspace.packages[each].has(name))
            is_general = all(self.why_left_out(each, name) for each in others)
            return self.leave_out(
                reason, name if is_general else f"{name}:{repository.names[job.folder]}"
            )
        return [job]

    def why_left_out(self, folder: str, script: str, arguments: Sequence[str] = ()) -> str | None:
        package = self._repository.packages[folder]
        is_stuck = lacks_browsers(package, script, " ".join([package.text_of(script), *arguments]))
        return why_no_check(package, script, arguments) or (NEEDS_BROWSERS if is_stuck else None)

    def _fans_out(self, folder: str, script: str) -> bool:
        workspace = self._repository.workspace_of[folder]
        text = workspace.packages[folder].text_of(script)
        return bool(workspace.members and folder == workspace.folder and _FANS_OUT.search(text))

    def _parts(
        self, folder: str, script: str, arguments: Sequence[str], env: Mapping[str, str]
    ) -> list[Job] | None:
        """The jobs of each command in a script; None if it can only run whole."""
        package, commands = self._repository.packages[folder], list[str]()
        for name in filter(package.has, (f"pre{script}", script, f"post{script}")):
            added = shlex.join(arguments) if name == script else ""
            if not (found := simple_commands(f"{package.scripts[name]} {added}")):
                return None
            commands += found
        jobs = []
        for command in commands:
            if (part := self._part(command, folder, env)) is None:
                return None
            jobs += part
        return jobs

    def _part(self, command: str, folder: str, env: Mapping[str, str]) -> list[Job] | None:
        package = self._repository.packages[folder]
        variables, rest = split_variables(command)
        program, *words = shlex.split(rest)
        if _SCRIPT_LIST.fullmatch(program):
            patterns = [word for word in words if not word.startswith("-")]
            if not all(map(package.matching, patterns)):
                return None
            names = (name for each in patterns for name in package.matching(each))
            return [
                job for name in names for job in self.script(folder, name, (), {**env, **variables})
            ]
        if (jobs := self.command(command, folder, env)) is not None:
            return jobs
        if is_check(program) and self._is_installed(program, folder) and "*" not in rest:
            return self._tool([program, *words], folder, folder, {**env, **variables})
        return None

    def leading_checks(self, folder: str, script: str) -> Iterator[Job]:
        """The commands of a script up to the first that may be no task, such as an upload."""
        package = self._repository.packages[folder]
        names = filter(package.has, (f"pre{script}", script))
        for command in simple_commands(" && ".join(package.scripts[n] for n in names)) or ():
            jobs = self._part(command, folder, {})
            if not jobs or not all(is_check(job.work.name) for job in jobs):
                return
            yield from jobs

    def _in_members(
        self, call: Call, place: str, package: str, env: Mapping[str, str]
    ) -> list[Job] | None:
        repository = self._repository
        workspace = repository.workspace_of[package]
        folders = chosen(workspace, call, package if call.program == "turbo" else place)
        if not folders or not runs_only_scripts(repository, workspace, call):
            return None
        ordered = [folder for folder in workspace.packages if folder in folders]
        has_script = any(workspace.packages[f].has(name) for f in ordered for name in call.scripts)
        if call.kind == "tool" or (
            call.kind == "either" and not has_script and call.program == "yarn"
        ):
            words = [*call.scripts, *call.words]
            return [job for folder in ordered for job in self._tool(words, folder, folder, env)]
        jobs, runner = [], self.runner(workspace.folder)
        for name in call.scripts:
            work = Work(name, "", tuple(call.words), tuple(sorted(env.items())))
            for folder in ordered:
                is_defined = call.program in RUNNERS and runner.definition(folder, name)
                if (call.program == "turbo" and not is_defined) or (folder, name) in self._open:
                    continue
                if workspace.packages[folder].has(name):
                    jobs += self.script(folder, name, call.words, env)
                elif is_defined:  # It has nothing to run, but what it depends on has.
                    jobs.append(Job(work, folder))
        return jobs if jobs or has_script else None

    def _tool(
        self, words: list[str], place: str, package: str, env: Mapping[str, str]
    ) -> list[Job]:
        manager, text = self._repository.workspace_of[package].manager, shlex.join(words)
        if words[0] in ("node", "bun"):
            return self._as_written(f"yarn {text}" if manager == "yarn" else text, place, env)
        if not (
            self._is_installed(words[0], package)
            or self._repository.layout.holds(join(place, words[0]))
        ):
            return self.leave_out("would have to be downloaded", words[0])
        if lacks_browsers(self._repository.packages[package], "", text):
            return self.leave_out(NEEDS_BROWSERS, text)
        # The name tells what it is for, and so where it comes: `manypkg check`, `prisma generate`.
        has_verb = not is_check(words[0]) and words[1:2] in (["check"], ["build"], ["generate"])
        name = "-".join(words[: 1 + has_verb])
        return self._as_written(f"{EXEC[manager]} {text}", place, env, name)

    def _own_command(self, call: Call, text: str, folder: str, env: Mapping[str, str]) -> list[Job]:
        verb = call.words[0] if call.words else ""
        if (call.program, verb) in (("bun", "test"), ("bun", "build"), ("yarn", "constraints")):
            return self._as_written(text, folder, env, verb)
        if call.program not in RUNNERS and _SET_UP.fullmatch(verb):
            return []
        return self.leave_out("is no check of the sources", text)

    def _whole(self, call: Call, text: str, folder: str, env: Mapping[str, str]) -> list[Job]:
        """A command that cannot be taken apart runs as it is."""
        repository = self._repository
        package = repository.package_at(folder)
        workspace = repository.workspace_of[package] if package is not None else None
        for each in workspace.packages.values() if workspace and call.is_recursive else ():
            for name in filter(each.has, call.scripts):
                if reason := why_no_check(each, name, call.words):
                    return self.leave_out(reason, text)
        program = call.program if call.program in RUNNERS else (call.words or [""])[0]
        is_tool = call.program in RUNNERS or call.kind == "tool"
        if is_tool and (package is None or not self._is_installed(program, package)):
            return self.leave_out("would have to be downloaded", text)
        if call.program in RUNNERS:
            words = shlex.split(text)
            words = words[next(i for i, w in enumerate(words) if w.endswith(call.program)) :]
            rest = re.sub(r" --(?:base|head)[= ]\S+", "", shlex.join(words[1:]))
            rest = re.sub("^affected", "run-many", rest)  # A pass is to cover every package.
            text = f"{EXEC[repository.manager_at(folder)]} {program} {rest}"
        self.covered.update(call.scripts)
        name = "-".join([call.program, *call.scripts]) if call.scripts else program
        return self._as_written(text, folder, env, name)

    def _as_written(
        self, text: str, folder: str, env: Mapping[str, str], name: str = ""
    ) -> list[Job]:
        if reason := why_unsafe(text):
            return self.leave_out(reason, text)
        name = name or ("test" if " --test" in text else text.split()[-1])
        name = re.sub(r"^.*/|\.[cm]?[jt]s$", "", name)
        name = re.sub(r"[^\w:.-]+", "-", name).strip("-") or "node"
        return [Job(Work(name, text, (), tuple(sorted(env.items()))), folder)]

    def _is_installed(self, program: str, folder: str) -> bool:
        """Whether the project's own install provides it."""
        layout, workspace = self._repository.layout, self._repository.workspace_of[folder]
        if any(
            layout.exists(join(f, f"node_modules/.bin/{program}"))
            for f in (folder, *ancestors(folder))
        ):
            return True
        names = "\n".join(
            name
            for each in (folder, workspace.folder)
            for name in workspace.packages[each].all_dependencies
        )
        word = re.escape(_PACKAGE_OF.get(program, program))
        if re.search(rf"(?m)(?:^|[@/]){word}(?:s?/|-cli$|$)", names):
            return True
        # npm, Bun and later Yarns list each package's programs in the lockfile.
        locks = (layout.text(join(workspace.folder, name)) for name in LOCKFILES)
        return any(
            re.search(rf'\bbin"?: *\{{?[^{{}}]{{0,200}}?[\s"]{re.escape(program)}"?:', text)
            for text in locks
        )

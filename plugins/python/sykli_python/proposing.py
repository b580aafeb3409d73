"""The entries that `init` writes: the project's own checks, or else the usual ones."""

import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from sykli_core import Task, abridge, is_within, join
from sykli_core.ecosystems import Layout, Member, Proposal, Step, path_from, reachable

from .checks import is_guess, mypy_targets
from .collection import collects_anything
from .commands import MANAGERS, Command
from .environments import PYTHON, launcher_of, venv_of
from .extensions import MATURIN, Extension, extension_of
from .installed import Installed
from .package import Package, normal_name
from .workspace import Packages

#: These install packages into environments of their own.
_PROVISIONERS = (
    *("tox", "nox", "hatch", "pre-commit", "pre_commit", "prek"),
    *("build", "cibuildwheel", "check-manifest", "check_manifest", "check-sdist", "pyroma"),
)
_DISTRIBUTION_CHECKERS = ("twine", "check-wheel-contents", "pydistcheck", "auditwheel", "abi3audit")
_PACKAGING = re.compile(r"sdist|bdist|install|develop|egg_info|check")
#: The option with which each linter passes over a folder.
_EXCLUDING = {"flake8": "extend-exclude", "pycodestyle": "exclude"}
#: Options of pytest's plugins that change no verdict on a test, and those that take a value.
_OPTIONAL_PLUGINS = {
    "pytest-cov": (r"--(no-)?cov\b.*", r"--cov(-report|-config|-fail-under|-context)?"),
    "pytest-xdist": (r"-n(=?(\d+|auto|logical))?|--(numprocesses|dist)\b.*", r"-n|--\w+"),
}
_SET_UP = ("pip", "pip3", "venv", "virtualenv", "ensurepip", "site", "sysconfig", "platform")


class Proposer:
    def __init__(self, layout: Layout, packages: Packages):
        self._layout, self._packages = layout, packages
        self._environments: dict[str, Installed] = {}
        self._notes = [f"{error.message}; it has no tasks" for error in packages.skipped]
        #: The variables with which the project itself builds each package's extension.
        self._build_variables: dict[str, dict[str, str]] = {}
        #: For each environment, the required packages that tasks need and it lacks.
        self._lacking: dict[Installed, set[str]] = defaultdict(set)

    def adopt(self, step: Step) -> Sequence[Task] | None:
        try:
            command = Command.parse(step.command)
        except ValueError:
            return None
        package = self._packages.at(step.folder)
        installed = self._installed(package)
        if not self._is_ours(command, step, installed):
            return None
        is_manager = command.program in MANAGERS and not re.search(r"\bcheck\b", step.command)
        # `propose` adds a rebuild that installs nothing, with its edges.
        is_rebuild = command.tool == "maturin" or "build_ext" in command.words
        if is_rebuild:  # Without them, setup.py may let a failed compilation pass.
            self._build_variables.setdefault(package.folder, dict(step.env))
        if command.tool in _SET_UP or is_manager or (is_rebuild and extension_of(package)):
            return []
        if reason := self._objection(command, package, step):
            self._notes.append(f"`{step.command}` ({step.source}) has no task: {reason}")
            return []
        runnable = self._for_environment(command, installed)
        if runnable.tool in _EXCLUDING:
            runnable = self._past_environment(runnable, package, step.folder)
        if not self._can_run(runnable, installed, step.folder):
            return []
        run = step.command if runnable is command and command.is_whole else str(runnable)
        name = command.kind or (
            command.tool if re.fullmatch(r"\w[\w-]*", command.tool) else "check"
        )
        env = dict(step.env)
        return [Task(name, run, workdir=step.folder or None, env=env, ecosystem="python")]

    def propose(self, layout: Layout, members: Sequence[Member]) -> Proposal:
        adopted = [task for task in layout.proposed if task.ecosystem == "python"]
        wanted = [] if adopted else ["lint", "format", "types"]
        wanted += [] if any(map(_runs_tests, adopted)) else ["test"]
        usual = [
            task
            for name in wanted
            for task in self._usual(name, members)
            if not self._is_wrapped(task, layout.wrapped)
        ]
        tests = [task for task in (*adopted, *usual) if _runs_tests(task)]
        builds = dict(self._builds({p.folder for task in tests for p in self._used_by(task)}))
        tasks = list(builds.values())
        # Each would erase the other's `.coverage`.
        measuring = [task for task in tests if re.search(r"--cov\b|coverage run", task.command)]
        for task in (*adopted, *usual):
            ready = self._with_sources(task, builds) if task in tests else task
            if task in measuring and len(measuring) > 1:
                ready = replace(ready, exclusive=("coverage",))
            # mypy and Sphinx look at the library too, and must not while it is replaced.
            needed = () if task.name == "format" or "ruff" in task.command else self._used_by(task)
            after = (builds[package.folder].name for package in needed if package.folder in builds)
            tasks.append(replace(ready, after=tuple(dict.fromkeys((*task.after, *after)))))
        for installed, names in self._lacking.items():
            remedy = installed.remedy(sorted(names))
            self._note(
                installed.root,
                f"install {abridge(sorted(names))} before the first run, as with `{remedy}`",
            )
        return Proposal(tasks, list(dict.fromkeys(self._notes)))

    def _is_ours(self, command: Command, step: Step, installed: Installed) -> bool:
        if command.launcher or command.fetched or command.kind or command.runs_python:
            return True
        if "/" in command.words[0]:
            script = self._layout.text(join(step.folder, command.words[0]))
            return bool(re.match(r"#!.*python", script))
        return (
            command.program in (*MANAGERS, *_PROVISIONERS, *_SET_UP, "coverage", "maturin")
            or (step.source.startswith("tox.") and command.program != "make")
            or installed.requires(command.package)
            or installed.has_program(command.program, anywhere=False)
        )

    def _objection(self, command: Command, package: Package, step: Step) -> str | None:
        folder = step.folder
        script = self._layout.text(join(folder, command.words[0]))
        # uv installs a script's inline dependencies even when it is told not to sync.
        if command.tool in _PROVISIONERS or ("uv" in command.launcher and "# /// script" in script):
            return "it installs packages"
        if "setup.py" in command.words and any(map(_PACKAGING.match, command.words[1:])):
            return "it makes, checks or installs a distribution"
        if command.runs_python and command.words[1:2] == ["-c"]:
            return "nothing tells what its inline code does or needs"
        if command.tool in _DISTRIBUTION_CHECKERS:
            return "it checks a distribution, which no task makes"
        if any("origin/" in word for word in command.words):
            return "it compares with another branch"
        is_hook = step.source.startswith(".pre-commit")
        if is_hook and command.tool == "mypy" and mypy_targets(package) != []:
            return "only pre-commit tells it which files to check"
        if command.tool == "coverage" and "run" not in command.words:
            return "it reports on data that CI gathers"
        return (
            "it would collect nothing" if self._finds_no_tests(command, package, folder) else None
        )

    def _finds_no_tests(self, command: Command, package: Package, folder: str) -> bool:
        """Only for pytest without paths, or options that could collect other things."""
        words = list(command.words)
        arguments = words[words.index("pytest") + 1 :] if "pytest" in words else [""]
        is_plain = all(re.match(r"-[vqxsrW]|--(cov|tb|color|strict|dura)", w) for w in arguments)
        inside = (each for each in self._packages if is_within(each.folder, package.folder))
        return (
            is_plain
            and folder in self._packages.by_folder
            and not any(collects_anything(self._packages.lineage(each)) for each in inside)
        )

    def _for_environment(self, command: Command, installed: Installed) -> Command:
        """The command as it must be written to reach the project's environment on its own."""
        is_foreign = command.launcher and command.launcher[0] != installed.manager
        # With no environment yet, the manager will be needed to make one.
        if (
            command.launcher
            and (is_foreign or installed.is_set_up)
            and not shutil.which(command.launcher[0])
        ):
            command = replace(command, launcher=())
        if not command.launcher and installed.is_hidden and shutil.which(installed.manager or ""):
            return replace(command, launcher=launcher_of(installed.root).split())
        if command.words[:2] == ["coverage", "run"] and installed.is_set_up:
            command = command if installed.has("coverage") else command.without_coverage()
        if command.tool in ("pytest", "py.test") and installed.is_set_up:
            for plugin, options in _OPTIONAL_PLUGINS.items():
                command = command if installed.has(plugin) else command.without_options(*options)
        if command.runs_python and not (
            command.launcher or installed.has_program(command.words[0])
        ):
            return replace(command, words=[PYTHON, *command.words[1:]])
        return command

    def _past_environment(self, command: Command, package: Package, folder: str) -> Command:
        """Some linters would walk into the environment, which CI keeps elsewhere."""
        venv, option = venv_of(self._layout, folder), _EXCLUDING[command.tool]
        files = (".flake8", "setup.cfg", "tox.ini")
        tables = (package.section(name, command.tool) for name in files)
        settings = {k.replace("_", "-"): v for each in tables for k, v in (each or {}).items()}
        paths = [w for w in command.words[1:] if self._layout.exists(join(folder, w))]
        name = (venv or "").rpartition("/")[2]
        is_told = name in " ".join([*command.words, *settings.values()])
        if is_told or (paths and not {".", "./"}.intersection(paths)):
            return command
        # The option replaces an earlier one, and the setting of that name.
        given = re.findall(rf"--{option}[= ](\S+)", " ".join(command.words))
        names = [*re.findall(r"[^\s,]+", [settings.get(option, ""), *given][-1]), name]
        return replace(command, words=[*command.words, f"--{option}={','.join(names)}"])

    def _can_run(
        self, command: Command, installed: Installed, folder: str, *, is_last: bool = False
    ) -> bool:
        """Whether its tools are there, or will be once the project is installed."""
        modules = (name for name in command.modules if not installed.has_module(name))
        names = [name for name in modules if not self._is_own_module(name, folder)]
        names += (name for name in command.fetched if name != command.program)
        is_script = installed.root.has(f"tool.pdm.scripts.{command.program}")
        is_file = "/" in command.words[0] or command.program.endswith(".py")
        if not (
            command.runs_python or is_script or is_file or installed.has_program(command.program)
        ):
            names.append(command.package)
        missing = sorted({normal_name(name) for name in names if not installed.has(name)} - {""})
        unasked = [name for name in missing if not installed.requires(name)]
        # An install that left a tool out, as it does an optional group, is unlikely to be repeated.
        absent = unasked or (missing if installed.is_set_up else [])
        # Tests are worth a task that fails until they can run, unless the usual ones may do.
        if absent and (command.kind != "test" or (installed.is_set_up and not is_last)):
            state = "neither installed nor required" if unasked else "not installed"
            self._note(
                installed.root,
                f"`{shlex.join(command.words)}` has no task, since {abridge(absent)} is {state}; "
                f"run `{installed.remedy(absent)}`, then `sykli init --update`",
            )
            return False
        if missing:
            self._lacking[installed].update(missing)
        return True

    def _is_own_module(self, name: str, folder: str) -> bool:
        is_here = any(self._layout.exists(join(folder, name + end)) for end in ("", ".py"))
        return is_here or any(name in package.modules for package in self._packages)

    def _usual(self, name: str, members: Sequence[Member]) -> Iterator[Task]:
        having = [member for member in members if name in member.tasks]
        runnable = []
        for member in having:
            run, package = member.tasks[name]["run"], self._packages.at(member.folder)
            installed = self._installed(package)
            if name != "test" and is_guess(package, name):
                continue
            if installed.is_set_up and not shutil.which(installed.manager or PYTHON):
                launcher = launcher_of(installed.root)
                run = (
                    run.removeprefix(launcher)
                    if isinstance(run, str)
                    else tuple(each.removeprefix(launcher) for each in run)
                )
            command = Command.parse(run if isinstance(run, str) else run[0])
            if self._can_run(command, installed, member.folder, is_last=True):
                runnable.append(Task(name, run, workdir=member.folder or None, ecosystem="python"))
        # A new package is then checked without an edit.
        is_for_all = len(having) > 1 or (name == "test" and any(p.inner for p in self._packages))
        if runnable and len(runnable) == len(having) and is_for_all:
            yield Task(name, each="python")
        else:
            yield from runnable

    def _is_wrapped(self, task: Task, steps: Sequence[Step]) -> bool:
        """Whether a recipe or script with a task already runs this check in the same package."""
        package = self._packages.at(task.workdir or "")
        # Tests keep their task where it is what rebuilds an extension first.
        if task.each or (task.name == "test" and extension_of(package)):
            return False
        own = Command.parse(task.commands[0])
        for step in (each for each in steps if self._packages.at(each.folder) is package):
            with suppress(ValueError):
                command = Command.parse(step.command)
                if (command.tool, command.kind) == (own.tool, own.kind):
                    return True
        return False

    def _used_by(self, task: Task) -> list[Package]:
        """The packages whose code a task may load."""
        top, packages = task.workdir or "", self._packages
        own = [p.folder for p in packages if is_within(p.folder, top) or p is packages.at(top)]
        needs = {package.folder: packages.needs(package)[1] for package in packages}
        return [packages.by_folder[folder] for folder in sorted(reachable(needs, own))]

    def _builds(self, folders: set[str]) -> Iterator[tuple[str, Task]]:
        found = {f: e for f in sorted(folders) if (e := extension_of(self._packages.at(f)))}
        for folder, extension in found.items():
            installed = self._installed(package := self._packages.at(folder))
            if obstacle := self._obstacle(extension, installed):
                self._note(
                    package,
                    f"no task rebuilds the compiled extension ({extension.builder}), so its tests "
                    f"can pass on an old binary; {obstacle}",
                )
            else:
                name = "build-ext" + f"-{self._packages.names[folder]}" * (len(found) > 1)
                command = Command.parse(f"{launcher_of(installed.root)}{extension.command}")
                run = str(self._for_environment(command, installed))
                env = self._build_variables.get(folder, {})
                yield folder, Task(name, run, workdir=folder or None, env=env, ecosystem="python")

    @staticmethod
    def _obstacle(extension: Extension, installed: Installed) -> str | None:
        """What the user must do, if the extension cannot be rebuilt in place."""
        if extension.builder == "meson-python":
            return "an editable install without build isolation rebuilds it at each import"
        if not extension.command:
            return "reinstall the package after each edit to its sources"
        missing = [name for name in extension.needs if not installed.has(name)]
        if extension.builder == "maturin" and installed.version("maturin") < MATURIN:
            missing = ["maturin>={}.{}".format(*MATURIN)]
        if missing:
            return f"run `{installed.remedy(missing)}`, then `sykli init --update`"
        return None

    def _with_sources(self, task: Task, builds: dict[str, Task]) -> Task:
        """A test task with the sources on its path, where the environment lacks them."""
        tested, env = self._used_by(task), dict(task.env)
        own = self._packages.at(task.workdir or "")
        for package in tested:
            installed = self._installed(package)
            is_copy = installed.is_copy(package)
            lacks_sources = is_copy or not installed.has(package.declared_name)
            is_reachable = task.each or (package is own and "PYTHONPATH" not in env)
            if lacks_sources and is_reachable and self._can_import_sources(package, builds):
                # With `each`, the member's own task has it.
                source = path_from(task.workdir or "", join(package.folder, "src"))
                env |= {} if task.each else {"PYTHONPATH": source}
            elif is_copy:
                place = path_from(installed.root.folder, package.folder)
                remedy = installed.pip("-e", place if place == "." else f"./{place}")
                self._note(
                    installed.root,
                    f"{package.declared_name} is installed as a copy, so its tests may not see "
                    f"edits; run `{remedy}`",
                )
        return replace(task, env=env)

    def _can_import_sources(self, package: Package, builds: dict[str, Task]) -> bool:
        is_whole = package.folder in builds or not extension_of(package)
        return package.has_src_layout and is_whole and not self._installed(package).manager

    def _installed(self, package: Package) -> Installed:
        root = self._packages.root_of(package)
        if root.folder not in self._environments:
            sharing = [each for each in self._packages if self._packages.root_of(each) is root]
            self._environments[root.folder] = Installed(self._layout, root, sharing)
        return self._environments[root.folder]

    def _note(self, package: Package, text: str) -> None:
        self._notes.append(f"{package.folder}: {text}" if package.folder else text)


def _runs_tests(task: Task) -> bool:
    with suppress(ValueError):
        return task.name == "test" if task.each else Command.parse(task.command).kind == "test"
    return False

"""Proposes the tasks of each Python package."""

import posixpath
import shutil
from collections.abc import Iterator

from sykli_core import Task, abridge
from sykli_core.ecosystems import Ecosystem, Layout, Proposal

from . import SCRATCH
from .checks import Check, checks_of
from .environments import Environment, environment_of
from .package import Package
from .workspace import Workspace, relative, workspaces

_SCRATCH = f"**/{{{','.join(SCRATCH)}}}"
# Prose deeper down may be a fixture, and a new fixture is a change that no observer sees.
_NOT_CODE = "*.{md,rst},**/README*,LICENSE*,docs,coverage.xml"
_NOT_CODE_AT_THE_TOP = _NOT_CODE + ",.github,sykli.{json,lock}"
_SETTINGS = "{*.toml,*.ini,*.cfg,uv.lock,conftest.py,.coveragerc,.gitignore,.python-version}"
_INHERITED = {
    "pytest": ("PYTHONPATH", "PYTHONWARNINGS", "PYTEST_ADDOPTS"),
    "unittest": ("PYTHONPATH", "PYTHONWARNINGS"),
    "mypy": ("PYTHONPATH", "MYPYPATH"),
}


class Python(Ecosystem):
    protected = (
        "**/{test,tests}",
        "**/{test*.py,*_test.py,conftest.py}",
        "**/{pyproject.toml,setup.cfg,tox.ini,.coveragerc}",
        "**/{,.}{pytest.ini,pytest.toml,mypy.ini,ruff.toml}",
    )

    def propose(self, layout: Layout) -> Proposal:
        found = list(workspaces(layout))
        drafts = [Draft(each, is_alone=len(found) == 1) for each in found]
        tasks = [task for draft in drafts for task in draft.tasks()]
        return Proposal(tasks, [note for draft in drafts for note in draft.notes()], (_SCRATCH,))


class Draft:
    """The tasks of one workspace."""

    def __init__(self, workspace: Workspace, *, is_alone: bool):
        self._workspace, self._root, self._is_alone = workspace, workspace.root, is_alone
        wanted = {
            package: list(checks_of(package, self._root, workspace.inside(package)))
            for package in workspace.packages
        }
        self._environment: Environment = environment_of(self._root)
        tools = {check.tool for checks in wanted.values() for check in checks} - {"unittest"}
        installed = self._environment.installed
        required = set().union(*(package.requirements for package in workspace.packages))
        absent = tools - (required if installed is None else installed)
        #: Unlike the others, ruff need not share the project's interpreter.
        self._ruff_is_apart = "ruff" in absent - required and bool(shutil.which("ruff"))
        self._absent = absent - {"ruff"} if self._ruff_is_apart else absent
        self._dropped = self._absent - required - {"pytest"}
        self._checks = {
            package: [check for check in checks if check.tool not in self._dropped]
            for package, checks in wanted.items()
        }

    def tasks(self) -> Iterator[Task]:
        for package, checks in self._checks.items():
            yield from (self._task(package, check) for check in checks)

    def notes(self) -> Iterator[str]:
        place = f"{self._root.folder}: " if self._root.folder else ""
        if needed := sorted(self._absent - self._dropped):
            remedy = self._environment.remedy
            yield f"{place}install {abridge(needed)} before the first run, as with `{remedy}`"
        for tool in sorted(self._dropped):
            yield (
                f"{place}{tool} is configured but neither installed nor required, so it has no "
                "task; install it, then run `sykli init --update`"
            )

    def _task(self, package: Package, check: Check) -> Task:
        environment, is_ruff = self._environment, check.tool == "ruff"
        is_apart = is_ruff and self._ruff_is_apart
        program = "ruff" if is_apart else f"{environment.python} -m {check.tool}"
        commands = tuple(f"{program} {call}".rstrip() for call in check.calls)
        # Unless the package is installed, nothing else puts its `src` on the path.
        needs_src = (
            check.name == "test"
            and not environment.is_managed
            and package.name not in (environment.installed or ())
            and package.matching("src/**/*.py")
        )
        env = {"PYTHONPATH": "src"} if needs_src else {}
        inputs = [*self._sources(package, check), *(() if is_apart else self._installed(package))]
        return Task(
            self._name(package, check),
            commands[0] if len(commands) == 1 else commands,
            workdir=package.folder or None,
            after=tuple(self._after(package, check)),
            inputs=tuple(inputs),
            tools=("ruff --version",) if is_apart else environment.tools,
            env=env,
            inherit=tuple(name for name in _INHERITED.get(check.tool, ()) if name not in env),
            pass_env=() if is_apart else environment.pass_env,
        )

    def _name(self, package: Package, check: Check) -> str:
        if package is self._root:
            return check.name if self._is_alone else f"{check.name}-{package.folder}"
        return f"{check.name}-{package.name if self._is_alone else package.folder}"

    def _after(self, package: Package, check: Check) -> Iterator[str]:
        for other in self._workspace.needs(package) if check.name == "test" else ():
            # Packages may need each other for their tests alone.
            is_mutual = package in self._workspace.all_needs(other)
            if not is_mutual and any(each.name == "test" for each in self._checks[other]):
                yield self._name(other, check)

    def _sources(self, package: Package, check: Check) -> Iterator[str]:
        workspace, here = self._workspace, package.folder
        needs = [] if check.tool == "ruff" else workspace.all_needs(package)
        packages = [package, *(each for each in needs if each is not package)]
        if check.tool == "mypy" and package is self._root:
            packages = workspace.packages
        # Outer ones first, since leaving a folder out narrows only the entries before.
        for each in sorted(packages, key=lambda each: each.folder):
            start = _start(each.folder, here)
            yield f"{start}**"
            yield f"!{start}{{{_NOT_CODE if each.folder else _NOT_CODE_AT_THE_TOP}}}"
            if each.matching("{docs,.github}/**/*.py"):
                yield f"?{start}{{docs,.github}}/**/*.py"
            yield from (f"{p[0]}{start}{p[1:]}" for p in check.prose if each is package)
            taken = {relative(other.folder, each.folder) for other in packages}
            yield from (f"!{start}{f}" for f in workspace.inside(each) if f not in taken)
        top = _start(self._root.folder, here)
        yield f"!{top if len(packages) > 1 else ''}{_SCRATCH}"
        # Only newer tools make a virtual environment that hides itself from git.
        venv = self._environment.venv
        if venv in workspace.unignored_venvs and self._root in packages:
            yield f"!{top}{venv}"
        if workspace.members:
            if self._root not in packages:
                yield f"{top}{_SETTINGS}"
            # uv reads every member's manifest.
            for glob in self._root.setting("tool.uv.workspace.members", list):
                yield f"?{top}{posixpath.normpath(glob)}/pyproject.toml"

    def _installed(self, package: Package) -> Iterator[str]:
        start = _start(self._root.folder, package.folder)
        return (f"?{start}{entry[1:]}" for entry in self._environment.inputs)


def _start(folder: str, here: str) -> str:
    """What a pattern in `folder` starts with, for a task that runs in `here`."""
    return "" if folder == here else f"{relative(folder, here)}/"

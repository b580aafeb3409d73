"""Go's modules, what its tasks depend on, and the checks that `init` proposes."""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sykli_core import Task, abridge, enclosing, join
from sykli_core.ecosystems import (
    Ecosystem,
    Layout,
    Member,
    Proposal,
    Recipe,
    Step,
    ancestors,
    in_folder,
)

from .modules import Modules
from .steps import TEST, Steps, failing_on_output

#: `go env` gives the values in force, whether from variables or from `go env -w`.
_SETTINGS = (
    "go env GOVERSION GOFLAGS GOOS GOARCH GOAMD64 GOARM GOARM64 GOEXPERIMENT GOFIPS140 GO111MODULE "
    "CGO_ENABLED CGO_CFLAGS CGO_LDFLAGS"
)
_VERSION_FILES = (".go-version", ".tool-versions", "mise.toml", ".mise.toml")
_C_FILES = (".c", ".h", ".cc", ".cpp")
_INHERIT = (
    *("GOFLAGS", "GOOS", "GOARCH", "GOAMD64", "GOARM*", "GOEXPERIMENT", "GOFIPS140", "GODEBUG"),
    *("GOTOOLCHAIN", "GOWORK", "GO111MODULE", "GORACE", "GOENV_VERSION", "CGO_*", "CC", "CXX"),
)
_PASS_ENV = (
    *("GOROOT", "GOPATH", "GO*CACHE", "GOTMPDIR", "GOENV", "GOENV_ROOT"),
    *("GOPRIVATE", "GO*SUMDB", "GOINSECURE", "GOAUTH"),
)
_TESTS = re.compile(r"(go test|gotestsum)\b(?!.* --?(bench|fuzz|c)\b)")
_LINT = "golangci-lint run"
_MODULE_TASKS = {
    "test": {"run": TEST},
    "vet": {"run": "go vet ./..."},
    "build": {"run": "go build -o /dev/null ./..."},
    "format": {"run": failing_on_output("gofmt -l .")},
    "lint": {"run": _LINT},
}


class Go(Ecosystem):
    protected = ("**/*_test.go", "**/testdata/**", "**/{go.mod,go.work}", "**/.golangci.*")

    def __init__(self) -> None:
        self._steps = Steps()
        self._read: Modules | None = None

    def recipe(self, layout: Layout, package: str | None, binary: str | None) -> Recipe | None:
        from .recipe import recipe

        return recipe(layout, package, binary)

    def members(self, layout: Layout) -> Sequence[Member]:
        modules = self._modules(layout)
        return [
            Member(
                folder or _root_name(modules),
                folder,
                _MODULE_TASKS,
                sorted(modules.declared_needs(module)),
            )
            for folder, module in modules.by_folder.items()
            if module.has_packages
        ]

    def task_defaults(self, layout: Layout, folder: str) -> Mapping[str, Any]:
        modules, places = self._modules(layout), (folder, *ancestors(folder))
        place = next(
            (f for f in places if any(layout.holds(join(f, n)) for n in _VERSION_FILES)), ""
        )
        module = enclosing(folder, modules.by_folder)
        has_c = any(path.endswith(_C_FILES) for path in layout.below(module or folder))
        # Go refuses to work in a module that the go.work above it does not list.
        is_unlisted = (
            module is not None
            and folder not in modules.workspaces.keys() - {module}
            and enclosing(module, modules.workspaces) is not None
            and not modules.workspace_of(module)
        )
        return {
            "tools": [in_folder(place, _SETTINGS), *["$(go env CC) --version || :"] * has_c],
            "inherit": [name for name in _INHERIT if not (is_unlisted and name == "GOWORK")],
            "pass_env": _PASS_ENV,
            "env": {"GOWORK": "off"} if is_unlisted else {},
        }

    def adopt(self, layout: Layout, step: Step) -> Sequence[Task] | None:
        return self._steps.adopt(step, self._modules(layout))

    def propose(self, layout: Layout) -> Proposal:
        modules, members = self._modules(layout), self.members(layout)
        notes = [*self._steps.notes, *(f"skipped: {each}" for each in modules.skipped)]
        # Such a module holds a tool or an example, whose dependencies few will have downloaded.
        has_root = any(
            map(layout.holds, ("go.mod", "package.json", "Cargo.toml", "pyproject.toml"))
        )
        aside = [each for each in members if has_root and self._is_aside(layout, each.folder)]
        tasks = list(self._missing_tests(layout, [each for each in members if each not in aside]))
        if any(task.each and task.name == "test" for task in (*tasks, *self._steps.adopted)):
            tasks += (Task(f"test:{each.name}", enabled=False) for each in aside)
        if aside:
            names = abridge([each.folder for each in aside])
            notes.append(f"no task for these Go modules, which nothing tests: {names}")
        has_settings = any(path.startswith(".golangci.") for path in layout.files)
        is_linted = any(step.command.startswith(_LINT) for step in layout.wrapped)
        if members and has_settings and not (self._steps.adopted or is_linted):
            if shutil.which("golangci-lint"):
                is_at_root = "" in modules.by_folder
                tasks += [
                    Task("lint", _LINT, ecosystem="go") if is_at_root else Task("lint", each="go")
                ]
            else:
                notes.append(f"no task for `{_LINT}`, which is not installed")
        needed = {folder for each in modules.by_folder.values() for folder in each.replacements}
        needed.update(*(each.modules | each.replacements for each in modules.workspaces.values()))
        outside = sorted(needed - layout.folders_with("go.mod"))
        if outer := _outer_workspace(layout):
            outside.append(f"the modules of {outer}")
        return Proposal(tasks, list(dict.fromkeys(notes)), outside=outside)

    def _modules(self, layout: Layout) -> Modules:
        self._read = self._read or Modules(layout)
        return self._read

    def _is_aside(self, layout: Layout, folder: str) -> bool:
        modules = self._modules(layout)
        module = modules.by_folder[folder]
        is_tested = module.has_tests and not _is_passed_over(layout, folder)
        is_own = is_tested or modules.workspace_of(folder) or not folder
        return not is_own and bool(module.required - {m.path for m in modules.by_folder.values()})

    def _missing_tests(self, layout: Layout, members: Sequence[Member]) -> Iterator[Task]:
        """`./...` stops at a module's edge, so a command for one module says nothing of others."""
        tests = [task for task in self._steps.adopted if task.name == "test"]
        folders = [task.workdir or "" for task in tests]
        folders += (step.folder for step in layout.wrapped if _TESTS.match(step.command))
        if not folders:
            yield from [Task("test", each="go")] if members else []
        elif not any(task.each for task in tests):
            tested = {enclosing(folder, self._modules(layout).by_folder) for folder in folders}
            for each in (member for member in members if member.folder not in tested):
                yield Task(f"test:{each.name}", TEST, workdir=each.folder or None, ecosystem="go")


def _is_passed_over(layout: Layout, folder: str) -> bool:
    """Whether CI calls `go test` itself, and never names this module nor goes through them all."""
    text = "\n".join(layout.text(p) for p in layout.files if p.startswith(".github/workflows/"))
    top = re.escape(folder.partition("/")[0])
    return (
        "go test" in text
        and not re.search(rf"\b({top}|find|for \w+ in|xargs|working-directory)\b", text)
        and not any(_TESTS.match(step.command) for step in layout.wrapped)
    )


def _root_name(modules: Modules) -> str:
    name = re.sub(r"/v\d+$", "", modules.by_folder[""].path).rpartition("/")[2]
    return "." if name in modules.by_folder else name


def _outer_workspace(layout: Layout) -> str | None:
    """A `go.work` above the layout's folder, in the same repository."""
    folder, up = Path(layout.folder), ""
    while not (folder / ".git").exists() and folder != folder.parent:
        folder, up = folder.parent, f"{up}../"
        if (folder / "go.work").is_file():
            return f"{up}go.work"
    return None

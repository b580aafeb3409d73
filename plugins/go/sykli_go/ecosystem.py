"""The tasks that `init` proposes for Go."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from sykli_core import Task, join
from sykli_core.ecosystems import (
    NETWORK_VARIABLES,
    Ecosystem,
    Layout,
    Proposal,
    Recipe,
    acyclic,
    braced,
    in_folder,
    path_from,
    reachable,
)

from .modules import Module, Modules, Workspace

#: `go env` gives the values in force, whether from variables or from `go env -w`.
_SETTINGS = (
    "go env GOVERSION GOFLAGS GOOS GOARCH GOAMD64 GOARM GOARM64 GOEXPERIMENT GOFIPS140 GO111MODULE "
    "CGO_ENABLED CGO_CFLAGS CGO_LDFLAGS CC"
)
_INHERIT = (
    "GOFLAGS",
    "GOOS",
    "GOARCH",
    "GOAMD64",
    "GOARM*",
    "GOEXPERIMENT",
    "GOFIPS140",
    "GODEBUG",
    "GOTOOLCHAIN",
    "CGO_*",
    "CC",
    "CXX",
    "TZ",
)
_PASS_ENV = (
    "GOROOT",
    "GOPATH",
    "GO*CACHE",
    "GOENV",
    "GOPRIVATE",
    "GO*SUMDB",
    "GOAUTH",
    "XDG_*_HOME",
    *NETWORK_VARIABLES,
)


class Go(Ecosystem):
    protected = ("**/*_test.go", "**/testdata/**", "**/{go.mod,go.work}", "**/.golangci.*")

    def recipe(self, layout: Layout, package: str | None, binary: str | None) -> Recipe | None:
        from .recipe import recipe

        return recipe(layout, package, binary)

    def propose(self, layout: Layout) -> Proposal:
        modules = Modules(layout)
        tasks = _Tasks(layout, modules)
        needed = {each for found in modules.needs.values() for each in found}
        outside = sorted(needed - layout.folders_with("go.mod"))
        if outer := _outer_workspace(layout):
            outside.append(f"the modules of {outer}")
        generated = [join(folder, "go.work.sum") for folder in modules.workspaces]
        return Proposal(list(tasks), generated=generated, outside=outside)


class _Tasks:
    """`vet` and `test` for each module that has packages."""

    def __init__(self, layout: Layout, modules: Modules):
        self._modules = modules
        self._present = layout.folders_with("go.mod")
        self._has_outer_workspace = bool(_outer_workspace(layout))
        self._checked = [folder for folder, each in modules.by_folder.items() if each.has_packages]
        self._order = acyclic(
            {folder: modules.needs[folder].intersection(self._checked) for folder in self._checked}
        )

    def __iter__(self) -> Iterator[Task]:
        for folder in self._checked:
            yield (vet := self._vet(folder))
            # Go's own record of passes goes by the size and time of the files that a test opens,
            # and misses those outside the module or read by a subprocess.
            yield replace(
                vet,
                name=self._name("test", folder),
                run="go test -count=1 ./...",
                after=(vet.name, *(self._name("test", each) for each in self._order[folder])),
            )

    def _vet(self, folder: str) -> Task:
        modules, workspace = self._modules, self._modules.workspace_of(folder)
        used = reachable(modules.needs, [folder]) & self._present
        local = [module for module in modules.by_folder.values() if module.folder in used]
        uses_cgo = any("C" in module.imports for module in local)
        named = _named_inputs(folder, local, workspace)
        return Task(
            self._name("vet", folder),
            "go vet ./...",
            workdir=folder or None,
            after=tuple(self._name("vet", each) for each in self._order[folder]),
            inputs=modules.files.inputs(folder, used, fixtures="testdata", then=named),
            tools=(in_folder(folder, _SETTINGS), *["cc --version"] * uses_cgo),
            # Otherwise a go.work in any folder above would swap in code that no input covers.
            env={} if workspace or self._has_outer_workspace else {"GOWORK": "off"},
            inherit=_INHERIT,
            pass_env=_PASS_ENV,
        )

    def _name(self, kind: str, folder: str) -> str:
        if len(self._checked) == 1:
            return kind
        if folder:
            return f"{kind}:{folder}"
        label = re.sub(r"/v\d+$", "", self._modules.by_folder[folder].path).rpartition("/")[2]
        return f"{kind}:{'.' if label in self._checked else label}"


def _named_inputs(folder: str, local: list[Module], workspace: Workspace | None) -> Iterator[str]:
    """Entries that count even where they are prose or git ignores them."""
    # Patterns here know only `*`, which matches all that `?` and `[a-z]` do.
    embeds = (re.sub(r"\?|\[[^]]*\]", "*", each) for module in local for each in module.embeds)
    paths = [path_from(folder, each) for each in embeds]
    if workspace:
        shared = [join(workspace.folder, name) for name in ("go.work", "go.work.sum", "vendor")]
        paths += (path_from(folder, each) for each in shared)
        # Every member's requirements take part in choosing versions.
        members = (each for each in workspace.modules if not each.startswith(("/", "../")))
        for each in braced(path_from(folder, member) for member in members if member != folder):
            yield f"?{each}/go.{{mod,sum}}"
    yield from (f"?{each}" for each in braced(paths))


def _outer_workspace(layout: Layout) -> str | None:
    """A `go.work` above the layout's folder, in the same repository."""
    folder, up = Path(layout.folder), ""
    while not (folder / ".git").exists() and folder != folder.parent:
        folder, up = folder.parent, f"{up}../"
        if (folder / "go.work").is_file():
            return f"{up}go.work"
    return None

"""The tasks that `init` proposes for Go."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from sykli_core import Task, abridge, enclosing, join
from sykli_core.ecosystems import (
    NETWORK_VARIABLES,
    Ecosystem,
    Layout,
    PackageFiles,
    Proposal,
    Recipe,
    acyclic,
    braced,
    path_from,
    reachable,
)

from .modules import Module, Workspace, is_skipped, read_module, read_workspaces, workspace_of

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
        everywhere = {path.rpartition("/")[0] for path in layout.named("go.mod")}
        workspaces = read_workspaces(layout)
        listed = {folder for each in workspaces.values() for folder in each.modules} & everywhere
        folders = listed.union(f for f in layout.projects("go.mod") if not is_skipped(f))
        files = PackageFiles(layout, folders, (".go", ".c", ".h"))
        modules = {folder: read_module(layout, folder, files.of(folder)) for folder in folders}
        spaces = {folder: workspace_of(folder, workspaces) for folder in folders}
        needs = {folder: _needs(modules[folder], spaces[folder], modules) for folder in folders}
        checked = sorted(folder for folder in folders if modules[folder].has_packages)
        order = acyclic({folder: needs[folder].intersection(checked) for folder in checked})
        outer = _outer_workspace(layout)

        def name(kind: str, folder: str) -> str:
            label = folder or _short_name(modules[folder].path)
            is_taken = not folder and label in checked
            return kind if len(checked) == 1 else f"{kind}:{'.' if is_taken else label}"

        tasks = []
        for folder in checked:
            used = reachable(needs, [folder]) & everywhere
            local = [modules[each] for each in sorted(used & folders)]
            prefix = f"cd {shlex.quote(f'./{folder}')}; " if folder else ""
            vet = Task(
                name("vet", folder),
                "go vet ./...",
                workdir=folder or None,
                after=tuple(name("vet", each) for each in order[folder]),
                inputs=files.inputs(
                    folder, used, fixtures="testdata", then=_beyond(folder, local, spaces[folder])
                ),
                tools=(prefix + _SETTINGS, *["cc --version"] * any(m.uses_cgo for m in local)),
                # Otherwise a go.work in any folder above would swap in code that no input covers.
                env={} if spaces[folder] or outer else {"GOWORK": "off"},
                inherit=_INHERIT,
                pass_env=_PASS_ENV,
            )
            # Go's own record of passes goes by the size and time of the files that a test opens,
            # and misses those outside the module or read by a subprocess.
            test = replace(
                vet,
                name=name("test", folder),
                run="go test -count=1 ./...",
                after=(vet.name, *(name("test", each) for each in order[folder])),
            )
            tasks += [vet, test]
        outside = sorted({each for found in needs.values() for each in found} - everywhere)
        if outer:
            outside.append(f"those of {outer}")
        remedy = "run `sykli init` in a folder that holds them"
        notes = (
            [f"no input covers some local modules ({abridge(outside)}); {remedy}"]
            if outside
            else []
        )
        return Proposal(tasks, notes, [join(folder, "go.work.sum") for folder in workspaces])


def _needs(module: Module, workspace: Workspace | None, modules: Mapping[str, Module]) -> set[str]:
    """The folders of the local modules that stand in for published ones."""
    needs = set(module.replacements)
    if workspace:
        members = [modules[folder] for folder in workspace.modules if folder in modules]
        by_path = {member.path: member.folder for member in members}
        needs.update(by_path[path] for used in module.uses if (path := enclosing(used, by_path)))
        needs.update(workspace.replacements, workspace.modules.difference(modules))
        # A replacement in any member holds for all of them.
        needs.update(*(member.replacements - workspace.modules for member in members))
    return needs - {module.folder}


def _beyond(folder: str, local: list[Module], workspace: Workspace | None) -> Iterator[str]:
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


def _short_name(path: str) -> str:
    return re.sub(r"/v\d+$", "", path).rpartition("/")[2]


def _outer_workspace(layout: Layout) -> str | None:
    """A `go.work` above the layout's folder, in the same repository."""
    folder, up = Path(layout.folder), ""
    while not (folder / ".git").exists() and folder != folder.parent:
        folder, up = folder.parent, f"{up}../"
        if (folder / "go.work").is_file():
            return f"{up}go.work"
    return None

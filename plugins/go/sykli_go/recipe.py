"""How to make one of a Go module's programs, for typed production."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

import msgspec
from msgspec import Struct

from sykli_core import SykliError
from sykli_core.ecosystems import Layout, Recipe, tool_output

_PACKAGE_FIELDS = "ImportPath,Name,Dir,Module,DepOnly,ForTest,GoFiles,EmbedFiles"


class _Module(Struct, rename="pascal"):
    dir: str = ""
    version: str = ""
    replace: "_Module | None" = None


class _Package(Struct, rename="pascal"):
    import_path: str
    name: str = ""
    dir: str = ""
    module: _Module | None = None
    dep_only: bool = False
    for_test: str = ""
    go_files: list[str] = []
    embed_files: list[str] = []

    @property
    def is_program(self) -> bool:
        is_made_for_tests = self.for_test or any(map(os.path.isabs, self.go_files))
        return (
            self.name == "main" and bool(self.go_files) and not (self.dep_only or is_made_for_tests)
        )

    @property
    def is_local(self) -> bool:
        """Whether it comes from a folder, and not from the module cache or Go itself."""
        return self.module is not None and not (self.module.replace or self.module).version

    @property
    def program_name(self) -> str:
        """As `go build` names it: the last part of the path, less a major version."""
        return re.sub(r"/v([2-9]|[1-9]\d+)$", "", self.import_path).rpartition("/")[2]


def recipe(layout: Layout, package: str | None, binary: str | None) -> Recipe | None:
    if "go.work" in layout.files:
        variables = {"CGO_ENABLED": "0"}
    elif "go.mod" in layout.files:
        variables = {"CGO_ENABLED": "0", "GOWORK": "off"}
    else:
        return None
    packages = _list_packages(layout.folder, variables)
    if not (program := _choose(layout, packages, package, binary)) or not program.module:
        return None
    place, module = (_inside(layout, folder) for folder in (program.dir, program.module.dir))
    go = " ".join(f"{name}={value}" for name, value in variables.items()) + " GOPROXY=off go"
    compiled = (
        _inside(layout, os.path.join(each.dir, name))
        for each in packages
        if each.is_local
        for name in (*each.go_files, *each.embed_files)
        if not os.path.isabs(name)
    )
    return Recipe(
        name=program.program_name,
        build=f'{go} build -trimpath -buildvcs=false -o "$SYKLI_OUTPUT/app" {_argument(place)}',
        test=f"{go} test -count=1 {_argument(module / '...')}",
        tools=("go",),
        versions=(f"{go} env GOVERSION GOOS GOARCH GOFLAGS GOEXPERIMENT",),
        inherit=("GOCACHE", "GOMODCACHE", "GOPATH", "GOROOT"),
        ignored_sources=_unlisted(layout, compiled),
        selection={"package": program.import_path, "binary": program.program_name},
    )


def _list(folder: str, variables: Mapping[str, str], *arguments: str) -> bytes:
    """The answer of `go list`, whose objects come back to back, as a JSON array."""
    answer = tool_output(("go", "list", *arguments), folder, variables)
    return b"[%s]" % answer.replace(b"}\n{", b"},{")


def _list_packages(folder: str, variables: Mapping[str, str]) -> list[_Package]:
    """All packages, with tests and dependencies. Listing downloads what an offline build needs."""
    modules = msgspec.json.decode(_list(folder, variables, "-m", "-json"), type=list[_Module])
    patterns = (os.path.join(module.dir, "...") for module in modules)
    listing = _list(folder, variables, "-deps", "-test", f"-json={_PACKAGE_FIELDS}", *patterns)
    return msgspec.json.decode(listing, type=list[_Package])


def _choose(
    layout: Layout, packages: list[_Package], package: str | None, binary: str | None
) -> _Package | None:
    if not (programs := {_inside(layout, p.dir): p for p in packages if p.is_program}):
        return None
    fitting = [
        place
        for place, each in programs.items()
        if (package in (None, each.import_path) or PurePosixPath(package or "") == place)
        and binary in (None, each.program_name)
    ]
    if len(fitting) == 1:
        return programs[fitting[0]]
    choices = [f"--package {_argument(place)}" for place in fitting or programs]
    message = "there are several programs" if fitting else "there is no such program"
    raise SykliError("usage", message, "choose one of these", choices)


def _inside(layout: Layout, path: str) -> PurePosixPath:
    real = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
    place = PurePosixPath(os.path.relpath(real, layout.folder))
    if place.parts[:1] == ("..",):
        hint = "run this in a folder that holds both modules, and a go.work that lists them"
        raise SykliError("outside-source", f"{path} is needed but outside {layout.folder}", hint)
    return place


def _argument(place: PurePosixPath) -> str:
    return shlex.quote(f"./{place}" if place.parts else ".")


def _unlisted(layout: Layout, files: Iterable[PurePosixPath]) -> tuple[str, ...]:
    """The files that a capture of the folder could leave out, as `go:embed` would not report."""
    listed = set(map(PurePosixPath, layout.files))
    listed |= {folder for path in listed for folder in path.parents}
    named = set()
    for file in files:
        if any(part.startswith(".") for part in file.parts):
            named.add(file)
        elif file not in listed:
            # A whole ignored folder, such as a front end's build, whose file names keep changing.
            named.add(next(each for each in (*reversed(file.parents), file) if each not in listed))
    return tuple(sorted(map(str, named)))

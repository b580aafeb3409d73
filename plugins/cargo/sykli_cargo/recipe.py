"""How to make one of a Cargo workspace's programs, for typed production."""

import os
import shlex

import msgspec
from msgspec import Struct

from sykli_core import SykliError
from sykli_core.ecosystems import Layout, Recipe, tool_output

_INHERITED = ("CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN")
_TARGET_FOLDER = '"$SYKLI_OUTPUT/target"'


class _Target(Struct, rename="kebab"):
    name: str
    kind: list[str]
    required_features: list[str] = []


class _Dependency(Struct):
    path: str | None = None


class _Package(Struct):
    name: str
    manifest_path: str
    targets: list[_Target]
    dependencies: list[_Dependency]
    default_run: str | None = None


class _Workspace(Struct):
    workspace_root: str
    packages: list[_Package]


def recipe(layout: Layout, package: str | None, binary: str | None) -> Recipe | None:
    if "Cargo.toml" not in layout.files:
        return _lone_file(binary or "main") if "main.rs" in layout.files else None
    workspace = _read_workspace(layout.folder)
    if not (chosen := _choose(workspace, package, binary)):
        return None
    owner, program = chosen
    used = _used_members(workspace, owner)
    notes = _fetch(layout.folder)
    options = ["--locked", "--offline"]
    if features := ",".join(f"{owner.name}/{name}" for name in program.required_features):
        options += ["--features", features]
    build = shlex.join(["--release", *options, "--package", owner.name, "--bin", program.name])
    test = shlex.join([*options, *(word for name in used for word in ("--package", name))])
    # A `build.target` setting puts the program one folder deeper.
    found = f"-maxdepth 3 -type f -path {shlex.quote(f'*/release/{program.name}')}"
    return Recipe(
        name=program.name,
        build=(
            f"cargo build {build} --target-dir {_TARGET_FOLDER} && "
            f'cp "$(find {_TARGET_FOLDER} {found})" "$SYKLI_OUTPUT/app"'
        ),
        test=f"cargo test {test} --target-dir {_TARGET_FOLDER}",
        tools=("cargo", "rustc"),
        versions=("cargo --version", "rustc -vV"),
        inherit=_INHERITED,
        ignored_sources=() if "Cargo.lock" in layout.files else ("Cargo.lock",),
        selection={"package": owner.name, "binary": program.name},
        notes=notes,
    )


def _lone_file(name: str) -> Recipe:
    return Recipe(
        name=name,
        build='rustc --edition 2021 -O main.rs -o "$SYKLI_OUTPUT/app"',
        test='rustc --edition 2021 --test main.rs -o "$SYKLI_OUTPUT/test" && "$SYKLI_OUTPUT/test"',
        tools=("rustc",),
        versions=("rustc -vV",),
        inherit=_INHERITED,
        smoke='"$SYKLI_INPUT_executable"',
    )


def _read_workspace(folder: str) -> _Workspace:
    listing = tool_output(("cargo", "metadata", "--format-version", "1", "--no-deps"), folder)
    workspace = msgspec.json.decode(listing, type=_Workspace)
    if not os.path.samefile(root := workspace.workspace_root, folder):
        hint = "run this there, and choose the member with --package"
        raise SykliError("outside-source", f"this package belongs to the workspace {root}", hint)
    for path in (each.path for package in workspace.packages for each in package.dependencies):
        if path and os.path.relpath(path, folder).split(os.sep)[0] == "..":
            hint = "move it into the workspace, or write the contract in a folder that holds both"
            raise SykliError("outside-source", f"the dependency {path} is outside {folder}", hint)
    return workspace


def _choose(
    workspace: _Workspace, package: str | None, binary: str | None
) -> tuple[_Package, _Target] | None:
    programs = [(p, t) for p in workspace.packages for t in p.targets if "bin" in t.kind]
    if not programs:
        return None
    fitting = [
        (p, t) for p, t in programs if package in (None, p.name) and binary in (None, t.name)
    ]
    if not binary:
        fitting = [(p, t) for p, t in fitting if p.default_run in (None, t.name)]
    if len(fitting) == 1:
        return fitting[0]
    choices = [f"--package {p.name} --bin {t.name}" for p, t in fitting or programs]
    message = "there are several programs" if fitting else "there is no such program"
    raise SykliError("usage", message, "choose one of these", choices)


def _used_members(workspace: _Workspace, package: _Package) -> list[str]:
    """The package, and the members that go into it or its tests."""
    members = {os.path.dirname(each.manifest_path): each for each in workspace.packages}
    used = [package]
    for user in used:
        for dependency in user.dependencies:
            if (member := members.pop(dependency.path or "", package)) is not package:
                used.append(member)
    return [each.name for each in used]


def _fetch(folder: str) -> tuple[str, ...]:
    """Download what an offline build needs. As a first build would, this writes Cargo.lock."""
    try:
        tool_output(("cargo", "fetch"), folder)
    except SykliError:
        if not os.path.exists(os.path.join(folder, "Cargo.lock")):
            raise
        return ("`cargo fetch` failed; builds are offline, so run it if a crate is missing",)
    return ()

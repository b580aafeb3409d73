"""The tasks that `init` proposes for Cargo."""

import shlex
from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter

from msgspec.structs import replace

from sykli_core import Patterns, Task, abridge, is_within, join
from sykli_core.ecosystems import (
    NETWORK_VARIABLES,
    Ecosystem,
    Layout,
    PackageFiles,
    Proposal,
    Recipe,
    acyclic,
    ancestors,
    braced,
    in_folder,
    path_from,
)

from .coverage import CONFIGURATION, must_be_declared
from .workspaces import Manifests, Workspace

#: Cargo also reads settings in its home and in every folder above. Only a digest is kept.
_OUTER_SETTINGS = (
    'cat "${CARGO_HOME:-$HOME/.cargo}"/config*; '
    "while ! [ . -ef .. ] && cd ..; do cat .cargo/config*; done; echo # Cargo's outer config"
)
_INHERIT = (
    "RUST*",
    "CARGO_BUILD_*",
    "CARGO_ENCODED_*",
    "CARGO_PROFILE_*",
    "CARGO_TARGET_*",
    "CARGO_UNSTABLE_*",
    "CC",
    "CXX",
    "C*FLAGS",
    "PKG_CONFIG*",
)
_HOMES = ("CARGO_HOME", "RUSTUP_HOME", "RUSTUP_AUTO_INSTALL")
_PASS_ENV = (*_HOMES, "CARGO_HTTP_*", "CARGO_NET_*", "CARGO_REGISTR*", *NETWORK_VARIABLES)


class Cargo(Ecosystem):
    protected = (
        "**/tests/**",
        "**/benches/**",
        "**/{tests,*_test,*_tests}.rs",
        "**/*.snap",
        "**/{Cargo.toml,build.rs}",
        "**/.cargo/**",
        "**/.config/nextest.toml",
        f"**/{{{','.join(CONFIGURATION)}}}",
    )

    def recipe(self, layout: Layout, package: str | None, binary: str | None) -> Recipe | None:
        from .recipe import recipe

        return recipe(layout, package, binary)

    def propose(self, layout: Layout) -> Proposal:
        manifests = Manifests(layout)
        workspaces = manifests.workspaces()
        members = {folder for each in workspaces for folder in each.members}
        files = PackageFiles(layout, members, (".rs",))
        tasks = [
            task
            for each in workspaces
            for task in _Tasks(layout, files, each, alone=len(workspaces) == 1)
        ]
        notes = []
        others = set(layout.projects("Cargo.toml")) - members - {each.folder for each in workspaces}
        if strays := sorted(folder for folder in others if "target" not in folder.split("/")):
            notes.append(f"no tasks for Cargo packages outside the workspace: {abridge(strays)}")
        generated = [join(each.folder, "target") for each in workspaces]
        locks = (join(each.folder, "Cargo.lock") for each in workspaces)
        generated += (each for each in locks if not layout.holds(each))
        return Proposal(tasks, notes, generated, sorted(manifests.outside))


class _Tasks:
    """`fmt`, `clippy` and `test` for each member of one workspace."""

    def __init__(self, layout: Layout, files: PackageFiles, workspace: Workspace, *, alone: bool):
        self._layout, self._files, self._workspace, self._alone = layout, files, workspace, alone
        self._root = workspace.folder
        self._is_single = list(workspace.members) == [self._root]
        self._order = acyclic(
            {m: workspace.needs[m].intersection(workspace.members) for m in workspace.members}
        )
        self._shared = [] if self._root in workspace.members else self._between_members()

    def __iter__(self) -> Iterator[Task]:
        for member in self._in_order():
            package = f"-p {shlex.quote(self._workspace.members[member])}"
            scope = "--workspace" if self._is_single else package
            yield Task(
                self._name("fmt", member),
                "cargo fmt --check" if self._is_single else f"cargo fmt --check {package}",
                workdir=self._root or None,
                inputs=self._formatted(member),
                tools=self._tools("cargo fmt --version"),
                inherit=("RUSTUP_TOOLCHAIN", "RUSTFMT"),
                pass_env=_HOMES,
            )
            build = Task(
                "",
                "",
                workdir=self._root or None,
                inputs=self._built(member),
                inherit=_INHERIT,
                pass_env=_PASS_ENV,
                # They would wait for each other's lock on `target`, and race to write Cargo.lock.
                exclusive=("cargo" if self._alone else f"cargo:{self._root}",),
            )
            for kind, run, version in (
                ("clippy", f"cargo clippy {scope} --all-targets -- -D warnings", "cargo clippy -V"),
                ("test", f"cargo test {scope}", "cargo -V"),
            ):
                earlier = (self._name(kind, each) for each in self._order[member])
                yield replace(
                    build,
                    name=self._name(kind, member),
                    run=run,
                    after=(self._name("fmt", member), *earlier),
                    tools=self._tools("rustc -vV", version, _OUTER_SETTINGS),
                )

    def _in_order(self) -> list[str]:
        order = {member: self._order[member] for member in self._workspace.members}
        return list(TopologicalSorter(order).static_order())

    def _name(self, kind: str, member: str) -> str:
        if self._is_single:
            return kind if self._alone else f"{kind}:{self._root}"
        name = self._workspace.members[member]
        return f"{kind}:{name if self._alone else join(self._root, name)}"

    def _tools(self, *tools: str) -> tuple[str, ...]:
        return tuple(in_folder(self._root, tool) for tool in tools)

    def _formatted(self, member: str) -> tuple[str, ...]:
        modules = (
            path
            for path in self._files.mentioned_in(member)
            if not is_within(path, member)
            and any(each.endswith(".rs") for each in self._layout.below(path) or [path])
        )
        return (
            *self._files.whole(self._root, [member], "**/*.rs"),
            *(f"?{each}" for each in braced(path_from(self._root, path) for path in modules)),
            *self._manifests(),
            "?**/{,.}rustfmt.toml",
            *self._settings(),
            "!target",
        )

    def _built(self, member: str) -> tuple[str, ...]:
        is_whole = self._is_single and not self._root
        # Declared while absent too, or a root package's `**` would later claim them for itself.
        later = ["?.cargo/config*", "?{,.}clippy.toml"]
        is_later = Patterns(later).matches
        present = (entry for entry in self._settings() if not is_later(entry[1:]))
        settings = [] if is_whole else [*self._manifests(), *later, *present]
        return self._files.inputs(
            self._root,
            self._workspace.folders_for(member),
            also=settings,
            generated=["target"],
            fixtures="tests",
            then=["?Cargo.lock", *self._shared],
        )

    def _manifests(self) -> list[str]:
        """Cargo reads every member's manifest, whichever package it is asked about."""
        outside = (m for m in self._workspace.members if not is_within(m, self._root))
        return ["**/Cargo.toml", *(path_from(self._root, join(m, "Cargo.toml")) for m in outside)]

    def _settings(self) -> list[str]:
        """Files in the workspace's folder and above it that apply to every member."""
        names = (*CONFIGURATION, ".cargo/config", ".cargo/config.toml")
        folders = self._root, *ancestors(self._root)
        found = [join(folder, name) for folder in folders for name in names]
        present = [path for path in found if self._layout.holds(path) and "rustfmt" not in path]
        return [f"?{each}" for each in braced(path_from(self._root, path) for path in present)]

    def _between_members(self) -> Sequence[str]:
        """Rust and test files that are in no member. Any member's code may reach them."""
        declared = Patterns(
            ["**/Cargo.toml", "Cargo.lock", "*rustfmt.toml", *self._settings()], self._root
        )
        holders = {each for member in self._workspace.members for each in ancestors(member)}
        tops = set()
        for path in self._files.of(None):
            below = path_from(self._root, path)
            if (
                is_within(path, self._root)
                and must_be_declared(below)
                and not declared.matches(path)
            ):
                # The outermost folder around the file that holds no member.
                while (folder := path.rpartition("/")[0]) not in (*holders, self._root):
                    path = folder
                tops.add(path_from(self._root, path))
        return [f"?{each}" for each in braced(tops)]

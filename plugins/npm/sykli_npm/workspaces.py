"""Finds the packages, the workspaces that they form, and which manager installs them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct
from wcmatch import glob

from sykli_core import SykliError, is_within, join
from sykli_core.ecosystems import Layout, ancestors, path_from, reachable

from .manifests import MANIFESTS, Package, read_package, read_settings

LOCKFILES = {
    "pnpm-lock.yaml": "pnpm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
_SAMPLES = frozenset(("example", "examples", "test", "tests", "__tests__", "dist", "build"))
_GLOB = glob.GLOBSTAR | glob.EXTGLOB | glob.BRACE | glob.FORCEUNIX


class _Globs(Struct):
    packages: list[str | None] | None = None


class Workspace(Struct, frozen=True, dict=True):
    """A workspace, or a package that stands alone. Packages are known by their folders."""

    folder: str
    manager: str
    #: The root comes first.
    packages: Mapping[str, Package]

    @property
    def members(self) -> list[str]:
        return list(self.packages)[1:]

    @cached_property
    def needs(self) -> dict[str, set[str]]:
        """For each package, the folders of all its local dependencies."""
        return {
            folder: self.local(folder, each.runtime_dependencies)
            | self.local(folder, each.dev_dependencies)
            for folder, each in self.packages.items()
        }

    def local(self, folder: str, dependencies: Mapping[str, Any]) -> set[str]:
        """The folders of those of a package's `dependencies` that are not from a registry."""
        by_name, found = self.by_name, set()
        for name, wanted in dependencies.items():
            protocol, _, rest = str(wanted).partition(":")
            if protocol in ("file", "link", "portal") or (
                protocol == "workspace" and rest[:1] == "."
            ):
                found.add(rest if rest.startswith("/") else join(folder, rest))
            elif protocol == "workspace" and rest.rpartition("@")[0] in by_name:
                found.add(by_name[rest.rpartition("@")[0]])
            elif name in by_name and protocol != "npm":
                found.add(by_name[name])
        return found - {folder}

    def dependants(self, folders: Iterable[str]) -> set[str]:
        """`folders`, and all packages that depend on one of them."""
        users: dict[str, list[str]] = {}
        for folder, needs in self.needs.items():
            for each in needs:
                users.setdefault(each, []).append(folder)
        return reachable(users, folders)

    @cached_property
    def by_name(self) -> dict[str, str]:
        return {package.name: each for each, package in self.packages.items() if package.name}


class Repository:
    """All workspaces of a layout."""

    def __init__(self, layout: Layout):
        self.layout = layout
        #: Why each unreadable manifest that no workspace lists was passed over.
        self.skipped: list[str] = []
        self.workspaces: list[Workspace] = []
        self.workspace_of: dict[str, Workspace] = {}
        self._folders = {
            names: sorted(
                f for f in layout.folders_with(*names) if "node_modules" not in f.split("/")
            )
            for names in (MANIFESTS, MANIFESTS[:1])
        }
        for folder in layout.projects("package.json", "pnpm-workspace.yaml"):
            if folder not in self.workspace_of and (workspace := self._read(folder)):
                self.workspaces.append(workspace)
                self.workspace_of |= dict.fromkeys(workspace.packages, workspace)
        self.packages = {f: each.packages[f] for f, each in self.workspace_of.items()}

    @cached_property
    def names(self) -> dict[str, str]:
        """A unique name for each package: its own if that will do, or else its folder."""
        counts = Counter(package.name for package in self.packages.values())
        names = {
            folder: package.name
            if package.name.strip()
            and counts[package.name] == 1
            and package.name not in self.packages
            else folder
            for folder, package in self.packages.items()
        }
        spare = "." if "root" in names.values() else "root"
        return {folder: name or spare for folder, name in names.items()}

    def package_at(self, folder: str) -> str | None:
        """The package whose scripts a manager would run from `folder`."""
        for each in (folder, *ancestors(folder)):
            if each in self.packages:
                return each
            if self.layout.holds(join(each, "package.json")):
                break
        return None

    def awaits_install(self, top: str) -> bool:
        """Whether the workspace at `top` has dependencies, and nobody has installed them."""
        is_installed = any(self.layout.exists(join(top, n)) for n in ("node_modules", ".pnp.cjs"))
        packages = self.workspace_of[top].packages.values()
        return not is_installed and any(each.all_dependencies for each in packages)

    def manager_at(self, folder: str) -> str:
        for each in (folder, *ancestors(folder)):
            if each in self.workspace_of:
                return self.workspace_of[each].manager
            if lockfile := self._lockfile(each):
                return LOCKFILES[lockfile]
        return "npm"

    def _read(self, folder: str) -> Workspace | None:
        if not _SAMPLES.isdisjoint(folder.split("/")):
            return None
        # Inside another project, only a lockfile shows that a package is installed by itself.
        is_inner = any(is_within(folder, each.folder) for each in self.workspaces)
        if is_inner and not self._lockfile(folder):
            return None
        try:
            root = read_package(self.layout, folder)
        except SykliError as error:
            if not folder or self._lockfile(folder):
                raise
            self.skipped.append(error.message)
            return None
        manager, packages = self._manager(folder, root), {folder: root}
        # Only Yarn 2 and later let a member list members of its own.
        is_nesting = manager == "yarn" and bool(
            re.match(r"yarn@(?![01]\.)", root.package_manager)
            or self.layout.holds(join(folder, ".yarnrc.yml"))
            or "\n__metadata:" in self.layout.text(join(folder, "yarn.lock"))
        )
        for holder in (pending := [folder]):
            for member in self._listed(holder, packages[holder], manager):
                if member not in packages and member not in self.workspace_of:
                    packages[member] = read_package(self.layout, member)
                    pending += [member] * is_nesting
        if len(packages) == 1 and not root.scripts and not self._lockfile(folder):
            return None
        return Workspace(folder, manager, packages)

    def _listed(self, folder: str, package: Package, manager: str) -> Iterator[str]:
        listed = package.workspaces
        listed = listed.get("packages") if isinstance(listed, dict) else listed
        pnpm, lerna = join(folder, "pnpm-workspace.yaml"), join(folder, "lerna.json")
        if manager == "pnpm" and self.layout.holds(pnpm):
            listed = read_settings(self.layout, pnpm, _Globs).packages
        elif not listed and self.layout.holds(lerna):
            listed = read_settings(self.layout, lerna, _Globs).packages or ["packages/*"]
        if not listed:
            return
        if not isinstance(listed, list) or not all(isinstance(e, str | None) for e in listed):
            message = f"{join(folder, 'package.json')}: `workspaces` is not a list of patterns"
            raise SykliError("invalid-manifest", message, 'write it as ["packages/*"]')
        folders = self._folders[MANIFESTS if manager == "pnpm" else MANIFESTS[:1]]
        paths = {path_from(folder, each): each for each in folders if each != folder}
        yield from (paths[path] for path in _members(list(filter(None, listed)), paths, manager))

    def _lockfile(self, folder: str) -> str | None:
        return next((name for name in LOCKFILES if self.layout.exists(join(folder, name))), None)

    def _manager(self, folder: str, root: Package) -> str:
        engine = root.dev_engines.get("packageManager")
        declared = root.package_manager.lstrip("^").partition("@")[0] or (
            engine.get("name") if isinstance(engine, dict) else None
        )
        if declared in LOCKFILES.values():
            return str(declared)
        if self.layout.holds(join(folder, "pnpm-workspace.yaml")):
            return "pnpm"
        if lockfile := self._lockfile(folder):
            return LOCKFILES[lockfile]
        signs = {".yarnrc.yml": "yarn", "bunfig.toml": "bun"}
        return next(
            (m for name, m in signs.items() if self.layout.holds(join(folder, name))), "npm"
        )


def matching(pattern: str, paths: Collection[str]) -> set[str]:
    """The folders that a glob names. `a/**` names `a` too."""
    pattern = join("", re.sub(r"^\.?/+", "", pattern.replace("\\", "/"))) or "."
    try:
        found = glob.globfilter([f"{path}/_" for path in paths], f"{pattern}/_", flags=_GLOB)
    except Exception as error:  # wcmatch's errors share no other base class.
        message = f"cannot use the pattern '{pattern}': {error}"
        raise SykliError("invalid-manifest", message, "make it simpler") from None
    return {path.removesuffix("/_") for path in found}


def _members(patterns: Sequence[str], paths: Collection[str], manager: str) -> list[str]:
    included: set[str] = set()
    excluded: dict[str, set[str]] = {}
    for pattern in patterns:
        bare = pattern.lstrip("!")
        if (len(pattern) - len(bare)) % 2:
            excluded[bare] = matching(bare, paths)
            continue
        included |= (found := matching(bare, paths))
        if manager == "npm":  # It forgets an exclusion that matches a later pattern.
            excluded = {k: v for k, v in excluded.items() if not matching(k, [join("", bare)])}
        elif manager != "pnpm":
            excluded = {k: v - found for k, v in excluded.items()}
    return sorted(included.difference(*excluded.values()))

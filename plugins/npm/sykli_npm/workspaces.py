"""Reads packages, the workspaces that they form, and which manager installs them."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Struct

from sykli_core import Patterns, SykliError, is_within, join, read_bytes
from sykli_core.ecosystems import Layout, reachable

CHECKS = ("lint", "typecheck", "type-check", "check-types", "test")
SCRIPTS = (*CHECKS, "build")
_LOCKFILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
_SAMPLES = frozenset(("example", "examples", "test", "tests", "__tests__", "dist", "build"))


class _Globs(Struct):
    packages: list[str] | None = None


class Package(Struct, rename="camel"):
    """A `package.json`."""

    name: str = ""
    scripts: dict[str, Any] = {}
    dependencies: dict[str, Any] = {}
    optional_dependencies: dict[str, Any] = {}
    peer_dependencies: dict[str, Any] = {}
    dev_dependencies: dict[str, Any] = {}
    workspaces: list[str] | _Globs | None = None
    package_manager: str = ""
    main: Any = None
    module: Any = None
    types: Any = None
    typings: Any = None
    exports: Any = None
    bin: Any = None

    @property
    def runtime_dependencies(self) -> dict[str, Any]:
        return self.peer_dependencies | self.optional_dependencies | self.dependencies

    @property
    def entry_points(self) -> list[str]:
        fields = [self.main, self.module, self.types, self.typings, self.exports, self.bin]
        return [join("", path) for path in re.findall(r'"([^"]+)"(?!:)', json.dumps(fields))]

    def has(self, script: str) -> bool:
        text = self.scripts.get(script)
        return isinstance(text, str) and bool(text.strip()) and "no test specified" not in text

    def calls(self, script: str) -> set[str]:
        """The scripts that running `script` may run, itself included."""
        edges = {
            name: [f"pre{name}", f"post{name}", *self._named_in(str(text))]
            for name, text in self.scripts.items()
        }
        return reachable(edges, [script]).intersection(self.scripts)

    def text_of(self, script: str) -> str:
        return "\n".join(str(self.scripts[name]) for name in sorted(self.calls(script)))

    def _named_in(self, text: str) -> Iterator[str]:
        runners = r"\b(?:p?npm|yarn|bun|run-[sp]|npm-run-all2?|node --run)\b([^&|;]*)"
        for word in re.findall(r"[\w:*.-]+", " ".join(re.findall(runners, text))):
            stem = word.removeprefix("npm:").removeprefix(":")
            if "*" in stem:
                yield from (
                    name for name in self.scripts if name.startswith(stem.partition("*")[0])
                )
            else:
                yield stem


class Workspace(Struct, frozen=True, dict=True):
    """A workspace, or a package that stands alone. Packages are known by their folders."""

    folder: str
    manager: str
    #: The root comes first.
    packages: Mapping[str, Package]

    def needs(self, folder: str) -> set[str]:
        """The folders of all of a package's local dependencies."""
        package = self.packages[folder]
        groups = package.runtime_dependencies, package.dev_dependencies
        return {each for group in groups for each in self.local(folder, group)}

    def local(self, folder: str, dependencies: Mapping[str, Any]) -> set[str]:
        """The folders of those of a package's `dependencies` that are not from a registry."""
        by_name, found = self._by_name, set()
        for name, wanted in dependencies.items():
            protocol, _, rest = str(wanted).partition(":")
            if protocol in ("file", "link", "portal") or (
                protocol == "workspace" and rest[:1] == "."
            ):
                found.add(rest if rest.startswith("/") else join(folder, rest))
            elif protocol == "workspace" and rest.rpartition("@")[0] in by_name:
                found.add(by_name[rest.rpartition("@")[0]])
            elif name in by_name:
                found.add(by_name[name])
        return found - {folder}

    @cached_property
    def _by_name(self) -> dict[str, str]:
        return {package.name: each for each, package in self.packages.items() if package.name}


def find_workspaces(layout: Layout) -> list[Workspace]:
    everywhere = layout.folders_with("package.json")
    workspaces: list[Workspace] = []
    taken: set[str] = set()
    for folder in layout.projects("package.json", "pnpm-workspace.yaml"):
        is_inner = any(is_within(folder, each.folder) for each in workspaces)
        is_sample = not _SAMPLES.isdisjoint(folder.split("/"))
        # Inside another project, only a lockfile shows that a package is installed by itself.
        if folder in taken or is_sample or (is_inner and not _lockfile(layout, folder)):
            continue
        root = _package(layout, folder)
        listed = _member_test(layout, folder, root)
        members = (
            each
            for each in everywhere
            if each != folder
            and "node_modules" not in each.split("/")
            and listed.matches(join(each, "package.json"))
        )
        packages = {folder: root} | {each: _package(layout, each) for each in sorted(members)}
        if any(package.scripts for package in packages.values()):
            workspaces.append(Workspace(folder, _manager(layout, folder, root), packages))
            taken.update(packages)
    return workspaces


def _package(layout: Layout, folder: str) -> Package:
    path = join(folder, "package.json")
    if not layout.holds(path):
        return Package()
    try:
        # Not `read_document`: a repeated key such as "//" is how people comment these files.
        document = json.loads(read_bytes(os.path.join(layout.folder, path), "manifest"))
        return msgspec.convert(document, Package)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        hint = "correct it; JSON has no comments or trailing commas"
        raise SykliError("invalid-manifest", f"{path}: {error}", hint) from None


def _member_test(layout: Layout, folder: str, root: Package) -> Patterns:
    globs = root.workspaces
    if layout.holds(path := join(folder, "pnpm-workspace.yaml")):
        import yaml

        try:
            globs = msgspec.convert(yaml.safe_load(layout.text(path)) or {}, _Globs)
        except (yaml.YAMLError, ValueError, msgspec.ValidationError, RecursionError) as error:
            message = f"{path}: {' '.join(str(error).split())}"
            raise SykliError(
                "invalid-manifest", message, "correct it and save it as UTF-8"
            ) from None
    listed = (globs.packages if isinstance(globs, _Globs) else globs) or []
    exclusions_last = sorted(filter(None, listed), key=lambda glob: glob[0] == "!")
    # The wildcard keeps a listed folder from being a named file, which nothing can exclude.
    return Patterns((f"{glob.rstrip('/')}/package.json*" for glob in exclusions_last), folder)


def _lockfile(layout: Layout, folder: str) -> str | None:
    present = (n for n in _LOCKFILES if os.path.isfile(os.path.join(layout.folder, folder, n)))
    return next(present, None)


def _manager(layout: Layout, folder: str, root: Package) -> str:
    if (declared := root.package_manager.partition("@")[0]) in _LOCKFILES.values():
        return declared
    if layout.holds(join(folder, "pnpm-workspace.yaml")):
        return "pnpm"
    return _LOCKFILES.get(_lockfile(layout, folder) or "", "npm")

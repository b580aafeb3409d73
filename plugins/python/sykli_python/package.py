"""What one Python package's files say about it. Nothing in them is executed."""

import os
import posixpath
import re
import tomllib
from functools import cached_property
from typing import Any

from sykli_core import Patterns, SykliError, join
from sykli_core.ecosystems import Layout

_NAME = re.compile(r"\s*([A-Za-z0-9][\w.-]*)")
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from|import)[ \t]+(\w+)")
#: Names at the top of a package that are not part of what it ships.
NOT_LIBRARY = frozenset(("test", "tests", "conftest", "setup", "docs", "examples"))


def normal_name(requirement: str) -> str:
    """The name that a requirement starts with, as package indexes compare it."""
    found = _NAME.match(requirement)
    return re.sub(r"[-_.]+", "-", found[1]).lower() if found else ""


class Package:
    def __init__(self, layout: Layout, folder: str):
        self._layout, self.folder = layout, folder
        #: Relative to `folder`.
        self.files = [path[len(folder) + bool(folder) :] for path in layout.below(folder)]

    def path(self, name: str) -> str:
        return os.path.join(self._layout.folder, self.folder, name)

    def text(self, name: str) -> str:
        return self._layout.text(join(self.folder, name))

    def mentions(self, pattern: str, *names: str) -> bool:
        return any(re.search(pattern, self.text(name), re.MULTILINE) for name in names)

    def matching(self, *patterns: str) -> list[str]:
        return list(filter(Patterns(patterns).matches, self.files))

    def setting(self, key: str, kind: type) -> Any:
        """A value in pyproject.toml by its dotted key; an empty one if it is absent."""
        value = self._look_up(key)
        return value if isinstance(value, kind) else kind()

    def strings(self, key: str) -> list[str]:
        """The strings of a list in pyproject.toml, or of a table of lists."""
        value = self._look_up(key)
        lists = value.values() if isinstance(value, dict) else [value]
        items = (item for each in lists if isinstance(each, list) for item in each)
        return [item for item in items if isinstance(item, str)]

    def has(self, key: str) -> bool:
        return self._look_up(key) is not None

    @property
    def name(self) -> str:
        return self.declared_name or normal_name(posixpath.basename(self.folder))

    @cached_property
    def declared_name(self) -> str:
        """The name that others require it by. A workspace's root may have none."""
        return normal_name(
            self.setting("project.name", str) or self.setting("tool.poetry.name", str)
        )

    @cached_property
    def modules(self) -> set[str]:
        """The top-level names that its code could be imported by."""
        paths = (path.removeprefix("src/") for path in self.files if path.endswith(".py"))
        return {path.partition("/")[0].removesuffix(".py") for path in paths} - NOT_LIBRARY

    @cached_property
    def imports(self) -> set[str]:
        """The top-level names that its code imports from elsewhere."""
        sources = (self.text(path) for path in self.files if path.endswith(".py"))
        return {name for text in sources for name in _IMPORT.findall(text)} - self.modules

    @cached_property
    def requirements(self) -> set[str]:
        """The names of all that it asks for, in any group or extra."""
        lists = (
            "project.dependencies",
            "project.optional-dependencies",
            "dependency-groups",
            "tool.uv.dev-dependencies",
        )
        found = [text for key in lists for text in self.strings(key)]
        groups = (f"group.{name}." for name in self.setting("tool.poetry.group", dict))
        for place in ("", "dev-", *groups):
            found += self.setting(f"tool.poetry.{place}dependencies", dict)
        for name in self.matching("*requirements*.txt", "requirements/*.txt"):
            found += self.text(name).splitlines()
        return set(filter(None, map(normal_name, found)))

    def _look_up(self, key: str) -> object:
        value: object = self._manifest
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return value

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text("pyproject.toml"))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            message = f"{join(self.folder, 'pyproject.toml')} is not valid TOML: {error}"
            raise SykliError(
                "invalid-manifest", message, "correct it and save it as UTF-8"
            ) from None

"""What one Python package's files say about it. Nothing in them is executed."""

import os
import posixpath
import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from sykli_core import Patterns, SykliError, read_bytes

_NAME = re.compile(r"\s*([A-Za-z0-9][\w.-]*)")


def normal_name(requirement: str) -> str:
    """The name that a requirement starts with, as package indexes compare it."""
    found = _NAME.match(requirement)
    return re.sub(r"[-_.]+", "-", found[1]).lower() if found else ""


class Package:
    def __init__(self, top: str, folder: str, files: Sequence[str]):
        """`folder` and `files` are relative to `top`, where the contract is."""
        self.folder = folder
        self._top = top
        prefix = f"{folder}/" if folder else ""
        #: Relative to `folder`.
        self.files = [path[len(prefix) :] for path in files if path.startswith(prefix)]

    def path(self, name: str) -> str:
        return os.path.join(self._top, self.folder, name)

    def text(self, name: str) -> str:
        """A file's text to search in; empty if it is not there."""
        if not os.path.isfile(self.path(name)):
            return ""
        return read_bytes(self.path(name), "file").decode("utf-8-sig", errors="replace")

    def mentions(self, pattern: str, *names: str) -> bool:
        return any(re.search(pattern, self.text(name), re.MULTILINE) for name in names)

    def matching(self, *patterns: str) -> list[str]:
        return list(filter(Patterns(patterns).matches, self.files))

    def setting(self, key: str, kind: type) -> Any:
        """A value in pyproject.toml by its dotted key; an empty one if it is absent."""
        value = self._look_up(key)
        return value if isinstance(value, kind) else kind()

    def has(self, key: str) -> bool:
        return self._look_up(key) is not None

    @property
    def name(self) -> str:
        return normal_name(self.setting("project.name", str) or posixpath.basename(self.folder))

    @cached_property
    def requirements(self) -> set[str]:
        """The names of all that it asks for, in any group or extra."""
        lists = (
            "project.dependencies",
            "project.optional-dependencies",
            "dependency-groups",
            "tool.uv.dev-dependencies",
        )
        found = [text for key in lists for text in _strings(self._look_up(key))]
        groups = (f"group.{name}." for name in self.setting("tool.poetry.group", dict))
        for place in ("", "dev-", *groups):
            found += self.setting(f"tool.poetry.{place}dependencies", dict)
        for name in self.matching("*requirements*.txt", "requirements/*.txt"):
            found += self.text(name).splitlines()
        return set(map(normal_name, found))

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
            message = f"{posixpath.join(self.folder, 'pyproject.toml')} is not valid TOML: {error}"
            raise SykliError(
                "invalid-manifest", message, "correct it, and save it as UTF-8"
            ) from None


def _strings(value: object) -> Iterator[str]:
    """The strings in a list, or in a table of lists."""
    for each in value.values() if isinstance(value, dict) else [value]:
        if isinstance(each, list):
            yield from (item for item in each if isinstance(item, str))

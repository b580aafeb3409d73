"""What a file's name says about its kind, for files that no task declares."""

import os
import re

_SOURCE_SUFFIXES = frozenset(
    {"c", "cc", "cjs", "cpp", "cs", "ex", "exs", "go", "h", "hpp", "hs", "java", "js", "jsx", "kt"}
    | {"lua", "mjs", "php", "pl", "py", "rb", "rs", "scala", "sh", "sql", "swift", "ts", "tsx"}
    | {"bash", "dart", "mts", "proto", "pyi", "svelte", "vue", "zig", "cxx", "erl", "ml", "tex"}
)
_CONFIGURATION = (
    r".*\.(?:toml|ya?ml|ini|cfg|conf|properties|gradle|kts|cmake|mk|ninja|bazel|bzl)"
    r"|\.\w+rc(?:\.\w+)?|\.\w+ignore|\.editorconfig|.*config(?:\.\w+)*\.(?:json|[cm]?[jt]s)"
)


def kind_of(name: str) -> str:
    """The suffix, such as `.md`. A dotfile without one is a kind of its own."""
    return os.path.splitext(name)[1] or (name if name.startswith(".") else "")


def is_source(name: str) -> bool:
    return kind_of(name)[1:] in _SOURCE_SUFFIXES


def is_configuration(name: str) -> bool:
    return bool(re.fullmatch(_CONFIGURATION, name))


def is_code(name: str) -> bool:
    """Whether it is what compilers and interpreters cache, and afterwards only `stat`."""
    return is_source(name) or is_configuration(name)

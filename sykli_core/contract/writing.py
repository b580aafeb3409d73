"""Writes a contract the way that a person would: short entries on one line."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec

from .model import Contract

WIDTH = 100


def format_contract(contract: Contract | Mapping[str, Any], suffix: str = ".json") -> bytes:
    document = msgspec.to_builtins(contract)
    if suffix == ".toml":
        import tomlkit

        return tomlkit.dumps(document).encode(errors="backslashreplace")
    # What is not text becomes a JSON escape, which validation then reports.
    return f"{_format(document, 0, 0)}\n".encode(errors="backslashreplace")


def _format(value: object, depth: int, used: int) -> str:
    """JSON for a value nested `depth` deep, whose line already has `used` columns."""
    flat, indent = _one_line(value), "  " * (depth + 1)
    fits = used + len(flat) < WIDTH
    if isinstance(value, dict) and value and not (depth and fits):
        heads = {key: f"{indent}{_one_line(key)}: " for key in value}
        lines = [
            heads[key] + _format(item, depth + 1, len(heads[key])) for key, item in value.items()
        ]
        return "{\n" + ",\n".join(lines) + f"\n{indent[2:]}}}"
    if isinstance(value, list | tuple) and value and not (isinstance(value[0], str) and fits):
        lines = [indent + _format(item, depth + 1, len(indent)) for item in value]
        return "[\n" + ",\n".join(lines) + f"\n{indent[2:]}]"
    return flat


def _one_line(value: object) -> str:
    """With spaces inside braces, which the usual linters of JSON ask for."""
    if isinstance(value, dict) and value:
        return f"{{ {', '.join(f'{_one_line(k)}: {_one_line(v)}' for k, v in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_one_line, value))}]"
    return json.dumps(value, ensure_ascii=False)

"""Keeps a formatter that checks the whole folder from failing on the files that sykli writes.

How it lays out JSON depends on its settings, so no contract would suit every one.
"""

import os
import re
from collections.abc import Iterator, Sequence

from .workspaces import Repository

#: With the whole folder, or a pattern that may match the contract.
_PRETTIER = r"""\bprettier\b[^&|;\n]*(?: ['"]?\./?['"]?(?!\S)|json|\*['"]?(?!\S))"""
#: It reads Prettier's ignore file, and takes the whole folder unless it is given a path.
_OXFMT = r"\b(?:oxfmt|vp (?:check|fmt))(?: +(?:-\S+|\./?))* *(?:$|[&|;\n])"
_BIOME_SETTINGS = ("biome.json", "biome.jsonc")
_CSPELL_SETTINGS = tuple(
    f"{name}.json{end}" for name in ("cspell", ".cspell", "cspell.config") for end in ("", "c")
)
_NO_FORMATTER = ('"formatter": {', '\t"enabled": false', "}")
_BIOME_PACKAGE = "@biomejs/biome"
#: Where the list of overrides starts, and else the place for a new one.
_OVERRIDES = re.compile(r'(?m)^[ \t]+"overrides"\s*:\s*\[(?=\s*\{)')
_FIRST_KEY = re.compile(r'(?m)^\{[ \t]*(?:\r?\n[ \t]*"\$schema".*,)?(?=\r?\n)')


def ignore_files(repository: Repository) -> list[str]:
    is_checked = re.search(f"{_PRETTIER}|{_OXFMT}", _root_scripts(repository))
    # These settings have ESLint run Prettier on JSON.
    is_checked = is_checked or re.search(
        "@sxzz/eslint-config", repository.layout.text("package.json")
    )
    return [".prettierignore"] if is_checked or repository.layout.holds(".prettierignore") else []


def new_settings(repository: Repository) -> dict[str, str]:
    """Biome and CSpell have no ignore file, so their settings get an override."""
    layout, texts = repository.layout, {}
    for name in filter(layout.holds, (*_BIOME_SETTINGS, *_CSPELL_SETTINGS)):
        text = base = layout.text(name)
        if name in _CSPELL_SETTINGS:
            # The name is now also in other tools' settings.
            base = _with_override(text, ['"filename": "**",', '"words": ["sykli"]']) or ""
            lines = ['"filename": ["sykli.*", ".sykli/**"],', '"enabled": false']
        else:
            key = "include" if _is_biome_1(repository, text) else "includes"
            lines = [f'"{key}": ["sykli.json", ".sykli/**"],', *_NO_FORMATTER]
        is_plain = "\ufffd" not in text and not os.path.islink(os.path.join(layout.folder, name))
        if is_plain and ".sykli" not in text and (new := _with_override(base, lines)):
            texts[name] = new
    return texts


def _with_override(text: str, fields: Sequence[str]) -> str | None:
    """One field to a line, which formatters keep. A tab in `fields` is a level of indentation."""
    indent = re.search(r'(?m)^([ \t]+)"', text)
    has_list = '"overrides"' in text
    place = (_OVERRIDES if has_list else _FIRST_KEY).search(text)
    if not (indent and place):
        return None
    lines = ["\t\t{", *(f"\t\t\t{field}" for field in fields), "\t\t}" + "," * has_list]
    lines = lines if has_list else ['\t"overrides": [', *lines, "\t],"]
    newline = "\r\n" if "\r\n" in text else "\n"
    added = "".join(newline + line.replace("\t", indent[1]) for line in lines)
    return text[: place.end()] + added + text[place.end() :]


def _is_biome_1(repository: Repository, settings: str) -> bool:
    installed = repository.layout.text(f"node_modules/{_BIOME_PACKAGE}/package.json")
    wanted = re.search(
        rf'"{_BIOME_PACKAGE}"\s*:\s*"[~^]?(\d)', repository.layout.text("package.json")
    )
    found = re.search(r'"version"\s*:\s*"(\d+)', installed) or wanted
    return found[1] == "1" if found else "/schemas/1." in settings


def formatter_notes(repository: Repository) -> Iterator[str]:
    scripts = _root_scripts(repository)
    if re.search(r"\bdprint\b", scripts):
        yield "run dprint on the contract; its layout does not affect the lock"
    settings = "".join(map(repository.layout.text, _BIOME_SETTINGS))
    is_settled = ".sykli" in settings or new_settings(repository).keys() & _BIOME_SETTINGS
    if re.search(r"\bbiome (?:check|ci|format)\b", scripts) and not is_settled:
        yield "Biome would check sykli's files; exclude sykli.json and .sykli in its settings"


def _root_scripts(repository: Repository) -> str:
    root, steps = repository.packages.get(""), repository.layout.steps
    texts = map(str, root.scripts.values() if root else ())
    return "\n".join([*texts, *(step.command for step in steps if not step.folder)])

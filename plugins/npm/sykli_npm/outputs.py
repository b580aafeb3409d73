"""Works out what a package's `build` script writes.

A run deletes outputs first, so a folder is named only on good evidence that the script makes it.
"""

import re

from sykli_core import join
from sykli_core.ecosystems import Layout

from .workspaces import Package

#: Names that builds use. One with files that git does not ignore may hold a person's work.
_BUILT = ("dist", "build", "out", "lib", "es", "esm", "cjs", "types")
#: Tools that write to one folder unless they are told otherwise.
_DEFAULTS = {
    r"\b(?:vite build|tsup|tsdown|unbuild|astro build)\b": "dist",
    r"\breact-scripts build\b": "build",
}
_ELSEWHERE = re.compile(r"out-?dir\b|outDir|BUILD_PATH| -d |\broot\s*:")


def outputs_of(layout: Layout, folder: str, package: Package, script: str) -> list[str]:
    """The folders in a package that `script`, its own or its workspace's, builds."""
    recipe = script + _configuration(layout, folder)
    named = {path.partition("/")[0] for path in package.entry_points if "/" in path}
    targets = r"""(?:out-?dir|outDir|outfile|output)["']?[\s:=]+["']?(?:\./)?([\w-]+)"""
    written = set(re.findall(targets, script))
    if re.search(r"\btsc\b(?![^&|;\n]*(?:--noEmit|--out))", script):
        options = _without_comments(layout.text(join(folder, "tsconfig.json")))
        if not re.search(r'"noEmit"\s*:\s*true| -p | --project ', options + script):
            written.update(re.findall(targets, options))
    if not _ELSEWHERE.search(script + _configuration(layout, folder, bundlers_only=True)):
        written.update(name for tool, name in _DEFAULTS.items() if re.search(tool, script))
    return [
        name
        for name in _BUILT
        if (name in written or (name in named and (name == "dist" or _mentions(recipe, name))))
        and not layout.below(join(folder, name))
    ]


def has_incremental_settings(layout: Layout, root: str) -> bool:
    """Whether any TypeScript settings, which others may extend, ask for a record of builds."""
    configs = (p for p in layout.below(root) if re.search(r"tsconfig[^/]*(?:/[^/]*)?\.json$", p))
    return any(
        re.search(r'"(?:incremental|composite)"\s*:\s*true', _without_comments(layout.text(path)))
        for path in configs
    )


def build_records(layout: Layout, folder: str) -> list[str]:
    """The files that a package's TypeScript settings name for that record."""
    found = re.findall(r'"tsBuildInfoFile"\s*:\s*"([^"$]+)"', _configuration(layout, folder))
    return [path for each in found if not layout.holds(path := join(folder, each))]


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"""(?:["'=]|\./|-d |dir ){name}\b(?!["']\s*:)""", text))


def _configuration(layout: Layout, folder: str, *, bundlers_only: bool = False) -> str:
    names = r"[^/]*\.config\.[cm]?[jt]s" + ("" if bundlers_only else r"|tsconfig[^/]*\.json")
    start = len(folder) + bool(folder)
    files = (path for path in layout.below(folder) if re.fullmatch(names, path[start:]))
    return "".join(f"\n{_without_comments(layout.text(path))}" for path in files)


def _without_comments(text: str) -> str:
    return re.sub(r"(?m)^[ \t]*//.*", "", text)

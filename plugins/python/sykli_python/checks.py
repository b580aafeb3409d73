"""The usual checks that a package is set up for, with their commands."""

import posixpath
import shlex
from collections.abc import Iterator, Sequence

from .collection import collects_anything, pytest_settings
from .environments import PYTHON
from .package import NOT_LIBRARY, Package

_AUTOMATION = (
    *(".pre-commit-config.yaml", "Makefile", "{J,j}ustfile", "tox.ini", "noxfile.py"),
    ".github/workflows",
)


def checks_of(lineage: Sequence[Package]) -> Iterator[tuple[str, Sequence[str]]]:
    """The name and commands of each check of the first package, given those around it."""
    package, *around = lineage
    # ruff finds the settings of inner packages by itself, so one task covers them all.
    # Old versions need the path.
    if _uses_ruff(package) and not any(map(_uses_ruff, around)):
        yield "lint", ["ruff check --no-fix ."]
    if _formats_with_ruff(package) and not any(map(_formats_with_ruff, around)):
        yield "format", ["ruff format --check ."]
    if (targets := mypy_targets(package)) is not None:
        yield "types", [shlex.join((PYTHON, "-m", "mypy", *targets))]
    if _uses_pytest(lineage):
        if collects_anything(lineage):
            others = (f"--ignore={folder}" for folder in package.inner)
            yield "test", [shlex.join((PYTHON, "-m", "pytest", *others))]
    elif cases := [p for p in package.matching("**/test*.py") if package.mentions("TestCase", p)]:
        starts = sorted({_import_root(package, path) for path in cases})
        calls = (("discover", "-s", start) if start else () for start in starts)
        yield "test", [shlex.join((PYTHON, "-m", "unittest", *call)) for call in calls]


def _uses_ruff(package: Package) -> bool:
    is_configured = package.has("tool.ruff") or package.holds("ruff.toml", ".ruff.toml")
    return is_configured or "ruff" in package.requirements


def _formats_with_ruff(package: Package) -> bool:
    """A project that only lints with ruff would fail a format check."""
    return _uses_ruff(package) and (
        package.has("tool.ruff.format")
        or package.mentions(r"^\[format\]", "ruff.toml", ".ruff.toml")
        or package.mentions(r"ruff[ -]format\b", "pyproject.toml", *package.matching(*_AUTOMATION))
    )


def is_guess(package: Package, check: str) -> bool:
    """Whether the project has CI, which may give this check other files or not run it at all."""
    if not package.matching(".github/workflows"):
        return False
    if check == "types":
        return mypy_targets(package) != []
    files = ("pyproject.toml", *package.matching(*_AUTOMATION, "{script,scripts,bin}/*", "*.sh"))
    return package.mentions(r"\bruff (check|format)( -\S+)* [\w{$]", *files)


def mypy_targets(package: Package) -> list[str] | None:
    """What mypy must be told to check; None if it is not configured."""
    tables = [
        *(package.section(name, "mypy") for name in ("mypy.ini", ".mypy.ini")),
        package.setting("tool.mypy", dict) if package.has("tool.mypy") else None,
        package.section("setup.cfg", "mypy"),
    ]
    settings = next((table for table in tables if table is not None), None)
    if settings is None:
        return None
    if settings.keys() & {"files", "packages", "modules"}:
        return []
    tops = {path.partition("/")[0] for path in package.matching("*/__init__.py", "src/**/*.py")}
    return sorted(tops - NOT_LIBRARY) or ["."]


def _uses_pytest(lineage: Sequence[Package]) -> bool:
    package = lineage[0]
    return (
        any(pytest_settings(each) is not None for each in lineage)
        or any(name.startswith("pytest") for each in lineage for name in each.requirements)
        or bool(package.matching("**/conftest.py"))
        # unittest would pass without running these.
        or package.mentions(
            r"^((import|from) pytest|(async )?def test_|class Test\w*:)",
            *package.matching("**/{test_*,*_test}.py"),
        )
    )


def _import_root(package: Package, path: str) -> str:
    """unittest's discovery enters only packages, so it must start just outside them."""
    folder = posixpath.dirname(path)
    while folder and package.holds(f"{folder}/__init__.py"):
        folder = posixpath.dirname(folder)
    return folder

"""Where a project's Python and packages are: how to call them, and how a key notices a change."""

import glob
import os
import posixpath
import shlex
import shutil
import subprocess

from msgspec import Struct

from sykli_core.ecosystems import in_folder

from . import VENVS
from .package import Package, normal_name

# A reinstall shows in the mtime even if the version is the same. `pip freeze` is far slower.
_LIST_PACKAGES = "-c " + shlex.quote(
    "import glob, os, sys; print(sys.version, [(f, os.path.getmtime(f)) "
    'for p in sys.path[1:] for f in sorted(glob.glob(p + "/*-info"))])'
)
_ASK_SECONDS = 60


class Environment(Struct, frozen=True):
    """`python` and `inputs` are relative to the project's folder, `tools` to the contract's."""

    python: str
    tools: tuple[str, ...]
    #: What installs the project's requirements.
    remedy: str
    #: The names of what is installed, where that is known.
    installed: frozenset[str] | None
    #: Patterns for the files that record what is installed.
    inputs: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    #: Whether the project's own package is installed in it.
    is_managed: bool = False


def environment_of(package: Package) -> Environment:
    def exists(name: str) -> bool:
        return os.path.exists(package.path(name))

    if exists("uv.lock") or package.has("tool.uv"):
        # Syncing inside a task would change its inputs under it, and under the tasks beside it.
        return Environment(
            "uv run --no-sync python",
            ("uv --version",),
            "uv sync --all-packages" if package.has("tool.uv.workspace") else "uv sync",
            _installed_in(package, ".venv"),
            _contents(".venv"),
            ("UV_CACHE_DIR", "XDG_*"),
            is_managed=True,
        )
    is_poetry = exists("poetry.lock") or package.has("tool.poetry")
    if venv := next((n for n in VENVS if exists(f"{n}/pyvenv.cfg")), None):
        python = f"{venv}/Scripts/python" if exists(f"{venv}/Scripts") else f"{venv}/bin/python"
        program = shlex.quote(posixpath.join(package.folder, python))
        shares = package.mentions(r"^include-system-site-packages *= *true", f"{venv}/pyvenv.cfg")
        return Environment(
            python,
            (f"{program} {_LIST_PACKAGES if shares else '-VV'}",),
            "poetry install" if is_poetry else f"{python} -m pip install",
            None if shares else _installed_in(package, venv),
            _contents(venv),
            is_managed=is_poetry,
        )
    if is_poetry:
        return Environment(
            "poetry run python",
            (in_folder(package.folder, f"poetry run python {_LIST_PACKAGES}"),),
            "poetry install",
            None,
            pass_env=("POETRY_*", "VIRTUAL_ENV", "XDG_*"),
            is_managed=True,
        )
    python = "python" if os.name == "nt" or not shutil.which("python3") else "python3"
    return Environment(
        python,
        (f"{python} {_LIST_PACKAGES}",),
        f"{python} -m pip install",
        _installed_for(python),
        pass_env=("PYENV_VERSION",),
    )


def _contents(venv: str) -> tuple[str, ...]:
    """Each package's RECORD holds the digests of its files."""
    return (
        f"{venv}/{{pyvenv.cfg,.gitignore}}",
        f"{venv}/{{lib/*,Lib}}/site-packages/*.dist-info/RECORD",
    )


def _installed_in(package: Package, venv: str) -> frozenset[str]:
    places = (f"{place}/site-packages/*.dist-info" for place in ("lib/*", "Lib"))
    found = (path for place in places for path in glob.glob(place, root_dir=package.path(venv)))
    return frozenset(normal_name(os.path.basename(path).partition("-")[0]) for path in found)


def _installed_for(python: str) -> frozenset[str] | None:
    question = (
        "import sys; del sys.path[0]; "  # The project's own modules must not be imported.
        "from importlib.metadata import distributions; "
        "print(*(each.metadata['Name'] for each in distributions()))"
    )
    try:
        answer = subprocess.check_output(
            (python, "-c", question), stderr=subprocess.DEVNULL, text=True, timeout=_ASK_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return frozenset(map(normal_name, answer.split()))

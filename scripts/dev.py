#!/usr/bin/env python3
"""Set up a virtual environment in .venv, then run the example or the checks.

python3 scripts/dev.py demo             the main job, on a copy of examples/hello
python3 scripts/dev.py test [PYTEST...] ruff, mypy, import-linter and pytest
python3 scripts/dev.py lint             the same without pytest
python3 scripts/dev.py setup            only the environment
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def call(*command: str | Path, folder: Path = ROOT, expected: int = 0) -> None:
    print(f"\n$ {shlex.join(map(str, command))}", flush=True)
    path = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    program = shutil.which(command[0], path=path) or command[0]
    done = subprocess.run([program, *command[1:]], cwd=folder, env=os.environ | {"PATH": path})
    if done.returncode != expected:
        sys.exit(done.returncode or 1)


def set_up(*, for_tests: bool) -> None:
    """Install sykli from this checkout, unless the manifests are as they were last time."""
    manifests = sorted([ROOT / "pyproject.toml", *ROOT.glob("contrib/*/pyproject.toml")])
    state = hashlib.sha256(b"".join(path.read_bytes() for path in manifests)).hexdigest()
    stamp = ENVIRONMENT / ("tests.stamp" if for_tests else "demo.stamp")
    if stamp.exists() and stamp.read_text() == state:
        return
    if not shutil.which("uv", path=PROGRAMS):
        venv.create(ENVIRONMENT, with_pip=True)
        call("python", "-m", "pip", "install", "--quiet", "uv")
    packages = ["--editable=."]
    if for_tests:
        contrib = (path.parent.name for path in manifests if path.parent != ROOT)
        packages += ["--group=dev", *(f"--editable=contrib/{name}" for name in contrib)]
    call("uv", "pip", "install", "--quiet", "--compile-bytecode", "--python=.venv", *packages)
    stamp.write_text(state)


def demo() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "hello")
        shutil.copytree(ROOT / "examples/hello", folder)
        call("git", "init", "--quiet", folder=folder)
        call("sykli", "init", folder=folder)
        call("sykli", "plan", "--explain", folder=folder)
        call("sykli", "run", "--reporter", "json=.sykli/receipt.json", folder=folder)
        call("sykli", "verify", ".sykli/receipt.json", folder=folder)
        call("sykli", "run", folder=folder)
        print("\n(editing greeting.py)")
        with (folder / "greeting.py").open("a") as source:
            source.write("# An edit.\n")
        call("sykli", "verify", ".sykli/receipt.json", folder=folder, expected=3)
        call("sykli", "run", folder=folder)


def lint() -> None:
    call("ruff", "check")
    call("ruff", "format", "--check")
    call("mypy")
    call("lint-imports")


def test(arguments: list[str]) -> None:
    lint()
    # The tests start sykli thousands of times, and must not compile it each time.
    call("python", "-m", "compileall", "-q", "sykli_core", "plugins", "contrib")
    call("pytest", "--quiet", "-rs", "--numprocesses=auto", *arguments)


def main(job: str = "", *arguments: str) -> None:
    jobs = {
        "demo": demo,
        "lint": lint,
        "test": lambda: test(list(arguments)),
        "setup": lambda: None,
    }
    if job not in jobs or sys.version_info < (3, 11):
        sys.exit(f"{__doc__}\nIt needs Python 3.11 or later, and Git.")
    set_up(for_tests=job != "demo")
    jobs[job]()


if __name__ == "__main__":
    main(*sys.argv[1:])

#!/usr/bin/env python3
"""Set up a virtual environment in .venv, then do one job in it.

Usage: python3 scripts/dev.py JOB

demo               the main job, on a copy of examples/hello
test [PYTEST...]   the next four
lint               ruff
types              mypy, for Linux, macOS and Windows
layers             import-linter
suite [PYTEST...]  pytest
bench [PART...]    the benchmarks, on a fresh install; see benchmarks/run.py
setup              only the environment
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
CONTRIB = sorted(path.parent.name for path in ROOT.glob("contrib/*/pyproject.toml"))


def call(*command: str | Path, folder: Path = ROOT, expected: int = 0) -> None:
    print(f"\n$ {shlex.join(map(str, command))}", flush=True)
    path = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    program = shutil.which(command[0], path=path) or command[0]
    done = subprocess.run([program, *command[1:]], cwd=folder, env=os.environ | {"PATH": path})
    if done.returncode != expected:
        sys.exit(done.returncode or 1)


def set_up(*, for_tests: bool) -> None:
    """Install sykli from this checkout, unless the manifests are as they were last time."""
    manifests = [
        ROOT / folder / "pyproject.toml"
        for folder in (".", *(f"contrib/{name}" for name in CONTRIB))
    ]
    state = hashlib.sha256(b"".join(path.read_bytes() for path in manifests)).hexdigest()
    stamp = ENVIRONMENT / ("tests.stamp" if for_tests else "demo.stamp")
    if stamp.exists() and stamp.read_text() == state:
        return
    if not shutil.which("uv", path=PROGRAMS):
        venv.create(ENVIRONMENT, with_pip=True)
        call("python", "-m", "pip", "install", "--quiet", "uv")
    packages = ["--editable=."]
    if for_tests:
        packages += ["--group=dev", *(f"--editable=contrib/{name}" for name in CONTRIB)]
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


def types() -> None:
    for platform in ("linux", "darwin", "win32"):
        call("mypy", f"--platform={platform}", f"--cache-dir=.mypy_cache/{platform}")


def layers() -> None:
    call("lint-imports")


def suite(*arguments: str) -> None:
    # The tests start sykli thousands of times, and must not compile it each time.
    call("python", "-m", "compileall", "-q", "sykli_core", "plugins", "contrib")
    workers = (os.cpu_count() or 1) + 1  # Many tests wait for a server, a signal or a timeout.
    call("pytest", "--quiet", "-rs", f"--numprocesses={workers}", *arguments)


def test(*arguments: str) -> None:
    lint()
    types()
    layers()
    suite(*arguments)


def bench(*parts: str) -> None:
    """Users' installs are not editable, and an editable one starts more slowly."""
    with tempfile.TemporaryDirectory() as scratch:
        call("uv", "venv", "--quiet", "--python=.venv", scratch)
        packages = [".", *(f"contrib/{name}" for name in CONTRIB)]
        call(
            "uv",
            "pip",
            "install",
            "-q",
            "--compile-bytecode",
            "--reinstall",
            "-p",
            scratch,
            *packages,
        )
        call(Path(scratch, "bin/python"), "benchmarks/run.py", *parts)


def main(job: str = "", *arguments: str) -> None:
    jobs = {each.__name__: each for each in (demo, lint, types, layers, suite, test, bench)}
    if job not in (*jobs, "setup") or sys.version_info < (3, 11):
        sys.exit(f"{__doc__}\nIt needs Python 3.11 or later, and Git.")
    set_up(for_tests=job != "demo")
    if job in jobs:
        jobs[job](*arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])

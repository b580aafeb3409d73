"""Times one process, and prints tables."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import race

SYKLI = str(Path(sys.executable).with_name("sykli"))
RUN = (SYKLI, "run", "sykli.json", "--json")
LIMIT_SECONDS = 90


class Sample(NamedTuple):
    ms: float
    peak_mb: float
    #: False if it failed, or was ended at the time limit.
    ok: bool
    output: bytes


def measure(argv: Sequence[str], root: Path, env: Mapping[str, str] | None = None) -> Sample:
    """Peak memory is that of the largest process: the program itself or any child."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        start = time.perf_counter()
        variables = {**os.environ, **race.QUIET, **(env or {})}
        process = subprocess.Popen(argv, cwd=root, env=variables, stdout=out, stderr=err)
        limit = threading.Timer(LIMIT_SECONDS, process.kill)
        limit.start()
        _, status, usage = os.wait4(process.pid, 0)
        elapsed = time.perf_counter() - start
        limit.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        stream = err if status else out
        stream.seek(0)
        return Sample(elapsed * 1000, usage.ru_maxrss / 1024, status == 0, stream.read(1 << 24))


def must(sample: Sample) -> Sample:
    if not sample.ok:
        sys.exit(sample.output[-2000:].decode(errors="replace"))
    return sample


def print_row(*cells: object) -> None:
    texts = (f"{cell:,.0f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|---" * len(names) + "|")


def go_offline() -> None:
    """Install the peers, then start this script again without a network."""
    if "RACE_OFFLINE" not in os.environ:
        race.install_peers()
        argv = ["unshare", "-rn", sys.executable, *sys.argv]
        os.execvpe("unshare", argv, os.environ | {"RACE_OFFLINE": "1"})

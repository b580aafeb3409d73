"""Times `sykli watch` from the save of a file to the start of the task that it affects.

Usage: watch.py REPOSITORY FILE [SAVES]

FILE, a path in REPOSITORY, is appended to and put back at the end.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

SETTLE_SECONDS = 1.0


def await_line(lines: Iterator[str], start: str) -> str:
    return next(line for line in lines if line.startswith(start)).strip()


def main(repository: str, path: str, saves: str = "10") -> None:
    file = Path(repository, path)
    original, delays = file.read_bytes(), []
    command = [sys.executable, "-P", "-m", "sykli_core", "watch"]
    with subprocess.Popen(command, cwd=repository, stdout=subprocess.PIPE, text=True) as watch:
        assert watch.stdout
        try:
            for _ in range(int(saves)):
                await_line(watch.stdout, "watching for edits")
                time.sleep(SETTLE_SECONDS)
                saved = time.perf_counter()
                file.write_bytes(original + b"\n%d\n" % time.time_ns())
                first = await_line(watch.stdout, "running: ")
                delays.append((time.perf_counter() - saved) * 1000)
            await_line(watch.stdout, "watching for edits")
        finally:
            watch.terminate()
            watch.communicate()
            file.write_bytes(original)
    print(f"save to '{first}', in ms")
    print(f"{'saves':>8}{'least':>8}{'median':>8}{'most':>8}")
    figures = len(delays), min(delays), statistics.median(delays), max(delays)
    print("".join(f"{figure:8.0f}" for figure in figures))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Times `sykli status` on a real production of 500 operations, which leaves 1,000 records."""

import json
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

OPERATIONS = 500
REPEATS = 21


def contract() -> dict[str, object]:
    tree, source = {"kind": "source-tree"}, {"kind": "target-input", "port": "source"}
    check = {
        "kind": "check",
        "reuse": "never",
        "run": 'test -s "$SYKLI_INPUT_source/text"',
        "inputs": {"source": {"expects": tree, "from": source}},
        "subject_input": "source",
        "assertion": "the text has content",
    }
    names = [f"check_{number}" for number in range(OPERATIONS)]
    target = {
        "inputs": {"source": {"type": tree, "paths": ["text"]}},
        "profile": {"kind": "local-shell.v1", "tools": []},
        "operations": dict.fromkeys(names, check),
        "products": {"source": source},
        "required_checks": names,
    }
    return {"schema": "sykli-production-contract.v1", "targets": {"many": target}}


def sykli(folder: str, *arguments: str) -> bytes:
    return subprocess.check_output((sys.executable, "-m", "sykli_core", *arguments), cwd=folder)


def measure(folder: str, *arguments: str) -> tuple[float, float]:
    """Milliseconds on the clock, and of CPU."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    sykli(folder, *arguments)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall * 1000, (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000


def main() -> None:
    with TemporaryDirectory() as folder:
        Path(folder, "text").write_text("text")
        Path(folder, "sykli.production.json").write_text(json.dumps(contract()))
        view = json.loads(sykli(folder, "produce", "many", "--jobs", "2", "--json"))
        print(f"{view['through_sequence']} records; medians of {REPEATS}, in ms")
        print(f"{'command':28}{'clock':>8}{'CPU':>8}")
        for command in ("--version", "status ID", "status ID --json", "status ID --json --summary"):
            arguments = command.replace("ID", view["production"]).split()
            samples = [measure(folder, *arguments) for _ in range(REPEATS)]
            wall, cpu = map(statistics.median, zip(*samples, strict=True))
            print(f"{command:28}{wall:8.0f}{cpu:8.0f}")


if __name__ == "__main__":
    main()

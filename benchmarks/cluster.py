"""Times 64 one-second tasks on eight slots: on two Dask workers on loopback, and locally.

Usage: cluster.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from distributed import LocalCluster

TASKS, WORKERS, SLOTS_EACH = 64, 2, 4


def write_project(root: Path) -> None:
    subprocess.run(["git", "init", "--quiet", root], check=True)
    (root / ".gitignore").write_text("*.out\n")
    tasks = []
    for name in map(str, range(TASKS)):
        (root / name).write_text(name)
        command = f"sleep 1 && cksum {name} > {name}.out"
        tasks.append({"name": name, "run": command, "inputs": [name], "outputs": [f"{name}.out"]})
    (root / "sykli.json").write_text(json.dumps({"schema": "sykli-contract.v1", "tasks": tasks}))


def run(root: Path, **env: str) -> tuple[float, list[dict[str, str]]]:
    """The seconds that a run took, and each task's output digests."""
    command = [sys.executable, "-P", "-m", "sykli_core", "run", "--json", "--force"]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=root, env=os.environ | env, capture_output=True, check=True)
    seconds = time.perf_counter() - start
    return seconds, [task["output_digests"] for task in json.loads(done.stdout)["tasks"]]


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalCluster(  # type: ignore[no-untyped-call]
            n_workers=WORKERS,
            threads_per_worker=SLOTS_EACH,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
    ):
        write_project(root := Path(scratch))
        remote = run(root, SYKLI_EXECUTOR="dask", SYKLI_DASK_SCHEDULER=cluster.scheduler_address)
        local = run(root, SYKLI_JOBS=str(WORKERS * SLOTS_EACH))
    print(f"dask   {remote[0]:6.2f} s\nshell  {local[0]:6.2f} s")
    print(f"same outputs: {remote[1] == local[1]}")


if __name__ == "__main__":
    main()

import json
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from sykli_core.testing import wait_until

LOOPBACK = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


class Cluster:
    """A real scheduler and worker processes. Each worker has its own PATH and HOME.

    So they count as different machines, unless a task declares `tools`.
    """

    def __init__(self, folder: Path):
        self.folder, self.processes = folder, {}
        file = folder / "scheduler.json"
        self._start("scheduler", "scheduler", "--port=0", f"--scheduler-file={file}")
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_workers(self, *names, slots=2):
        for name in names:
            flags = ["--no-nanny", f"--nthreads={slots}", f"--local-directory={self.folder / name}"]
            self._start(name, "worker", self.address, *flags)
        for name in names:
            wait_until(lambda name=name: "Registered to" in self.log(name))

    def log(self, name):
        return (self.folder / name / "log").read_text()

    def install(self, worker, program, script):
        """Give one worker a program that the client and the other workers lack."""
        file = self.folder / worker / "bin" / program
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def close(self):
        for name in reversed(self.processes):
            self.kill(name)

    def _start(self, name, kind, *flags):
        home = self.folder / name
        (home / "bin").mkdir(parents=True)
        env = {"PATH": f"{home / 'bin'}:{os.environ['PATH']}", "HOME": str(home)}
        env["DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED"] = "False"
        command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *LOOPBACK, *flags]
        with open(home / "log", "wb") as log:
            self.processes[name] = subprocess.Popen(command, cwd=home, env=env, stderr=log)


@pytest.fixture(scope="session")
def lasting_cluster(tmp_path_factory):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"))) as cluster:
        cluster.add_workers("a", "b")
        yield cluster


@pytest.fixture
def cluster(project, lasting_cluster, monkeypatch):
    """The workers `a` and `b`, with two slots each. Other tests use them too."""
    monkeypatch.setenv("SYKLI_EXECUTOR", "dask")
    monkeypatch.setenv("SYKLI_DASK_SCHEDULER", lasting_cluster.address)
    return lasting_cluster


@pytest.fixture
def own_cluster(project, tmp_path, monkeypatch):
    """A scheduler without workers, which the test may break."""
    with closing(Cluster(tmp_path / "cluster")) as cluster:
        monkeypatch.setenv("SYKLI_EXECUTOR", "dask")
        monkeypatch.setenv("SYKLI_DASK_SCHEDULER", cluster.address)
        yield cluster

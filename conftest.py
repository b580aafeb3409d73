"""Spares the suite most of Python's start-up, which it would otherwise pay thousands of times.

`project.sykli` and `project.run` get their process from a fork server that has imported sykli's
core and plugins. `project.start` and `project.shell` still start one from nothing.
"""

import os
import pickle
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sykli_core.testing import ScratchProject

#: Python reads these as it starts, so a test that sets one needs a start of its own.
READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ")
SERVER = """
import gc, importlib, os, pickle, pkgutil, re, signal, socket, sys
import sykli_core
from sykli_core.__main__ import main

# These run in other processes, or are large and seldom needed, and would slow every fork.
LEFT_OUT = r"testing|supervisor|results\\.|sykli_(watch|graph|evidence|production)\\."
for module in pkgutil.walk_packages(sykli_core.__path__, "sykli_core."):
    if not re.search(LEFT_OUT, module.name):
        importlib.import_module(module.name)
gc.freeze()

signal.signal(signal.SIGCHLD, signal.SIG_IGN)
requests = socket.socket(fileno=int(sys.argv[1]))
while descriptors := socket.recv_fds(requests, 1, 4)[1]:
    if not os.fork():
        break
    for descriptor in descriptors:
        os.close(descriptor)
else:
    sys.exit()

requests.close()
signal.signal(signal.SIGCHLD, signal.SIG_DFL)
with socket.socket(fileno=descriptors.pop()) as channel, channel.makefile("rb") as file:
    arguments, env, folder, umask = pickle.load(file)
    if process := os.fork():
        for descriptor in descriptors:
            os.close(descriptor)
        channel.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]))
        os._exit(0)
for number, descriptor in enumerate(descriptors):
    os.dup2(descriptor, number)
    os.close(descriptor)
os.chdir(folder)
os.umask(umask)
os.environ.clear()
os.environ.update(env)
sys.argv = [sykli_core.__main__.__file__, *arguments]
main()
"""


class ForkedProcess:
    """As much of a `Popen` as `ScratchProject.finish` uses."""

    def __init__(self, requests, arguments, env, folder):
        self._channel, theirs = socket.socketpair()
        (stdin, self._stdin), (self._stdout, stdout), (self._stderr, stderr) = (
            os.pipe() for _ in range(3)
        )
        socket.send_fds(requests, [b"!"], descriptors := [stdin, stdout, stderr, theirs.detach()])
        for descriptor in descriptors:
            os.close(descriptor)
        status = Path("/proc/self/status").read_text()
        umask = int(status.partition("Umask:")[2].split()[0], 8)
        self._channel.sendall(pickle.dumps((arguments, env, folder, umask)))

    def communicate(self, _stdin):
        os.close(self._stdin)
        pool = ThreadPoolExecutor(1)
        stderr, stdout = pool.submit(read_text, self._stderr), read_text(self._stdout)
        pool.shutdown()
        with self._channel:
            self.returncode = int(self._channel.recv(16))
        return stdout, stderr.result()


def read_text(descriptor):
    with open(descriptor, encoding="utf-8", errors="replace") as file:
        return file.read()


def start_settings(env):
    return {name: value for name, value in env.items() if name.startswith(READ_AT_START)}


@pytest.fixture(scope="session", autouse=sys.platform == "linux")
def fork_server():
    requests, theirs = socket.socketpair()
    settings, started_anew = start_settings(os.environ), ScratchProject.sykli

    def sykli(project, *arguments, env=None, folder=".", stdin=""):
        variables = {**os.environ, **(env or {})}
        if stdin or start_settings(variables) != settings:
            return started_anew(project, *arguments, env=env, folder=folder, stdin=stdin)
        words = list(map(os.fspath, arguments))
        return project.finish(ForkedProcess(requests, words, variables, project.root / folder))

    command = [sys.executable, "-P", "-c", SERVER, str(theirs.fileno())]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with (
        subprocess.Popen(command, pass_fds=[theirs.fileno()], **streams),
        requests,
        pytest.MonkeyPatch.context() as patch,
    ):
        theirs.close()
        patch.setattr(ScratchProject, "sykli", sykli)
        yield

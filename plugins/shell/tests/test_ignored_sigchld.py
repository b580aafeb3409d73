"""With SIGCHLD ignored, the system discards exit codes and Python reports 0 in their place."""

import signal
import sys
from contextlib import contextmanager

import pytest

import sykli_core

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGCHLD")


@contextmanager
def ignoring_children():
    previous = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGCHLD, previous)


def test_the_command_line_still_sees_a_failure(project):
    project.task("check", "exit 3")
    with ignoring_children():
        running = project.start("run", "--json")
    assert project.finish(running).tasks["check"]["exit_code"] == 3


def test_a_host_program_is_refused(project):
    executor = sykli_core.Site(project.root).open_executor("shell")
    with ignoring_children(), pytest.raises(sykli_core.SykliError, match="SIGCHLD"):
        executor.execute(sykli_core.Job(["exit 3"], str(project.root), {}, print, print))

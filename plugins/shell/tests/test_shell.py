"""What the shell executor adds to the rules that every executor follows."""

import os
import shutil
import sys

import psutil
import pytest

from sykli_core.testing import wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX process groups")


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("leave", "wrapper"), [("setsid()", "{} & wait"), ("setpgid(0, 0)", "({} &); sleep 600")]
)
def test_stopping_ends_processes_that_left_the_group(project, leave, wrapper):
    script = f"import os, time; os.{leave}; print(os.getpid(), flush=True); time.sleep(600)"
    project.task("slow", wrapper.format(f'{sys.executable} -c "{script}" > ../pid'))
    process, file = project.start("run"), project / "../pid"
    wait_until(lambda: file.exists() and file.read_text().endswith("\n"))
    process.terminate()
    project.finish(process)
    wait_until(lambda: has_ended(int(file.read_text())), 10)


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("# a comment\necho 1", "1\n"),
        ("cat <<END\n2\nEND", "2\n"),
        ("yes | head -1", "y\n"),
        ("echo $LEAKED", "\n"),
    ],
)
def test_a_command_keeps_its_meaning(project, command, output):
    project.task("say", command)
    record = project.run(env={"LEAKED": "1"}).tasks["say"]
    assert (record["stdout"], record["stderr"]) == (output, "")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"run": "no-such-program"}, "install it or put it on PATH"),
        ({"workdir": "nowhere"}, "check `workdir`"),
        ({"run": ": " + "x" * 3_000_000}, "shorten"),
        ({"tools": ["no-such-program -V"]}, "`no-such-program -V` was not found"),
        ({"tools": ["false"]}, "`false` failed"),
    ],
    ids=["program", "workdir", "length", "missing-tool", "failing-tool"],
)
def test_what_cannot_start_is_named(project, fields, message):
    project.task("check", **{"run": "true", **fields})
    run = project.run()
    assert run.code == 1
    assert message in run.tasks["check"]["error"]


def test_a_missing_shell_is_refused(project, tmp_path):
    project.task("check", "true")
    (tmp_path / "git").symlink_to(shutil.which("git"))
    assert project.run(env={"PATH": str(tmp_path)}).json["code"] == "no-shell"


@pytest.mark.parametrize("command", ["A=1 tool", "true && env tool", "echo $(tool)", "xargs tool"])
def test_a_program_counts_wherever_the_command_names_it(project, tmp_path, command):
    project.task("use", command)
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    for version in "12":
        project.write("../bin/tool", f"#!/bin/sh\n: {version}", executable=True)
        run = project.run(env=env)
    assert run.why("use") == "tool changed"


def test_folders_on_path_count_only_if_they_exist(project, tmp_path):
    project.task("use", "true")
    project.run()
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    assert project.run(env=env).cached == ["use"]
    (tmp_path / "bin").mkdir()
    assert project.run(env=env).why("use") == "PATH changed"


def test_a_tool_is_asked_once_for_all_tasks(project):
    for name in "abc":
        project.task(name, "true", tools=["echo >> ../asked"])
    project.run()
    assert project.read("../asked") == "\n"

"""Tracing never changes what a task does, and knows when it has not seen everything."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from sykli_core.testing import needs, wait_until


@pytest.fixture(autouse=True, params=["linux", "ptrace"])
def tracer(request, project, monkeypatch):
    monkeypatch.setenv("SYKLI_TRACER", request.param)


@pytest.fixture
def run(project):
    """Runs one command as a task, and gives its record."""

    def run(command, **fields):
        project.task("t", command, **fields)
        return project.run().tasks["t"]

    return run


@pytest.fixture
def compile_c(project):
    def compile_c(source, *options):
        needs("cc")
        project.write("main.c", source)
        subprocess.run(["cc", "-o", "main", "main.c", *options], cwd=project.root, check=True)
        return "./main"

    return compile_c


def python(project, source):
    return f"{sys.executable} -I -S {project.write('script.py', source).name}"


def test_a_task_starts_as_it_would_untraced(run):
    # The high bits are libc's own two signals, which it leaves ignored, as it does under make.
    signals = "grep -E '^(Sig[BI]|Umask)' /proc/self/status | sed s/0180000/0000000/"
    show = f"{signals}; ls /proc/self/fd; env; ulimit -a"
    assert run(show)["stdout"] == run(show, trace=False)["stdout"]


def test_a_storm_of_signals_gives_no_wrong_answer(project, run):
    project.write("x")
    record = run(
        "trap : USR1; (while kill -USR1 $$; do :; done) 2> /dev/null & storm=$!; i=0; "
        "while [ $i -lt 4000 ]; do [ -f x ] || echo wrong; true < x || echo wrong; "
        "i=$((i+1)); done; kill $storm"
    )
    assert (record["outcome"], record["stdout"], record["evidence"]) == ("passed", "", "trace")


def test_a_signal_still_interrupts_a_call_that_really_waits(project, run):
    source = """if True:
        import os, signal, sys
        os.mkfifo("pipe")
        signal.signal(signal.SIGALRM, lambda *_: sys.exit(0))
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        open("pipe")
    """
    assert run(python(project, source), timeout="20s")["outcome"] == "passed"


def test_a_process_can_be_stopped_and_continued(run):
    wait = "until grep -q '^State:.[Tt]' /proc/$!/status; do :; done"
    record = run(
        f"(sleep .2; echo last) & kill -STOP $!; {wait}; sleep .4; echo first; kill -CONT $!; wait"
    )
    assert record["stdout"] == "first\nlast\n"


def assert_ran_untraced(project, record, cause):
    assert (record["outcome"], record["evidence"]) == ("passed", "blind"), record
    assert cause in record["why_blind"]
    assert project.run().cached == ["t"]
    # It is remembered, so that the task executes only once from now on.
    project.run("--force")
    assert "untraced" not in project.sykli("log", "t").stdout


def test_leak_sanitizer_works(project, run, compile_c):
    leak = "#include <stdlib.h>\nint main(int n, char **_) { return n > 1 && !malloc(9); }"
    main = compile_c(leak, "-fsanitize=address")
    record = run(f"{main} && {main} leak 2>&1 | grep 'detected memory leaks'")
    assert_ran_untraced(project, record, "traces processes itself")


def test_gdb_works(project, run, compile_c):
    needs("gdb")
    main = compile_c("int main(void) { return 7; }")
    record = run(
        f"gdb -nx -batch -iex 'set debuginfod enabled off' -ex run {main} | grep 'code 07'"
    )
    assert_ran_untraced(project, record, "traces processes itself")


def test_a_nested_sykli_works_and_traces(project, run):
    project.shell("git init -q ../inner")
    project.write(
        "../inner/sykli.json", '{"schema":"sykli-contract.v1","tasks":[{"name":"i","run":":"}]}'
    )
    record = run(
        f"cd ../inner && {sys.executable} -P -m sykli_core run --json", inherit=["SYKLI_TRACER"]
    )
    assert '"evidence":"trace"' in record["stdout"]
    assert_ran_untraced(project, record, "traces processes itself")


def test_a_program_that_needs_privileges_gets_them(project, run):
    needs("setpriv", "sudo")
    as_nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups " * (os.geteuid() == 0)
    # Whether or not it is let in, sudo says something else where it cannot gain privileges.
    command = f"cd /; {as_nobody}sudo -n true 2>&1 || true"
    in_a_shell = subprocess.run(command, shell=True, capture_output=True, text=True).stdout
    record = run(command)
    assert (record["stdout"], "no new privileges" in in_a_shell) == (in_a_shell, False)
    assert_ran_untraced(project, record, "needs privileges")


def test_a_daemon_outlives_its_task_and_its_run(project, run, tmp_path):
    script = "echo $$ > ../pid; until [ -e ../go ]; do sleep 0.02; done; cat ../go > ../copy"
    record = run(f"setsid sh -c '{script}' > /dev/null 2>&1 & until [ -s ../pid ]; do :; done")
    assert record["outcome"] == "passed"
    status = Path(f"/proc/{int(project.read('../pid'))}/status").read_text()
    supervisor = psutil.Process(int(status.partition("TracerPid:")[2].split()[0]))
    project.write("../ready", "alive").rename(tmp_path / "go")
    wait_until(lambda: (tmp_path / "copy").exists() and project.read("../copy") == "alive")
    wait_until(lambda: not supervisor.is_running() or supervisor.status() == psutil.STATUS_ZOMBIE)


def test_a_task_that_needs_io_uring_gets_it(project, run, compile_c):
    source = "#include <unistd.h>\nlong p[15]; int main(void) { return syscall(425, 4, p) < 0; }"
    main = compile_c(source)
    is_allowed = subprocess.run(main, cwd=project.root).returncode == 0
    record = run(main)
    assert (record["outcome"] == "passed", record["why_blind"]) == (is_allowed, "it uses io_uring")
    assert run(f"{main} || echo without")["evidence"] == "trace"


def test_a_task_whose_tracer_is_killed_runs_again(project, run):
    kill = (
        "tracer=$(sed -n 's/^TracerPid:.//p' /proc/$$/status); [ $tracer = 0 ] || kill -9 $tracer"
    )
    record = run(f"{kill}; sleep 0.1; cat sykli.json")
    assert (record["outcome"], record["why_blind"]) == ("passed", "its tracer was killed")


CLIENT = """if True:
    import socket, sys
    family, address = {}
    if "serve" in sys.argv:
        server = socket.socket(family)
        server.bind(address)
        server.listen()
        address = server.getsockname()
    socket.socket(family).connect_ex(address)
"""


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
def test_only_a_local_server_that_it_did_not_start_leaves_the_trace_incomplete(
    project, run, family
):
    address = ("127.0.0.1", 0) if family == socket.AF_INET else f"\0sykli-{os.getpid()}"
    own = python(project, CLIENT.format((int(family), address)))
    assert run(f"{own} serve")["evidence"] == "trace"
    with socket.socket(family) as server:
        server.bind(address)
        server.listen()
        record = run(python(project, CLIENT.format((int(family), server.getsockname()))))
    assert (record["evidence"], "did not start" in record["why_blind"]) == ("incomplete", True)
    assert project.run().cached == ["t"]
    project.write("unread")
    assert project.run().why("t") == "unread was added"


def test_a_connection_to_another_machine_is_noted(project, run):
    # In a network of its own, with no route anywhere, so that nothing is sent.
    client = python(project, CLIENT.format((int(socket.AF_INET), ("192.0.2.1", 80))))
    record = run(f"unshare --map-root-user --net {client}")
    assert (record["evidence"], record["connections"]) == ("trace", ["192.0.2.1:80"])


def test_it_works_on_a_python_built_for_an_old_c_library(project):
    needs("conda-python")
    client = python(project, CLIENT.format((int(socket.AF_INET), ("127.0.0.1", 0))))
    project.task("t", f"{client} serve")
    # The supervisor is started with `sys.executable`, and needs no package.
    start = f"import sys; sys.executable = {shutil.which('conda-python')!r}"
    program = f"{start}; import runpy; runpy.run_module('sykli_core', run_name='__main__')"
    run = project.shell(shlex.join([sys.executable, "-P", "-c", program, "run", "--json"]))
    assert (run.tasks["t"]["outcome"], run.tasks["t"]["evidence"]) == ("passed", "trace")


def test_changed_mounts_leave_the_trace_incomplete(project, run):
    record = run("unshare --map-root-user --mount mount -t tmpfs none /mnt")
    assert (record["outcome"], record["evidence"]) == ("passed", "incomplete")


@pytest.mark.parametrize(
    "reading",
    [
        "open(LONG + '/../' * 3 + 'data')",
        "os.open('data', os.O_RDONLY, dir_fd=os.open('.', os.O_PATH))",
        "open('/proc/self/cwd/data')",
        "open(f'/dev/fd/{os.open(\".\", os.O_RDONLY)}/data')",
        "threading.Thread(target=open, args=['data']).start()",
        "subprocess.run(['cat', 'data'], executable=shutil.which('cat'))",
        "ctypes.CDLL(None).syscall(437, -100, b'data', bytes(24), 24)",
        "os.link('data', 'twin'); open('twin'); os.unlink('twin')",
    ],
)
def test_a_read_is_seen_however_it_is_made(project, run, reading):
    long = "/".join(["d" * 200] * 3)
    project.write(f"{long}/x")
    project.write("data", "1")
    imports = "import ctypes, os, shutil, subprocess, threading"
    assert run(python(project, f"{imports}\nLONG = '{long}'\n{reading}"))["evidence"] == "trace"
    assert project.run().cached == ["t"]
    project.write("data", "2")
    assert project.run().why("t").startswith("data changed")


def test_where_tracing_is_refused_tasks_run_blind(project):
    needs("strace")
    project.task("t", "true")
    strace = "strace -f -o /dev/null -e trace=none"
    record = project.shell(f"{strace} {sys.executable} -P -m sykli_core run --json").tasks["t"]
    assert (record["outcome"], "does not allow tracing" in record["why_blind"]) == ("passed", True)

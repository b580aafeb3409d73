"""Failure, signals and logs."""

import signal

import pytest

from sykli_core.testing import wait_until


@pytest.mark.parametrize(
    ("ending", "field", "value"), [("exit 1", "exit_code", 1), ("kill -9 $$", "signal", 9)]
)
def test_c35_a_failure_is_never_stored(copying, ending, field, value):
    copying.task("copy", f"cp a out; {ending}", inputs=["a"], outputs=["out"])
    for _ in range(2):
        run = copying.run()
        assert (run.code, run.executed, run.tasks["copy"][field]) == (1, ["copy"], value)


def test_c36_a_list_stops_at_its_first_failure_and_a_string_is_plain_sh(project):
    project.task("list", ["false", "touch out"])
    project.task("string", "false; echo $0 $#")
    run = project.run()
    assert run.tasks["list"]["outcome"] == "failed"
    assert not (project / "out").exists()
    assert (run.tasks["string"]["outcome"], run.tasks["string"]["stdout"]) == ("passed", "sh 0\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_c37_a_signal_ends_the_whole_process_tree(project, gate, entries, is_alive, number):
    project.write("stubborn.sh", f"trap '' TERM INT HUP; {gate.pause}")
    project.task("slow", "sh -c 'sh stubborn.sh; :' & wait")
    inherited = signal.signal(number, signal.SIG_DFL)  # The tests may be running under nohup.
    process = project.start("run", "--json")
    signal.signal(number, inherited)
    grandchild = gate.wait()
    process.send_signal(number)
    run = project.finish(process)
    assert (run.code, run.tasks["slow"]["class"]) == (128 + number, "interrupted")
    assert not is_alive(grandchild)
    assert not entries()


def test_c38_a_background_process_neither_holds_the_run_nor_outlives_it(project, is_alive):
    project.task("leave", "sleep 600 & echo $!")
    run = project.run()
    assert run.code == 0
    wait_until(lambda: not is_alive(int(run.tasks["leave"]["stdout"])))


def test_c39_standard_input_is_empty(project):
    project.task("read", "wc -c")
    run = project.sykli("run", "--json", stdin="not for the task")
    assert run.tasks["read"]["stdout"].strip() == "0"


def test_c40_a_flood_of_output_is_cut_in_flat_memory(project, peak_memory):
    flood = "head -c 150000000 /dev/zero"
    project.task("flood", rf"printf '\377'; {flood} & printf '\377' >&2; {flood} >&2; wait")
    run, megabytes = peak_memory("run", "--json")
    record = run.tasks["flood"]
    assert (run.code, record["stdout_truncated"], record["stderr_truncated"]) == (0, True, True)
    assert record["stdout_bytes_dropped"] == 150_000_001 - (1 << 20)
    assert "bytes cut here" in run.stderr
    assert "1 passed" in run.stderr
    assert megabytes < 120


def test_c41_a_secret_is_kept_nowhere(project, every_file):
    project.write("a")
    project.task("tell", "echo is $TOKEN; echo $TOKEN >&2", inputs=["a"], inherit=["TOKEN"])
    project.task("fail", "echo $TOKEN; false", inputs=["a"], pass_env=["TOKEN"])
    env = {"TOKEN": "s3cr3t-value"}
    commands = (["run", "--json"], ["run"], ["plan", "--explain"], ["log", "tell"], ["log", "fail"])
    results = [project.sykli(*command, env=env) for command in commands]
    assert results[0].tasks["tell"]["stdout"] == "is ***\n"
    assert not any("s3cr3t" in each.stdout + each.stderr for each in results)
    assert not any(b"s3cr3t" in content for content, _ in every_file().values())


def test_c42_a_forced_failure_withdraws_the_stored_pass(project):
    project.write("a")
    project.task("check", "test ! -e ../broken", inputs=["a"])
    project.run()
    project.write("../broken")
    assert project.run("--force").code == 1
    assert project.run().tasks["check"]["outcome"] == "failed"

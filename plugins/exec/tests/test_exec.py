import os
import signal
import subprocess
import sys

import pytest

from sykli_core.testing import wait_until

BOTH = ("sh", "-c", "cat a.txt; echo warning >&2; printf end")


def test_a_pass_is_replayed_to_the_same_streams_until_a_file_changes(project):
    project.write("a.txt", "one\n")
    first, second = (project.sykli("exec", "--", *BOTH) for _ in range(2))
    assert first.stderr == "sykli: running: it has not run here before\nwarning\n"
    assert second.stderr.startswith("warning\nsykli: reused")
    assert (first.stdout, second.stdout, second.code) == ("one\nend", "one\nend", 0)
    project.write("a.txt", "two\n")
    third = project.sykli("exec", "--", *BOTH)
    assert "a.txt changed" in third.stderr
    assert third.stdout == "two\nend"
    project.write("a.txt", "one\n")
    assert project.sykli("exec", "--", *BOTH).stdout == "one\nend"
    assert "--force was given" in project.sykli("exec", "--force", "--", *BOTH).stderr
    assert project.git("status", "--porcelain") == "?? a.txt"


def test_it_says_when_a_command_is_not_traced(project):
    done = project.sykli("exec", "--", "true", env={"SYKLI_TRACER": "none"})
    assert "sykli: not fully traced: " in done.stderr


def test_output_that_cannot_be_replayed_whole_is_made_again(project):
    command = ("exec", "--", sys.executable, "-c", "print('x' * 9_000_000)")
    project.sykli(*command)
    again = project.sykli(*command)
    assert (len(again.stdout), again.code) == (9_000_001, 0)
    assert "not kept whole" in again.stderr


@pytest.mark.parametrize(
    ("words", "code"),
    [(("sh", "-c", "exit 7"), 7), (("sh", "-c", "kill $$"), 143), (("no-such-program",), 127)],
)
def test_a_failure_gives_its_code_and_is_not_reused(project, words, code):
    assert project.sykli("exec", "--", *words).code == code
    again = project.sykli("exec", "--", *words)
    assert again.code == code
    assert "did not pass last time" in again.stderr


def test_words_arrive_as_they_are(project):
    words = ["a b", "", "$HOME", "it's", "--json", "*", "two\nlines", "${root}", "--"]
    done = project.sykli("exec", "--", "printf", "[%s]", *words)
    assert done.stdout == "".join(f"[{word}]" for word in words)
    done = project.sykli("exec", "sh", "-c", 'printf %s "$0" | od -An -tx1', os.fsdecode(b"a\xff"))
    assert done.stdout.split() == ["61", "ff"]


def test_each_folder_has_its_own_result_and_a_hit_restores_files(project):
    for folder in ("a", "b"):
        project.write(f"{folder}/in", folder)
        project.sykli("exec", "--", "cp", "in", "out", folder=folder)
    (project / "a/out").unlink()
    assert "reused" in project.sykli("exec", "--", "cp", "in", "out", folder="a").stderr
    assert (project.read("a/out"), project.read("b/out")) == ("a", "b")


def test_every_variable_arrives_and_all_but_the_sessions_count(project):
    def run(**env):
        return project.sykli("exec", "--", "printenv", "FLAVOUR", "TMUX_PANE", env=env)

    assert run(FLAVOUR="mint", TMUX_PANE="%1").stdout == "mint\n%1\n"
    assert "reused" in run(FLAVOUR="mint", TMUX_PANE="%2").stderr
    assert "FLAVOUR changed" in run(FLAVOUR="lime", TMUX_PANE="%2").stderr


@pytest.mark.parametrize("form", ["--token={}", "Authorization: Bearer {}", "https://u:{}@host/"])
def test_a_secret_argument_counts_and_is_written_nowhere(project, form):
    def run(secret):
        script = 'echo "$0" | wc -c; echo "$0"'
        return project.sykli("exec", "--", "sh", "-c", script, form.format(secret))

    first = run("hunter2-abcdef")
    assert first.stdout.split()[0] == str(len(form.format("hunter2-abcdef")) + 1)
    assert "reused" in run("hunter2-abcdef").stderr
    assert "running" in run("hunter2-uvwxyz").stderr
    assert "hunter2" not in first.stdout + first.stderr
    files = [file for file in (project / ".sykli").rglob("*") if file.is_file()]
    assert [file for file in files if b"hunter2" in file.read_bytes()] == []


def test_json_leaves_standard_output_to_the_receipt(project):
    for outcome in ("passed", "cached"):
        done = project.sykli("exec", "--json", "--", "echo", "hello")
        assert done.tasks["exec"]["outcome"] == outcome
        assert "hello\n" in done.stderr


@pytest.mark.parametrize("line", ["echo data | {}", "(sleep 2; echo data) | {}", "{} < a.txt"])
def test_piped_input_is_refused(project, line):
    project.write("a.txt", "data")
    done = project.shell(line.format("sykli exec -- touch ran"))
    assert done.code == 2
    assert "standard input is empty" in done.stderr
    assert not (project / "ran").exists()


def test_output_is_live_and_an_interrupt_ends_the_command(project):
    process = project.start("exec", "--", "sh", "-c", "echo up; sleep 200")
    process.stdin.close()
    assert process.stdout.readline() == "up\n"
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130


def test_the_command_ends_when_its_reader_does(project):
    command = [sys.executable, "-m", "sykli_core", "exec", "--", "sh", "-c"]
    with subprocess.Popen(
        [*command, "while echo y; do sleep 0.01; done"],
        cwd=project.root,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    ) as process:
        process.stdout.close()
        wait_until(lambda: process.poll() is not None)
    assert process.returncode == 141


def test_the_projects_own_run_still_verifies_and_hits(project):
    project.task("check", "true")
    project.run()
    project.sykli("exec", "--", "true")
    assert project.sykli("verify").code == 0
    assert project.run().cached == ["check"]


def test_it_needs_a_command(project):
    done = project.sykli("exec", "--")
    assert done.code == 2
    assert "sykli exec -- COMMAND" in done.stderr

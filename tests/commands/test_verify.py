"""`sykli verify`, and the receipts that it reads."""

import json
import shutil

import pytest

from sykli_core import load, verify
from sykli_core.testing import ScratchProject


@pytest.fixture
def passed(copying):
    copying.write("deep/other", "1")
    copying.task("use", "cat out; date > run.log", inputs=["out"], after=["copy"])
    copying.commit()
    return copying.run()


def verdict(project, receipt):
    """The exit code and the last check, for a receipt given as plain data."""
    path = project.write("../receipt.json", json.dumps(receipt))
    verification = verify(load(folder=project.root, check_lock=False), path)
    return verification.code, verification.checks[-1]


def test_a_pass_verifies_and_checking_it_writes_nothing(project, passed, every_file):
    stored = f".sykli/receipts/rcpt_{passed.json['run_id']}.json"
    assert json.loads(project.read(stored)) == passed.json
    before = every_file()
    verified = project.sykli("verify", stored, "--contract", "sykli.json")
    assert [line.split(":")[0] for line in verified.stdout.splitlines()] == [
        *["ok"] * 6,
        "verified",
    ]
    assert (verified.code, every_file()) == (0, before)


def test_a_receipt_verifies_in_a_fresh_clone(project, passed, tmp_path):
    project.git("clone", "--quiet", ".", "../clone")
    clone = ScratchProject(tmp_path / "clone")
    assert clone.verify(passed).code == 0
    clone.write("out", "forged")
    assert clone.verify(passed).code == 3


def test_a_receipt_outlives_a_commit_of_the_same_files(project, passed):
    project.commit()
    shutil.rmtree(project / ".sykli")
    assert project.verify(passed).code == 0


@pytest.mark.parametrize("commit", [False, True])
@pytest.mark.parametrize("path", ["a", "deep/other", "deep/new"])
def test_any_other_code_gives_3_and_is_named(project, passed, path, commit):
    project.write(path, "changed")
    if commit:
        project.commit()
    code, check = verdict(project, passed.json)
    assert (code, check.name, check.differences) == (3, "tree", [path])


@pytest.mark.parametrize("path", ["a", "out"])
def test_a_git_ignored_input_or_output_is_checked_too(copying, path):
    copying.write(".gitignore", "a\nout")
    run = copying.run()
    copying.write(path, "changed")
    verified = copying.verify(run)
    assert verified.code == 3
    assert f"\n  {path}\n" in verified.stdout


def test_another_contract_gives_4_before_anything_else(project, passed):
    project.sykli("lock")
    project.task("new", "true")
    assert [verdict(project, passed.json)[1].name] == ["contract lock"]
    project.sykli("lock")
    verified = project.verify(passed, "--json")
    assert (verified.code, verified.json["checks"][-1]["name"]) == (4, "contract")


def test_an_honest_failure_gives_1(copying):
    copying.task("fail", "echo more >> a; false", inputs=["a"])
    copying.commit()
    verified = copying.verify(copying.run("fail"), "--task", "fail")
    assert verified.code == 1
    assert "fail: failed" in verified.stdout


def test_a_receipt_for_some_tasks_verifies_only_for_those(project, passed):
    part = project.run("copy")
    assert "--task" in project.verify(part).stdout
    asked = [], ["--task", "copy"], ["--task", "use"]
    assert [project.verify(part, *each).code for each in asked] == [2, 0, 2]
    assert project.verify(passed, "--task", "copy").code == 0


TAMPERING = {
    "command": lambda receipt: receipt["tasks"][0].update(command="true"),
    "exit code": lambda receipt: receipt["tasks"][0].update(exit_code=1),
    "order": lambda receipt: receipt["tasks"].reverse(),
    "no task": lambda receipt: receipt["tasks"].clear(),
    "twice": lambda receipt: receipt["tasks"].append(receipt["tasks"][0]),
    "outcome": lambda receipt: receipt["tasks"][1].update(outcome="blocked"),
}


@pytest.mark.parametrize("tampering", TAMPERING)
def test_records_that_contradict_themselves_give_2(project, passed, tampering):
    TAMPERING[tampering](passed.json)
    assert verdict(project, passed.json)[0] == 2


def test_unknown_fields_are_ignored(project, passed):
    assert verdict(project, passed.json | {"later": 1})[0] == 0


def test_a_receipt_of_the_rust_program_asks_for_a_new_run(project, passed):
    del passed.json["run_id"]
    project.write("../old.json", json.dumps(passed.json))
    verified = project.sykli("verify", "../old.json")
    assert verified.code == 2
    assert "Rust" in verified.stderr
    assert "sykli run" in verified.stderr


def test_a_receipt_that_powershell_saved_verifies(project, passed):
    project.write("../receipt.json", passed.stdout.replace("\n", "\r\n").encode("utf-16"))
    assert project.sykli("verify", "../receipt.json").code == 0


def test_with_none_named_it_takes_the_receipt_of_the_last_run(copying):
    assert copying.sykli("verify", "--json").json["code"] == "no-receipt"
    copying.run()
    assert copying.sykli("verify").code == 0
    assert copying.sykli("verify", "").code == 2
    copying.task("copy", "false", inputs=["a"])
    copying.run()
    assert copying.sykli("verify").code == 1


def test_an_escape_that_is_no_text_is_refused(copying):
    copying.write("../r.json", json.dumps(copying.run().json | {"contract_hash": "\ud800"}))
    done = copying.sykli("verify", "--json", "../r.json")
    assert (done.code, done.json["code"]) == (2, "invalid-receipt")

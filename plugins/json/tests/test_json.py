import json

import pytest


def test_the_file_is_the_receipt(project):
    project.task("a", "false")
    done = project.run("--reporter", "json=new/folder/receipt.json")
    assert done.code == 1
    assert json.loads(project.read("new/folder/receipt.json")) == done.json


def test_alone_it_prints_only_the_receipt(project):
    project.task("a", "echo noise")
    done = project.sykli("run", env={"SYKLI_REPORTERS": "json"})
    assert done.tasks["a"]["stdout"] == "noise\n"


def test_a_report_in_the_work_tree_spoils_neither_receipt_nor_reuse(project):
    project.task("whole-folder", "true")
    project.commit()
    for executed in (["whole-folder"], [], []):
        assert project.run("--reporter", "json=receipt.json").executed == executed
        assert project.sykli("verify", "receipt.json").code == 0


def test_a_tracked_file_still_counts_when_a_report_goes_to_it(project):
    project.task("whole-folder", "true")
    project.write("receipt.json")
    project.commit()
    project.run("--reporter", "json=receipt.json")
    assert project.sykli("verify", "receipt.json").code == 3


def test_a_tilde_is_the_home_folder(project, tmp_path):
    project.task("a", "true")
    project.run("--reporter", "json=~/r.json", env={"HOME": str(tmp_path)})
    assert (tmp_path / "r.json").is_file()


@pytest.mark.parametrize("path", [".", "new/", "sykli.json/r.json"])
def test_an_impossible_path_is_refused_before_anything_runs(project, path):
    project.task("a", "touch ran")
    assert project.run("--reporter", f"json={path}").code == 2
    assert not (project / "ran").exists()

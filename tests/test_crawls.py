"""A task that searches the tree while another fills a git-ignored folder in it."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the tracer needs Linux")


def side_by_side(project, look, **fields):
    """`lint` looks before and while `test` works in `coverage/.tmp`, and ends first."""
    project.write(".gitignore", "coverage\n*~\n")
    project.shell("mkfifo a~ b~ c~")  # Named like an editor's backups, so that they do not count.
    tell, hear = "echo > {}~".format, "read _ < {}~".format
    project.task("lint", f"{look}; {tell('a')}; {hear('b')}; {look}; {tell('c')}")
    work = "mkdir -p coverage/.tmp; echo 1 > coverage/all"
    finish = "sleep 0.5; rmdir coverage/.tmp"
    project.task("test", f"{hear('a')}; {work}; {tell('b')}; {hear('c')}; {finish}", **fields)
    return project.run()


def statuses(project):
    plan = project.sykli("plan", "--explain", "--json").json
    return {each["task"]: each["cache"]["status"] for each in plan["explanations"]}


@pytest.mark.parametrize("outputs", [[], ["coverage"]])
def test_folders_that_come_and_go_spoil_nothing(project, outputs):
    look = "find . -name '.[gs]*' -prune -o -name '*.cfg' -print"
    run = side_by_side(project, look, outputs=outputs)
    assert project.verify(run).code == 0
    assert statuses(project) == {"lint": "available", "test": "available"}
    project.write("new.cfg")
    assert statuses(project)["lint"] != "available"


@pytest.mark.parametrize("look", ["ls; cat coverage/all", "ls; test -d coverage"])
def test_what_it_asks_for_by_name_still_counts(project, look):
    run = side_by_side(project, f"{look} || true")
    assert run.tasks["lint"]["not_stored"]["code"] == "changed_while_running"


def test_a_folder_that_is_at_rest_counts(project):
    project.write(".gitignore", "dist\n")
    project.task("build", "mkdir dist")
    project.task("check", "ls . dist")
    project.run("build")
    assert project.run("check").code == 0
    (project / "dist").rmdir()
    assert project.run("check").code == 1

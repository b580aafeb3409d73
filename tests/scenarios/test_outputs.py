"""Outputs, and restoring them."""

import os
import shutil

import pytest


def test_c19_a_deleted_or_edited_output_comes_back(copying):
    copying.run()
    (copying / "out").unlink()
    second = copying.run()
    assert (second.cached, copying.read("out")) == (["copy"], "one")
    copying.write("out", "edited")
    assert copying.verify(second).code == 3
    assert (copying.run().cached, copying.read("out")) == (["copy"], "one")


def test_c20_nothing_stale_stays_in_an_output_folder(project):
    def run():
        return project.run().executed, sorted(os.listdir(project / "dist"))

    project.write("src/a")
    project.task("copy", "mkdir -p dist; cp src/* dist", inputs=["src"], outputs=["dist/"])
    run()
    project.write("src/b")
    assert run() == (["copy"], ["a", "b"])
    (project / "src/b").unlink()
    assert run() == ([], ["a"])
    (project / "src/a").rename(project / "src/c")
    assert run() == (["copy"], ["c"])
    shutil.rmtree(project / "dist")
    assert run() == ([], ["c"])
    assert not (project / ".sykli/displaced").exists()


def test_c21_an_output_that_was_not_written_fails_the_task(copying, entries):
    copying.write("out", "left over")
    copying.task("copy", "true", inputs=["a"], outputs=["out"])
    run = copying.run()
    assert (run.code, run.tasks["copy"]["class"]) == (1, "missing_output")
    assert "output out" in run.tasks["copy"]["error"]
    assert not entries()
    assert copying.verify(run).code == 1


def test_c22_kinds_modes_and_links_are_restored(copying):
    make = "mkdir -p dist/empty; cd dist; echo 1 > x; chmod +x x; ln -s x near; ln -s gone lost"
    copying.task("copy", make, inputs=["a"], outputs=["dist"])
    copying.run()
    dist = copying / "dist"
    shutil.rmtree(dist)
    assert copying.run().cached == ["copy"]
    assert os.access(dist / "x", os.X_OK)
    assert os.listdir(dist / "empty") == []
    assert (os.readlink(dist / "near"), os.readlink(dist / "lost")) == ("x", "gone")


def test_c23_equal_outputs_come_back_as_separate_files(copying):
    copying.task("copy", "cp a x; ln x y", inputs=["a"], outputs=["x", "y"])
    copying.run()
    (copying / "x").unlink()
    (copying / "y").unlink()
    assert copying.run().cached == ["copy"]
    copying.write("x", "edited")
    assert copying.read("y") == "one"


def test_c24_editing_a_restored_file_does_not_reach_the_store(copying):
    copying.run()
    (copying / "out").unlink()
    copying.run()
    with open(copying / "out", "a") as file:
        file.write(" more")
    (copying / "out").unlink()
    assert (copying.run().cached, copying.read("out")) == (["copy"], "one")


@pytest.mark.parametrize("output", ["../far/x", "{far}/x", "link/x"])
def test_c25_an_output_outside_the_project_is_refused(copying, tmp_path, output):
    outside = copying.write("../far/x", "precious")
    (copying / "link").symlink_to(outside.parent)
    output = output.format(far=outside.parent)
    copying.task("copy", f"cp a {output}", inputs=["a"], outputs=[output])
    run = copying.run()
    assert (run.code, outside.read_text()) == (2, "precious")
    assert output in run.stderr


def test_an_output_that_is_a_link_is_replaced_and_not_followed(copying):
    outside = copying.write("../far/x", "precious")
    (copying / "out").symlink_to(outside)
    assert copying.run().code == 0
    assert (outside.read_text(), copying.read("out")) == ("precious", "one")


@pytest.mark.parametrize("second", ["dist/", "dist/x", "./dist"])
def test_c26_overlapping_outputs_are_refused(project, second):
    project.task("one", "true", outputs=["dist/"])
    project.task("two", "true", outputs=[second])
    run = project.run()
    assert run.code == 2
    assert "'one'" in run.stderr
    assert "'two'" in run.stderr


@pytest.mark.parametrize("output", [".", "./", "src/", ".git", "sykli.json"])
def test_c27_an_output_that_holds_the_sources_is_refused(project, output):
    project.write("src/a", "precious")
    project.task("build", "true", inputs=["src/**"], outputs=[output])
    assert project.run().code == 2
    assert project.read("src/a") == "precious"

"""Replacing outputs never loses a person's work."""

import os
import shutil
import subprocess
import sys

import pytest

from sykli_core.testing import needs


@pytest.fixture
def building(project):
    project.write("a", "one")
    project.task("build", "mkdir dist; cp a dist/x; grep -qv bad a", inputs=["a"], outputs=["dist"])
    return project


def displaced(project):
    files = (path for path in project.root.glob(".sykli/displaced/*/**/*") if path.is_file())
    return {path.name: path.read_text() for path in files}


@pytest.mark.parametrize("options", [[], ["--force"]])
def test_files_that_exist_nowhere_else_are_moved_aside(building, options):
    building.run()
    building.write("dist/x", "edited")
    building.write("dist/deep/notes", "mine")
    run = building.run(*options)
    assert displaced(building) == {"x": "edited", "notes": "mine"}
    assert "moved dist/deep/notes, dist/x to .sykli/displaced/" in run.stderr
    assert os.listdir(building / "dist") == ["x"]
    building.sykli("cache", "clear")
    assert len(displaced(building)) == 2


def test_files_that_git_holds_or_ignores_are_not(building):
    building.write(".gitignore", "*.o")
    for name in ("committed", "edited"):
        building.write(f"dist/{name}", name)
    building.commit()
    building.write("dist/edited", "again")
    building.write("dist/x.o", "ignored")
    building.run()
    assert displaced(building) == {"edited": "again"}


def test_an_edit_to_a_tracked_file_in_an_ignored_folder_is(building):
    building.write("dist/kept", "old")
    building.commit()
    building.write(".gitignore", "dist/")
    building.write("dist/kept", "new")
    building.run()
    assert displaced(building) == {"kept": "new"}


def test_what_a_failing_task_wrote_is_not(building):
    building.write("a", "bad")
    assert [building.run().code, building.run().code] == [1, 1]
    assert displaced(building) == {}


def test_a_link_inside_an_output_is_not_followed(building):
    outside = building.write("../far/x", "precious")
    building.run()
    shutil.rmtree(building / "dist")
    (building / "dist").symlink_to(outside.parent)
    assert building.run().cached == ["build"]
    assert (outside.read_text(), building.read("dist/x")) == ("precious", "one")


def test_a_link_that_a_task_puts_above_an_output_is_not_followed(project):
    outside = project.write("../far/x", "precious")
    project.task("link", "ln -s ../far build", outputs=[])
    project.task("write", "echo 1 > build/x", outputs=["build/x"], after=["link"])
    assert (project.run().code, outside.read_text()) == (1, "precious")


def test_a_read_only_output_folder_is_replaced(building):
    # Permissions bind root only once it gives up the right to override them.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    needs(*prefix[:1])
    building.task("build", "mkdir -p d/e; cp a d/e; chmod -R a-w d", inputs=["a"], outputs=["d"])
    for content in ("one", "two", "one"):
        building.write("a", content)
        command = [*prefix, sys.executable, "-P", "-m", "sykli_core", "run"]
        subprocess.run(command, cwd=building.root, check=True)
        assert building.read("d/e/a") == content

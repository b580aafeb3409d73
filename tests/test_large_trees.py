"""In a large tree, forked copies share the sweep, and one begins before sykli has loaded."""

import os

import pytest


@pytest.fixture
def large(project):
    for number in range(600):
        project.write(f"src/folder-{number}/a-file-with-a-long-name.txt", "1")
    project.task("check", "! grep -rq 2 src", inputs=["src"])
    project.commit()
    project.run()
    assert project.run().cached == ["check"]
    return project


@pytest.mark.parametrize("hint", ["kept", "outdated", "junk"])
def test_no_change_escapes_the_shared_sweep(large, hint):
    listed = large / ".sykli/state/folders"
    earlier = listed.read_bytes()
    for number in (0, 300, 599):
        file = large / f"src/folder-{number}/a-file-with-a-long-name.txt"
        added, before = file.with_name("new"), file.stat()
        for changed in (file, added):
            if hint != "kept":
                listed.write_bytes(earlier if hint == "outdated" else os.urandom(20_000))
            changed.write_text("2")
            os.utime(changed, ns=(before.st_atime_ns, before.st_mtime_ns))
            rerun = large.run()
            assert rerun.code == 1
            assert f"folder-{number}/{changed.name}" in rerun.why("check")
            changed.write_text("1")
    assert large.verify(large.run()).code == 0

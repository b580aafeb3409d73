import pytest

from sykli_sign.keys import write_new_key


@pytest.fixture
def keys(tmp_path):
    """A folder with the keys `ours` and `theirs`, and their `.pub` files."""
    for name in ("ours", "theirs"):
        write_new_key(str(tmp_path / "keys" / name))
    return tmp_path / "keys"


@pytest.fixture
def built(project):
    project.write(".gitignore", "out\n")
    project.write("source", "honest bytes")
    project.task("build", "cp source out", inputs=["source"], outputs=["out"])
    return project

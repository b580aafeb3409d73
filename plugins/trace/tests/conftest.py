import pytest


@pytest.fixture
def temporary_folder(tmp_path, monkeypatch):
    """The project lies in this pytest's own, and what holds a checkout is never a cache."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))


@pytest.fixture
def misses(project):
    """Gives the explanations of the tasks that would run."""

    def misses():
        plan = project.sykli("plan", "--explain", "--json").json
        return [each for each in plan["explanations"] if each["cache"]["status"] != "available"]

    return misses


@pytest.fixture
def passes(project):
    """Runs every task, and gives the run, which must pass."""

    def passes():
        run = project.run("--jobs", "3")
        assert run.code == 0, run.stderr
        return run

    return passes

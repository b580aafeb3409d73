"""The examples, as their READMEs describe them."""

import os
import shutil
import subprocess
import sys
import time
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from sykli_core.testing import needs

EXAMPLES = Path(__file__).parents[3] / "examples"


def until(day, hour):
    """Seconds from now to a time in January 2050, whose 1st is a Saturday."""
    return datetime(2050, 1, day, hour, tzinfo=UTC).timestamp() - time.time()


@pytest.fixture
def office_hours(tmp_path, monkeypatch):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=EXAMPLES / "office-hours-policy", check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    monkeypatch.setenv("TZ", "UTC")
    return tmp_path / "site/sykli_office_hours.py"


def test_ruff_stalls_falls_back_and_completes(govern, project, monkeypatch):
    monkeypatch.setenv(
        "PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    )
    needs("ruff", "python3")
    shutil.copytree(EXAMPLES / "governor-ruff", project.root, dirs_exist_ok=True)
    done = govern("run")
    assert (done.gist, done.counts) == ((0, "completed"), [2, 0])
    assert done.json["trend"] == [4, 2, 2, 2, 0]
    assert project.sykli("verify", ".sykli/loops/loop/receipt.json").code == 0


def test_office_hours_hold_back_only_the_effect(govern, office_hours):
    govern.define("echo 0 > left", {"run": "true", "effects": "external"}, **govern.high)
    govern("run", later=until(1, 12))
    govern("accept", later=until(1, 12))
    held = govern("run", later=until(1, 12))
    assert held.gist == (1, "waiting_time", "office-hours") and "Monday at 09:00" in held.said
    assert govern.trace == ["s1"]
    assert govern("wake", later=until(3, 10)).gist == (0, "completed")
    assert govern.trace == ["s1", "s2"]


@pytest.mark.parametrize("fault", ["situation.nwo", "None; return PolicyRefusal('a', 'b', '', 9)"])
def test_a_policy_that_crashes_or_answers_badly_refuses(govern, office_hours, fault):
    office_hours.write_text(office_hours.read_text().replace("situation.now", fault))
    govern.define(govern.fix)
    done = govern("run")
    assert done.gist == (1, "waiting_human", "office-hours") and "crashed" in done.said
    assert govern.trace == []

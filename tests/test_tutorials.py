import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sykli_core.testing import needs

ROOT = Path(__file__).parents[1]


def tutorial_files(topic):
    page = (ROOT / f"docs/tutorial-{topic}.md").read_text(encoding="utf-8")
    return dict(re.findall(r"^`([\w./]+)`:\n\n```\w+\n(.*?)^```", page, re.DOTALL | re.MULTILINE))


@pytest.mark.parametrize("topic", ["ecosystem", "reporter"])
def test_the_example_is_the_tutorials_code(topic):
    example = ROOT / f"examples/{topic}-plugin"
    paths = (*example.rglob("*.py"), example / "pyproject.toml")
    assert tutorial_files(topic) == {
        p.relative_to(example).as_posix(): p.read_text() for p in paths
    }


def test_the_reporter_takes_under_30_lines():
    files = tutorial_files("reporter")
    assert (files["pyproject.toml"] + files["sykli_slowest.py"]).count("\n") < 30


@pytest.mark.parametrize(
    ("topic", "package", "programs"),
    [("ecosystem", "sykli_perl", ["prove"]), ("reporter", "sykli_slowest", [])],
)
def test_the_plugin_installs_and_passes_its_test(project, tmp_path, topic, package, programs):
    needs("uv", *programs)
    for path, text in tutorial_files(topic).items():
        project.write(path, text)
    install = ("uv", "pip", "install", "--quiet", "--offline", "--no-build-isolation", "--python")
    target = tmp_path / "installed"
    subprocess.run([*install, sys.executable, "--target", target, project.root], check=True)
    env = {"PYTHONPATH": str(target)}
    assert package in project.sykli("plugins", env=env).stdout
    test = (sys.executable, "-P", "-m", "pytest", "-p", "sykli_core.testing.fixtures")
    done = subprocess.run(test, cwd=project.root, env=os.environ | env, capture_output=True)
    assert b"1 passed" in done.stdout, done.stdout

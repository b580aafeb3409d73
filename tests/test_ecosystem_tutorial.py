import os
import re
import subprocess
import sys
from pathlib import Path

from sykli_core.testing import needs

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples/ecosystem-plugin"


def tutorial_files():
    page = (ROOT / "docs/tutorial-ecosystem.md").read_text(encoding="utf-8")
    return dict(re.findall(r"^`([\w./]+)`:\n\n```\w+\n(.*?)^```", page, re.DOTALL | re.MULTILINE))


def test_the_example_is_the_tutorials_code():
    paths = (*EXAMPLE.rglob("*.py"), EXAMPLE / "pyproject.toml")
    assert tutorial_files() == {p.relative_to(EXAMPLE).as_posix(): p.read_text() for p in paths}


def test_the_plugin_installs_and_passes_its_test(project, tmp_path):
    needs("uv", "prove")
    for path, text in tutorial_files().items():
        project.write(path, text)
    install = ("uv", "pip", "install", "--quiet", "--offline", "--no-build-isolation", "--python")
    target = tmp_path / "installed"
    subprocess.run([*install, sys.executable, "--target", target, project.root], check=True)
    env = {"PYTHONPATH": str(target)}
    assert "sykli_perl" in project.sykli("plugins", env=env).stdout
    test = (sys.executable, "-P", "-m", "pytest", "-p", "sykli_core.testing.fixtures")
    done = subprocess.run(test, cwd=project.root, env=os.environ | env, capture_output=True)
    assert b"1 passed" in done.stdout, done.stdout

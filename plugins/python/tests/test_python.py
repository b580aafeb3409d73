import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from sykli_core.testing import needs

ROOT = Path(__file__).parents[3]
CASE = """import unittest
import {module}
class Case(unittest.TestCase):
    def test_value(self):
        self.assertEqual({module}.VALUE, 1)
"""


@pytest.fixture(autouse=True)
def this_python_first(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def init(project):
    done = project.sykli("init")
    assert done.code == 0, done.stderr
    return {task["name"]: task for task in json.loads(project.read("sykli.json"))["tasks"]}


def test_the_demo_runs_on_the_hello_example(project, monkeypatch):
    spec = importlib.util.spec_from_file_location("dev", ROOT / "scripts/dev.py")
    dev = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(dev)
    monkeypatch.setattr(dev, "PROGRAMS", Path(sys.executable).parent)
    assert dev.demo() is None  # It exits at the first step that gives another code than expected.


def test_hello_reruns_for_code_and_not_for_prose(project):
    shutil.copytree(ROOT / "examples/hello", project.root, dirs_exist_ok=True)
    script = re.findall(r"(?s)```sh\n(.*?)```", project.read("README.md"))[0]
    done = subprocess.run(["sh", "-ec", script], cwd=project.root, capture_output=True, text=True)
    page = (ROOT / "docs/ecosystems.md").read_text(encoding="utf-8")
    assert re.findall(r"(?s)\$ sykli init\n(.*?)```", page)[0] in done.stdout
    assert "Ran 2 tests" in project.sykli("log", "test").stdout
    project.write("README.md", "Edited.")
    assert project.run().cached == ["test"]
    project.write("greeting.py", "def greet(name): return name\n")
    assert project.run().code == 1


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"pytest.ini": ""}, ["python3 -m pytest"]),
        ({"setup.py": "", "tests/test_b.py": "def test_b(): pass"}, ["python3 -m pytest"]),
        ({"tests/conftest.py": ""}, ["python3 -m pytest"]),
        ({"setup.py": ""}, ["python3 -m unittest discover -s tests"]),
        ({"setup.py": "", "tests/__init__.py": ""}, ["python3 -m unittest"]),
        (
            {"pyproject.toml": "\ufeff[tool.poetry.group.dev.dependencies]\r\npytest = '*'\r\n"},
            ["poetry run python -m pytest"],
        ),
        (
            {"setup.cfg": "[mypy]\nfiles = a.py\n[tool:pytest]", "ruff.toml": "[format]"},
            [
                "python3 -m ruff check --no-fix",
                "python3 -m ruff format --check",
                "python3 -m mypy",
                "python3 -m pytest",
            ],
        ),
        (
            {"pyproject.toml": "[tool.mypy]\n[tool.ruff]\n[tool.pytest]", "lib/__init__.py": ""},
            ["python3 -m ruff check --no-fix", "python3 -m mypy lib", "python3 -m pytest"],
        ),
    ],
)
def test_proposes_what_is_configured(project, files, commands):
    for path, text in {"tests/test_a.py": CASE.format(module="a"), **files}.items():
        project.write(path, text)
    assert [task["run"] for task in init(project).values()] == commands


@pytest.mark.parametrize("content", [b"[project", "[project]".encode("utf-16")])
def test_a_broken_manifest_is_named(project, content):
    project.write("pyproject.toml", content)
    assert "pyproject.toml is not valid TOML" in project.sykli("init").stderr


def test_a_nested_project_follows_its_virtual_environment(project):
    project.write("api/pyproject.toml", "[tool.mypy]")
    project.write("api/src/a.py", "import helper\nVALUE = helper.VALUE\n")
    project.write("api/tests/test_a.py", CASE.format(module="a"))
    venv.create(project / "api/.venv", symlinks=True)
    packages = next(project.root.glob("api/.venv/lib/*/site-packages")).relative_to(project.root)
    project.write(".gitignore", ".venv\n")
    project.write(f"{packages}/helper.py", "VALUE = 1\n")
    project.write(f"{packages}/helper-1.dist-info/RECORD", "helper.py,one")
    assert "mypy is configured but neither installed" in project.sykli("init").stdout
    assert project.run().code == 0
    assert project.run().cached == ["test"]
    project.write(f"{packages}/helper.py", "VALUE = 22\n")
    project.write(f"{packages}/helper-1.dist-info/RECORD", "helper.py,two")
    assert project.run().code == 1


def test_a_package_outside_the_repository_counts(project, tmp_path):
    project.write("setup.py")
    project.write("test_a.py", CASE.format(module="helper"))
    (outside := tmp_path / "packages").mkdir()
    (outside / "helper.py").write_text("VALUE = 1\n")
    env = {"PYTHONPATH": str(outside)}
    init(project)
    assert project.run(env=env).code == 0
    assert project.run(env=env).cached == ["test"]
    (outside / "helper.py").write_text("VALUE = 22\n")
    (outside / "helper-2.dist-info").mkdir()
    assert project.run(env=env).code == 1


@pytest.mark.parametrize("age", [0, 1000])
def test_an_edit_that_keeps_size_and_mtime_is_seen(project, age):
    project.write("pyproject.toml")
    source = project.write("a.py", "VALUE = 1\n")
    project.write("test_a.py", CASE.format(module="a"))
    project.task("test", "python3 -m unittest", inputs=["test_a.py"])
    time = source.stat().st_mtime - age
    os.utime(source, (time, time))
    assert project.run().code == 0
    time = source.stat().st_mtime
    project.write("a.py", "VALUE = 2\n")
    os.utime(source, (time, time))
    assert project.run().code == 1


def test_an_ordinary_edit_keeps_its_mtime(project):
    project.write("pyproject.toml")
    time = project.write("a.py").stat().st_mtime_ns
    project.task("test", "true")
    project.run()
    assert (project / "a.py").stat().st_mtime_ns == time


def test_a_uv_workspace_reruns_a_package_and_its_dependants(project):
    needs("uv")
    project.write("pyproject.toml", "[tool.uv.workspace]\nmembers = ['libs/*']\n[tool.ruff]\n")
    for name, required in {"base": [], "top": ["Base>=1"], "other": []}.items():
        manifest = f"[project]\nname = '{name}'\nversion = '1'\ndependencies = {required}\n"
        project.write(f"libs/{name}/pyproject.toml", manifest)
        project.write(f"libs/{name}/{name}.py", "VALUE = 1\n")
        project.write(f"libs/{name}/test_{name}.py", CASE.format(module=name))
    project.write("ruff.toml", "lint.select = ['F']\n")
    subprocess.run(["uv", "venv", "-q", "--python", sys.executable], cwd=project.root, check=True)
    assert init(project)["test:top"]["after"] == ["test:base"]
    first = project.run()
    assert first.code == 0, first.stderr
    assert [task for task in first.tasks.values() if "undeclared_reads" in task] == []
    assert project.run().executed == []
    project.write("libs/top/top.py", "VALUE = 1  # Edited.\n")
    assert project.run().executed == ["lint:top", "test:top"]
    project.write("libs/base/base.py", "VALUE = 1  # Edited.\n")
    assert project.run().executed == ["lint:base", "test:base", "test:top"]


def test_a_project_beside_this_one_counts_once_it_is_imported(project):
    project.write(".gitignore", "__pycache__\n")
    for name in ("app", "lib"):
        project.write(f"{name}/pyproject.toml")
        project.write(f"{name}/{name}.py", "VALUE = 1\n")
        project.write(f"{name}/test_{name}.py", CASE.format(module=name))
    init(project)
    project.write("app/app.py", "from lib import VALUE\n")
    env = {"PYTHONPATH": str(project / "lib")}
    assert project.run("test:lib", env=env).code == 0  # From now on, lib.py is only stat-ed.
    assert project.run("test:app", env=env).code == 0
    project.write("lib/lib.py", "VALUE = 22\n")
    assert project.run("test:app", env=env).code == 1
    assert "../lib" in project.sykli("init").stdout


def test_code_that_is_put_in_docs_later_is_linted(project):
    project.write("ruff.toml", "lint.select = ['F']\n")
    project.write("a.py")
    project.write("docs/index.rst")
    init(project)
    assert project.run().code == 0
    project.write("docs/index.rst", "Edited.")
    assert project.run().executed == []
    project.write("docs/conf.py", "import os\n")
    assert project.run().code == 1

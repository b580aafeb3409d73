import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from sykli_core import Site, Task, load
from sykli_core.ecosystems import Layout, Step
from sykli_core.testing import needs
from sykli_python.ecosystem import Python

ROOT = Path(__file__).parents[3]
CASE = """import unittest
import {module}
class Case(unittest.TestCase):
    def test_value(self):
        self.assertEqual({module}.VALUE, 1)
"""
SETUP = (
    "import setuptools as s\ns.setup(name='a', ext_modules=[s.Extension('native', ['native.c'])])"
)
NATIVE = """#include <Python.h>
#include "value.h"
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "native", .m_size = -1};
PyMODINIT_FUNC PyInit_native(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntMacro(module, VALUE);
    return module;
}
"""


@pytest.fixture(autouse=True)
def this_python_first(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def init(project):
    done = project.sykli("init")
    assert done.code == 0, done.stderr
    return {task["name"]: task for task in json.loads(project.read("sykli.json"))["tasks"]}


def expanded(project, *entries):
    project.write("other.json", json.dumps({"schema": "sykli-contract.v1", "tasks": entries}))
    return load("other.json", folder=project.root).graph.tasks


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
            ["poetry run python3 -m pytest"],
        ),
        (
            {"setup.cfg": "[mypy]\nfiles = a.py\n[tool:pytest]", "ruff.toml": "[format]"},
            [
                "ruff check --no-fix .",
                "ruff format --check .",
                "python3 -m mypy",
                "python3 -m pytest",
            ],
        ),
        (
            {"pyproject.toml": "[tool.mypy]\n[tool.ruff]\n[tool.pytest]", "lib/__init__.py": ""},
            ["ruff check --no-fix .", "python3 -m mypy lib", "python3 -m pytest"],
        ),
        (
            {"pyproject.toml": "[tool.ruff]\n[tool.pytest]", ".github/workflows/a.yml": ""}
            | {"scripts/check": "ruff check $SOURCES"},
            ["python3 -m pytest"],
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


def test_a_template_is_passed_over(project):
    project.write("api/pyproject.toml")
    project.write("api/test_a.py", CASE.format(module="a"))
    project.write("{{name}}/pyproject.toml", "[tool.ruff]")
    project.write("starter/pyproject.toml", "{% if ruff %}")
    project.write("starter/test_a.py", CASE.format(module="a"))
    assert [task["workdir"] for task in init(project).values()] == ["api"]
    assert list(expanded(project, {"name": "test", "each": "python"})) == ["test:api"]


@pytest.mark.parametrize(
    ("files", "has_task"),
    [
        ({"p/testing.py": "def test_helper(): pass"}, False),
        ({"tests/test_data.py": "ROWS = []"}, False),
        ({"build/test_a.py": "def test_a(): pass"}, False),
        ({"pytest.ini": "[pytest]\npython_files = *_spec.py", "test_a.py": "def test(): 1"}, False),
        (
            {"pytest.ini": "[pytest]\npython_files = '*_spec.py'", "a_spec.py": "def test(): 1"},
            True,
        ),
        ({"pytest.ini": "[pytest]\naddopts = --doctest-modules", "a.py": "a = 1"}, False),
        (
            {"pytest.ini": "[pytest]\naddopts = --doctest-modules", "a.py": '"""\n>>> 1\n1\n"""'},
            True,
        ),
        (
            {"pytest.ini": "[pytest]\ntestpaths = t", "t/a.py": "", "test_a.py": "def test(): 1"},
            False,
        ),
    ],
)
def test_pytest_gets_a_task_only_if_it_collects_something(project, files, has_task):
    for path, text in {"pyproject.toml": "[tool.ruff]\n[tool.pytest.ini_options]", **files}.items():
        project.write(path, text)
    assert ("test" in init(project)) == has_task
    assert project.shell("pytest --collect-only").code == (0 if has_task else 5)


def test_the_install_hint_names_what_to_install(project):
    project.write("pyproject.toml", "[tool.mypy]")
    project.write("requirements-mypy.txt", "mypy==1.0\n")
    project.write("test_a.py", "def test_a(): pass")
    venv.create(project / ".venv", symlinks=True)
    assert " -r requirements-mypy.txt pytest`" in project.sykli("init").stdout


@pytest.mark.parametrize(
    ("command", "entry"),
    [
        ("pytest -x tests", ("test", "pytest -x tests")),
        ("coverage run -m pytest", ("test", "coverage run -m pytest")),
        ("python -m mypy  a.py", ("types", "python -m mypy  a.py")),
        ("python manage.py test -m slow", ("test", "python manage.py test -m slow")),
        (
            "uv run --group dev pytest -k 'a or b'",
            ("test", "uv run --group dev pytest -k 'a or b'"),
        ),
        ("uv run --isolated --python 3.9 --with pytest pytest", ("test", "uv run pytest")),
        ("uvx ruff@0.5 format --check", ("format", "ruff format --check")),
        ("pipx run --spec ruff==0.5 ruff check", ("lint", "ruff check")),
        ("uvx a-linter-that-is-not-installed", ()),
        ("uv run tox -e py", ()),
        ("python -m pip install .", ()),
        ("cargo test", None),
    ],
)
def test_a_step_is_adopted_as_written_less_what_downloads(project, command, entry):
    needs("uv")
    project.write("pyproject.toml")
    project.write("api/requirements.txt", "coverage\n")
    project.write("tests/test_a.py", "def test_a(): pass")
    step = Step(command, "ci.yml", "api", {"MODE": "ci"})
    tasks = Python().adopt(Layout.of(Site(project.root)), step)
    expected = entry and [Task(*entry, workdir="api", env={"MODE": "ci"}, ecosystem="python")]
    assert tasks == ([] if entry == () else expected)


def test_the_workflows_commands_replace_the_usual_ones(project):
    project.write("pyproject.toml", "[tool.mypy]\n[tool.ruff]")
    project.write("tests/test_a.py", "def test_a(): pass")
    steps = "    - run: pip install .\n    - run: pytest -x tests\n"
    project.write(".github/workflows/ci.yml", f"on: pull_request\njobs:\n  a:\n    steps:\n{steps}")
    assert init(project) == {
        "test": {"name": "test", "run": "pytest -x tests", "ecosystem": "python"}
    }


@pytest.mark.parametrize("command", ["python -c 'import dep'", "uv run python -c 'import dep'"])
@pytest.mark.parametrize("place", [".venv", "UV_PROJECT_ENVIRONMENT", "activated"])
def test_a_task_finds_the_environment_and_leaves_it_alone(project, tmp_path, command, place):
    needs("uv")
    folder = project / place if place == ".venv" else tmp_path / "elsewhere"
    env = {place: str(folder)} if place.startswith("UV") else {}
    if place == "activated":
        env = {"VIRTUAL_ENV": str(folder), "PATH": f"{folder}/bin:{os.environ['PATH']}"}
        command = command.replace("uv run", "uv run --active")
    manifest = "[project]\nname = 'a'\nversion = '1'\ndependencies = ['not-to-be-had']\n[tool.uv]"
    project.write("pyproject.toml", manifest)
    project.write("inner/a.py")
    venv.create(folder, symlinks=True)
    (dep := next(folder.glob("lib/*/site-packages")) / "dep.py").write_text("")
    project.task("check", command, ecosystem="python", workdir="inner")
    env["UV_OFFLINE"] = "1"
    assert (first := project.run(env=env)).code == 0, first.stdout
    assert project.run(env=env).cached == ["check"]
    assert not (project / "uv.lock").exists()
    dep.write_text("assert False")
    assert project.run(env=env).code == 1


def test_an_extension_is_rebuilt_before_its_tests(project):
    needs("cc")
    project.write(".gitignore", "*.so\nbuild\n__pycache__\n")
    project.write("setup.py", SETUP)
    project.write("native.c", NATIVE)
    project.write("value.h", "#define VALUE 1\n")
    project.write("test_a.py", CASE.format(module="native"))
    project.write("mypy.ini", "[mypy]")
    tasks = init(project)
    assert tasks["test"]["after"] == tasks["types"]["after"] == ["build-ext"]
    assert (first := project.run("test")).code == 0, first.stdout
    assert project.run("test").executed == []
    project.write("value.h", "#define VALUE 2\n")
    assert project.run("test").tasks["test"]["outcome"] == "failed"


def test_the_build_script_of_a_poetry_project_runs_before_its_tests(project):
    needs("cc")
    project.write(".gitignore", "*.so\nbuild\n__pycache__\n.venv\n")
    project.write("pyproject.toml", '[tool.poetry.build]\nscript = "compile.py"')
    venv.create(project / ".venv", symlinks=True)
    site = next(project.root.glob(".venv/lib/*/site-packages"))
    (site / "tools.pth").write_text(sysconfig.get_path("purelib"))
    (site / "native-1.dist-info").mkdir()
    project.write("compile.py", f"import sys\nsys.argv += ['build_ext', '-if']\n{SETUP}")
    project.write("native.c", NATIVE)
    project.write("value.h", "#define VALUE 1\n")
    project.write("test_a.py", CASE.format(module="native"))
    assert init(project)["test"]["after"] == ["build-ext"]
    assert project.run("test").code == 0
    project.write("value.h", "#define VALUE 2\n")
    assert project.run("test").tasks["test"]["outcome"] == "failed"


@pytest.mark.parametrize("builder", ["maturin", "meson-python", "scikit-build-core"])
def test_an_extension_that_is_not_rebuilt_is_named(project, builder):
    project.write("pyproject.toml", f"[build-system]\nrequires = ['{builder}>=0.1']")
    project.write("test_a.py", CASE.format(module="native"))
    assert f"no task rebuilds the compiled extension ({builder})" in project.sykli("init").stdout


def test_a_nested_project_follows_its_virtual_environment(project):
    project.write("api/pyproject.toml", "[tool.mypy]")
    project.write("api/src/a.py", "import helper\nVALUE = helper.VALUE\n")
    project.write("api/tests/test_a.py", CASE.format(module="a"))
    venv.create(project / "api/.venv", symlinks=True)
    packages = next(project.root.glob("api/.venv/lib/*/site-packages")).relative_to(project.root)
    project.write(".gitignore", ".venv\n")
    project.write(f"{packages}/helper.py", "VALUE = 1\n")
    project.write(f"{packages}/helper-1.dist-info/RECORD", "helper.py,one")
    assert "mypy is neither installed nor required" in project.sykli("init").stdout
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
    project.write("libs/top/test_base.py", CASE.format(module="base"))
    project.write("ruff.toml", "lint.select = ['F']\n")
    subprocess.run(["uv", "venv", "-q", "--python", sys.executable], cwd=project.root, check=True)
    (next(project.root.glob(".venv/lib/*/site-packages")) / "base.pth").write_text(
        str(project / "libs/base")
    )
    project.write("main.py")
    assert [task.get("run") for task in init(project).values()] == [
        "uv run ruff check --no-fix .",
        None,
    ]
    first = project.run()
    assert first.code == 0, first.stderr
    assert project.run().executed == []
    project.write("libs/top/top.py", "VALUE = 1  # Edited.\n")
    assert project.run().executed == ["lint", "test:top"]
    project.write("libs/base/base.py", "VALUE = 1  # Edited.\n")
    assert project.run().executed == ["lint", "test:base", "test:top"]
    project.write("libs/new/pyproject.toml", "[project]\nname = 'new'\nversion = '1'\n")
    project.write("libs/new/test_new.py", CASE.format(module="os"))
    assert project.run("test:new").code == 1
    project.write("libs/new/pyproject.toml", "[project")
    assert "libs/new/pyproject.toml is not valid TOML" in project.run().stderr


@pytest.mark.parametrize(
    ("root", "top", "launcher"),
    [
        (
            "[tool.uv.workspace]\nmembers = ['./libs/[bt]*/', 'libs/o?d']\nexclude = ['libs/old']",
            "[project]\nname = 'top'\ndependencies = ['Base>=1']\nurls = {\n a = 'b',\n}",
            "uv run ",
        ),
        (
            "[tool.poetry.dependencies]\ntop = {path = 'libs/top'}",
            "[tool.poetry]\nname = 'top'\ngroup.dev.dependencies.b = {path = '../base'}",
            "poetry run ",
        ),
        (
            "[tool.pdm.workspace]\nmembers = ['libs/*']",
            "[dependency-groups]\ndev = ['-e file:///${PROJECT_ROOT}/../base#egg=b']",
            "pdm run ",
        ),
        (None, "[project]\nname = 'top'\ndependencies = ['base']", ""),
    ],
)
def test_members_come_with_their_commands_and_dependencies(project, root, top, launcher):
    manifests = {"libs/base": "[project]\nname = 'base'", "libs/top": top}
    manifests |= {"libs/old": "[project]\nname = 'old'"} if "exclude" in (root or "") else {}
    for folder, text in manifests.items():
        project.write(f"{folder}/pyproject.toml", text)
        project.write(f"{folder}/test_a.py", "def test_a(): pass")
    if root:
        project.write("pyproject.toml", root)
    tasks = expanded(project, {"name": "test", "each": "python", "after": ["^test"]})
    assert {name: (task.run, task.after) for name, task in tasks.items()} == {
        "test:base": (f"{launcher}python3 -m pytest", ()),
        "test:top": (f"{launcher}python3 -m pytest", ("test:base",)),
    }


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


def test_a_packages_own_test_module_is_its_test_and_packaging_is_no_check(project):
    project.write("setup.py")
    project.write("a/__init__.py")
    project.write("a/tests/test_a.py", CASE.format(module="a"))
    runs = ("python3 -m a.tests.run", "python3 setup.py sdist", "check-manifest")
    job = {"runs-on": "ubuntu-latest", "steps": [{"run": run} for run in runs]}
    project.write(".github/workflows/ci.yml", json.dumps({"on": "push", "jobs": {"a": job}}))
    assert "(1 task: test)" in project.sykli("init").stdout
    assert runs[0] in project.read("sykli.json")


def test_an_extension_is_rebuilt_with_the_variables_of_ci(project):
    project.write("setup.py", SETUP)
    project.write("native.c", NATIVE)
    project.write("test_a.py", CASE.format(module="native"))
    job = {"steps": [{"run": "REQUIRE_SPEEDUPS=1 python3 setup.py build_ext -i"}]}
    project.write(".github/workflows/ci.yml", json.dumps({"on": "push", "jobs": {"a": job}}))
    assert init(project)["build-ext"]["env"] == {"REQUIRE_SPEEDUPS": "1"}


def test_an_environment_that_is_set_up_gets_only_checks_that_it_can_run(project):
    project.write("pyproject.toml", '[dependency-groups]\nlint = ["absent-linter"]')
    project.write("test_a.py", "def test_a(): pass")
    venv.create(project / ".venv", symlinks=True)
    site = next((project / ".venv").glob("lib/*/site-packages"))
    for name in ("pytest", "mypy"):
        (site / f"{name}-1.dist-info").mkdir()
    commands = (
        *(
            "coverage run --branch -m pytest -x",
            "python -m mypy --install-types --non-interactive a",
        ),
        *("absent-linter .", "python -c 'import a'", "python setup.py check"),
    )
    project.write("tox.ini", "[testenv]\ncommands =\n " + "\n ".join(commands))
    runs = [task["run"] for task in init(project).values()]
    assert runs == ["python -m pytest -x", "python -m mypy a"]


def proposed(project, installed, *commands, source=".github/workflows/ci.yml"):
    """The commands of the tasks, in an environment that holds these packages."""
    project.write(".gitignore", ".venv\n")
    project.write(".venv/pyvenv.cfg")
    for name in installed:
        project.write(f".venv/lib/python3.11/site-packages/{name}-1.dist-info/RECORD")
        project.write(f".venv/bin/{name}", executable=True)
    files = (p.relative_to(project.root).as_posix() for p in Path(project.root).rglob("*.*"))
    own = sorted(path for path in files if not path.startswith((".venv", ".git/")))
    layout, python = Layout(str(project.root), tuple(own)), Python()
    tasks = [task for each in commands for task in python.adopt(layout, Step(each, source))]
    layout = Layout(layout.folder, layout.files, proposed=tuple(tasks))
    return [task.command for task in python.propose(layout).tasks]


@pytest.mark.parametrize(
    ("installed", "command", "run"),
    [
        (["pytest"], "pytest --cov a --cov-report xml -n auto -x t", "pytest -x t"),
        (["pytest", "pytest_cov"], "pytest --cov=a -n2 t", "pytest --cov=a t"),
        (["flake8"], "flake8 .", "flake8 . --extend-exclude=old,.venv"),
        (["flake8"], "flake8 t", "flake8 t"),
        (
            ["pycodestyle"],
            "pycodestyle --exclude=a .",
            "pycodestyle --exclude=a . --exclude=a,.venv",
        ),
        (["other"], "green t", "python3 -m unittest discover -s t"),
    ],
)
def test_a_command_is_fitted_to_the_environment(project, installed, command, run):
    project.write("setup.cfg", "[flake8]\nextend_exclude = old\n")
    project.write("t/test_a.py", CASE.format(module="a"))
    assert proposed(project, installed, command)[0] == run


def test_mypy_gets_no_task_on_files_that_the_project_may_not_check(project):
    project.write("pyproject.toml", "[tool.mypy]\n")
    project.write("a/__init__.py")
    assert proposed(project, ["mypy"]) == ["python3 -m mypy a"]
    project.write(".github/workflows/ci.yml")
    assert proposed(project, ["mypy"], "mypy --strict", source=".pre-commit-config.yaml") == []

"""sykli installs from a wheel, from a git URL, and as the core with chosen plugins."""

import ast
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest

import sykli_core
from sykli_core.testing import needs

ROOT = Path(__file__).parents[1]
STANDARD = sorted(path.parent.name for path in ROOT.glob("plugins/*/pyproject.toml"))
PACKAGES = sorted(path.parent for path in ROOT.glob("*/*/pyproject.toml"))
PLUGINS = [folder for folder in PACKAGES if folder.parent.name in ("plugins", "contrib")]


def manifest(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())


@pytest.mark.parametrize("folder", PLUGINS, ids=lambda folder: folder.name)
def test_a_plugin_is_a_package_that_never_asks_an_index_for_sykli(folder):
    project = manifest(folder)["project"]
    assert project["name"] == f"sykli-{folder.name}"
    assert project["version"] == sykli_core.__version__
    assert project["entry-points"]["sykli.plugins"] == {folder.name: f"sykli_{folder.name}"}
    assert not [each for each in project["dependencies"] if each.startswith("sykli")]


def test_the_root_package_is_the_core_and_the_standard_plugins():
    root, core = manifest(ROOT), manifest(ROOT / "sykli_core")["project"]
    project, wheel = root["project"], root["tool"]["hatch"]["build"]["targets"]["wheel"]
    parts = [core, *(manifest(ROOT / "plugins" / name)["project"] for name in STANDARD)]
    assert set(project["dependencies"]) == {each for part in parts for each in part["dependencies"]}
    assert (project["version"], f"{project['version']}+core") == (
        sykli_core.__version__,
        core["version"],
    )
    assert project["scripts"] == core["scripts"]
    assert sorted(project["entry-points"]["sykli.bundled"]) == STANDARD
    assert sorted(wheel["sources"]) == [f"plugins/{name}" for name in STANDARD]


def test_type_checkers_and_programs_see_the_same_public_names():
    tree = ast.parse(Path(sykli_core.__file__).read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level]
    assert {alias.name for node in imports for alias in node.names} == {
        *sykli_core.__all__,
        "__version__",
    }
    assert all(getattr(sykli_core, name) for name in sykli_core.__all__)


@pytest.fixture
def source(project, tmp_path):
    """A Git repository of the files that make up the packages, as they are on disk."""
    copy = tmp_path / "source"
    junk = shutil.ignore_patterns("__pycache__", "tests")
    for folder in ("sykli_core", "plugins"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=junk)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Copy"]):
        subprocess.run(["git", *arguments], cwd=copy, check=True)
    return copy


@pytest.fixture
def install(project, tmp_path):
    """Installs into a new environment, which borrows only third-party libraries from this one."""
    needs("uv")
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    borrowed = tmp_path / "libraries"
    borrowed.mkdir()
    for library in Path(sysconfig.get_path("purelib")).iterdir():
        if "sykli" not in library.name:
            (borrowed / library.name).symlink_to(library)
    next(home.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(str(borrowed))

    def install(*packages):
        options = "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache"
        command = ["uv", "pip", "install", *options, "--python", home, *packages]
        subprocess.run(command, check=True)

        def sykli(*arguments):
            done = subprocess.run(
                [home / "bin/sykli", *arguments], cwd=project.root, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
            return done.stdout

        return sykli

    return install


def does_the_main_job(project, sykli):
    shutil.copytree(ROOT / "examples/hello", project.root, dirs_exist_ok=True)
    sykli("init")
    assert "runs: test" in sykli("plan", "--explain")
    project.write(".sykli/receipt.json", sykli("run", "sykli.json", "--json"))
    assert "verified" in sykli("verify", ".sykli/receipt.json", "--contract", "sykli.json")
    assert '"outcome":"cached"}' in sykli("run", "--json")


def test_a_wheel_does_the_main_job_and_a_plugin_can_replace_its_bundled_copy(
    project, source, install
):
    build = [sys.executable, "-m", "build", "--no-isolation", source]
    subprocess.run(build, check=True, capture_output=True)
    sykli = install(next(source.glob("dist/*.whl")))
    does_the_main_job(project, sykli)
    assert "shell (sykli-" in sykli("plugins")
    assert "shell (sykli_shell-" in install(source / "plugins/shell")("plugins")


def test_a_git_url_does_the_main_job(project, source, install):
    does_the_main_job(project, install(f"git+{source.as_uri()}"))


def test_the_core_with_chosen_plugins_does_the_main_job(project, source, install):
    chosen = ["blake3", "cache", "init", "python", "shell"]
    sykli = install(source / "sykli_core", *(source / "plugins" / name for name in chosen))
    does_the_main_job(project, sykli)
    listed = [line.split()[0] for line in sykli("plugins").splitlines() if line[0] != " "]
    assert listed == sorted([*chosen, "core"])

"""What tools do besides their job, such as keeping caches and links, and what of that counts."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sykli_core.testing import needs

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the tracer needs Linux"),
    pytest.mark.usefixtures("temporary_folder"),
]


def test_prose_counts_that_ruff_has_in_its_cache(project, passes):
    command = f"{sys.executable} -m ruff format --preview --check"
    project.write("ruff.toml", "")
    project.write("README.md", "```python\nx = 1\n```\n")
    project.task("format", command)
    subprocess.run(command, shell=True, cwd=project.root, check=True)
    passes()
    project.write("README.md", "```python\nx=1\n```\n")
    assert project.run().code == 1


def test_init_leaves_it_to_the_trace_whether_ruff_formats_prose(project):
    settings = '[project]\nname = "a"\ndependencies = ["ruff"]\n[tool.ruff.format]\n'
    project.write("pyproject.toml", settings)
    project.write("a.py", "")
    project.write("README.md", "Prose.\n")
    assert project.sykli("init").code == 0
    tasks = {task["name"]: task for task in json.loads(project.read("sykli.json"))["tasks"]}
    assert "inputs" not in tasks["format"]


def test_ccache_hides_no_header_and_causes_no_rerun(project, passes, misses, tmp_path):
    needs("ccache", "cc")
    project.write(".gitignore", "a.o")
    project.write("a.c", '#include "a.h"\n')
    project.write("a.h", "int a;\n")
    command = f"CCACHE_DIR={tmp_path}/ccache ccache cc -c a.c"
    project.task("compile", "ccache cc -c a.c", env={"CCACHE_DIR": f"{tmp_path}/ccache"})
    assert project.shell(command).code == 0
    passes()
    assert project.shell(command).code == 0
    assert misses() == []
    project.write("a.h", "broken\n")
    assert project.run().code == 1


@pytest.mark.parametrize("path", [".coverage", "a.egg-info/PKG-INFO", "a.coverprofile"])
def test_what_one_tool_leaves_for_another_counts(project, passes, path):
    project.write(".gitignore", path)
    project.write("requirements.txt", "")
    project.write("go.mod", "")
    project.write(path, "good")
    project.task("t", f"grep good {path}")
    passes()
    project.write(path, "bad")
    assert project.run().code == 1


def test_a_fixture_counts_although_it_is_named_like_scratch(project, passes):
    project.write("requirements.txt", "")
    project.write("data/.mypy_cache", "good")
    project.task("t", "grep good data/.mypy_cache", inputs=["requirements.txt"])
    project.commit()
    passes()
    project.write("data/.mypy_cache", "bad")
    assert project.run().code == 1


def test_a_folder_that_is_named_with_a_slash_is_made_by_the_task(project, passes):
    project.write(".gitignore", "made\nmoved\n")
    code = "import os; os.mkdir('made/'); os.mkdir('a'); os.rename('a/', 'moved/')"
    project.task("make", f'{sys.executable} -c "{code}"; echo 1 | tee made/a moved/a')
    passes()
    shutil.rmtree(project / "made")
    shutil.rmtree(project / "moved")
    assert passes().cached == ["make"]
    assert project.read("made/a") == project.read("moved/a") == "1\n"


@pytest.mark.parametrize(
    "command", ["rm b/other; cat b/lib; rm b/lib; echo 2 > b/lib", "cat b/lib; rm b/other"]
)
def test_removing_one_hard_link_is_no_edit_of_the_other(project, passes, misses, command):
    project.write(".gitignore", "b\n")
    os.link(project.write("b/lib", "1"), project / "b/other")
    project.task("build", command)
    assert project.verify(passes()).code == 0
    assert misses() == []


def test_a_resolver_counts_only_what_it_seeks_above_the_checkout(project, passes, misses):
    needs("vitest", "bun")
    project.write(".gitignore", "node_modules\n")
    project.write("vitest.config.mts", "export default {}")
    project.write("a.test.ts", 'test("a", () => {})')
    project.task("test", "vitest run --globals")
    project.task("list", """bun -e 'require("fs").readdirSync("..")'""")
    passes()
    (project.root.parent / "unrelated").touch()
    assert [each["task"] for each in misses()] == ["list"]
    (project.root.parent / "tsconfig.json").write_text("{}")
    assert {each["task"] for each in misses()} == {"list", "test"}


@pytest.mark.parametrize("is_edit", [False, True])
def test_an_install_elsewhere_that_links_a_package_is_no_edit(project, passes, tmp_path, is_edit):
    project.write(".gitignore", "node_modules\n")
    package = project.write("node_modules/dep/index.js", "1")
    os.mkfifo(gate := tmp_path / "gate")
    project.task("test", f"cat node_modules/dep/index.js {gate}")

    def install():
        with gate.open("w"):
            package.write_text("2") if is_edit else os.link(package, tmp_path / "linked")

    with ThreadPoolExecutor() as pool:
        pool.submit(install)
        assert bool(passes().tasks["test"].get("not_stored")) == is_edit


def test_a_report_that_is_too_private_to_store_reruns_nothing(project, passes, misses):
    """As c8 leaves one: under a new name each time, and closed to others."""
    project.write(".gitignore", "coverage\n")
    project.task("lint", "ls")
    report = "rm -rf coverage/tmp; mkdir -p coverage/tmp; mktemp -p coverage/tmp"
    project.task("test", f"ls; {report}; ls coverage coverage/tmp", after=["lint"])
    passes()
    for _ in range(2):
        assert misses() == []
        assert project.run("test", "--force").code == 0
    shutil.rmtree(project / "coverage")
    assert [each["task"] for each in misses()] == ["test"]


@pytest.mark.parametrize(("call", "reruns"), [("os.stat", False), ("open", True)])
def test_a_front_page_in_restructured_text_is_prose(project, passes, misses, call, reruns):
    project.write("README.rst", "One.")
    project.task("test", f"{sys.executable} -c \"import os; {call}('README.rst')\"")
    passes()
    project.write("README.rst", "Another.")
    assert bool(misses()) == reruns


@pytest.mark.parametrize("record", ["", ".cache/x", "node_modules/.cache/x", "../x"])
def test_node_only_passes_prose_by_unless_it_may_have_a_record_of_it(
    project, passes, misses, record
):
    needs("node")
    project.write("README.md", "Prose.")
    project.write(".gitignore", ".cache\nnode_modules")
    project.write("package.json", "{}")
    project.write("node_modules/glob/index.js", "fs.statSync('README.md')")
    project.write(record or "unused", "the size and date that a run by hand saw")
    reading = f"; fs.readFileSync('{record}')" if record else ""
    project.task("test", f"node -e \"require('glob'){reading}\"")
    passes()
    project.write("README.md", "Other prose.")
    assert bool(misses()) == bool(record)


def test_an_empty_folder_that_another_task_leaves_reruns_nothing(project, passes, misses):
    project.task("lint", "ls -A")
    project.task("test", "mkdir -p .benchmarks", after=["lint"])
    passes()
    assert misses() == []
    project.write(".benchmarks/a.py")
    assert "lint" in [each["task"] for each in misses()]


@pytest.mark.parametrize(
    ("added", "is_meanwhile"),
    [("word/index.js", True), (".bin/node", False), (".cache/generated.js", False)],
)
def test_a_folder_that_is_made_for_a_cache_holds_no_packages(
    project, passes, misses, added, is_meanwhile
):
    needs("node")
    project.write(".gitignore", "node_modules")
    project.write("test.js", "fs.mkdirSync('node_modules/.vite/vitest', {recursive: true})")
    seek = "node -e 'try { require(`word`) } catch {}'"
    if is_meanwhile:
        project.task("lint", f"{seek}; until test -e node_modules; do sleep 0.02; done")
        project.task("test", 'sleep 0.3; node -e "$(cat test.js)"')
    else:
        project.task("lint", seek)
        project.task("test", 'node -e "$(cat test.js)"', after=["lint"])
    passes()
    assert misses() == []
    project.write(f"node_modules/{added}")
    assert "lint" in [each["task"] for each in misses()]


def test_a_task_that_runs_no_node_minds_an_empty_folder_of_packages(project, passes):
    project.task("bare", "test ! -e node_modules")
    passes()
    (project / "node_modules").mkdir()
    assert project.run().code == 1

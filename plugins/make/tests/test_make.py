import json
import os
import shutil
import sys

import pytest

from sykli_core.testing import needs


def init(project):
    done = project.sykli("init")
    assert done.code == 0, done.stderr
    tasks = json.loads(project.read("sykli.json"))["tasks"]
    return {task["name"]: task["run"] for task in tasks if "run" in task}


@pytest.mark.parametrize("saved", ["plain", "crlf", "bom"])
def test_finds_checks_without_executing_anything(project, saved):
    text = (
        "lint: # style\n\tsh lint.sh\n"
        "X := $(shell touch executed)\nNAMES = check \\\n  lint\n.PHONY: $(NAMES) test\n"
        "vet = not a target\ntypecheck: FLAG = 1\n"
        "define TEMPLATE\nfmt-check:\n\tfalse\nendef\n"
        "check: lint test\nclean:\n\trm -rf *\ninclude mk/*.mk\n"
    )
    forms = {"plain": text, "crlf": text.replace("\n", "\r\n"), "bom": f"\ufeff{text}"}
    project.write("Makefile", forms[saved])
    project.write("mk/test.mk", "include Makefile\ntest:\nifdef CI\n\tsh ci.sh\nendif\n")
    assert init(project) == {"lint": "make lint", "test": "make test"}
    assert not (project / "executed").exists()


def test_utf_16_is_refused(project):
    project.write("Makefile", "test:\n\ttrue\n".encode("utf-16"))
    assert "save it as UTF-8" in project.sykli("init").stderr


def test_a_check_that_another_runs_gets_no_task(project):
    project.write("Makefile", ".PHONY: check lint\ncheck: lint\n\ttrue\nlint:\n\ttrue\n")
    assert init(project) == {"check": "make check"}


def test_a_recipe_prefix_is_read(project):
    needs("make")
    project.write("Makefile", ".RECIPEPREFIX = >\ntest:\n> @true\nlint:\n> @npm publish\n")
    assert init(project) == {"test": "make test"}


def test_a_target_that_checks_more_than_its_ecosystem_is_kept(project):
    needs("make", "go")
    project.write("go.mod", "module m\n")
    project.write("m.go", "package m\n")
    project.write("Makefile", "test: made\n\tgo test ./...\nmade:\n\ttest -f parser.gen\n")
    assert init(project) == {"test": "make test"}
    assert project.run("test").code == 1


@pytest.mark.parametrize(
    ("program", "recipe", "files"),
    [
        ("go", "$(GO) test -race ./...", {"go.mod": "module m", "m.go": "package m"}),
        ("cargo", "cargo test -q", {"Cargo.toml": "[package]\nname='m'", "src/lib.rs": ""}),
        ("python3", "python3 -m pytest", {"pytest.ini": "", "test_m.py": "def test_m(): pass"}),
    ],
)
def test_tests_that_a_target_runs_get_no_second_task(project, program, recipe, files):
    needs("make", program)
    for path, text in files.items():
        project.write(path, text)
    project.write("Makefile", f"GO = go\ncheck:\n\t{recipe}\n")
    assert "(1 task: check)" in project.sykli("init").stdout
    project.write("Makefile", "check:\n\ttrue\n")
    assert "(2 tasks: check, test" in project.sykli("init", "--force").stdout


@pytest.mark.parametrize(
    ("rules", "reason"),
    [
        ("test: tools\ntools:\n\t$(PIP) install x\nPIP = pip", "installs"),
        ("test:\n\t@$(foreach d,a b,(cd $(d) && go mod tidy) &&) true", "rewrites"),
        ("define ship\n\t$(1) push\nendef\ntest:\n\t$(call ship,git)", "publishes"),
        ("test:\n\t$(MAKE) -C sub", "publishes"),
        ("test: a.stamp\n%.stamp:\n\tgofmt -w .", "rewrites"),
        ("test:\n\t./probe --key $(API_TOKEN)", "needs a secret"),
        ("test:\n\t$(word 1,$(TOOLS))", "unknown program"),
        ("A = $(A) $(A)\ntest:\n\t$(A)", "unknown program"),
        ("test:\n\tno-such-checker", "needs no-such-checker installed"),
    ],
)
def test_recipes_are_followed(project, rules, reason):
    needs("make")
    project.write("Makefile", f"{rules}\nlint:\n\t@echo 'pip install; npm publish'\n")
    project.write("sub/Makefile", "all:\n\tscp a b\n")
    done = project.sykli("init")
    assert "(1 task: lint)" in done.stdout
    assert reason in done.stdout.partition("`make test`: ")[2]


def test_targets_that_build_files_take_turns_and_get_the_locale(project):
    needs("make")
    check = 'test "$$LANG" = C.UTF-8'
    project.write("Makefile", f"test: app\n\t{check}\nlint: app\n\ttrue\napp:\n\ttouch app\n")
    init(project)
    entry = {"name": "test", "run": "make test", "exclusive": ["make"], "ecosystem": "make"}
    assert json.loads(project.read("sykli.json"))["tasks"][0] == entry
    assert project.run(env={"LANG": "C.UTF-8"}).code == 0


def test_an_old_mtime_gives_no_false_pass(project):
    needs("make", "cc")
    project.write("Makefile", ".PHONY: test\ntest: app\n\t./app\napp: app.o\n")
    source = project.write("app.c", "int main(void) { return 0; }\n")
    project.write("README.md")
    init(project)
    assert project.run().code == 0
    project.write("README.md", "Prose.")
    project.commit()
    assert project.run().cached == ["test"]
    project.write("app.c", "int main(void) { return 1; }\n")
    os.utime(source, (1e9, 1e9))
    assert project.run().code == 1


def test_replacing_a_program_of_the_recipe_reruns(project, tmp_path):
    needs("make")
    (program := tmp_path / "checker").write_text("#!/bin/sh\ntrue\n")
    program.chmod(0o755)
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    project.write("Makefile", "lint:\n\tchecker\n")
    project.sykli("init", env=env)
    assert project.run(env=env).code == 0
    program.write_text("#!/bin/sh\nfalse\n")
    assert project.run(env=env).code == 1


def test_what_a_rule_compiles_is_left_out_and_its_sources_are_not(project):
    needs("make", "cc")
    project.write("Makefile", "test: lib\n\t$(CC) lib/a.c -o lib/$@ && lib/$@\nlib:\n\ttrue\n")
    project.write("lib/a.c", "int main(void) { return 0; }\n")
    init(project)
    assert project.run().code == 0
    assert project.run().cached == ["test"]
    project.write("lib/a.c", "int main(void) { return 1; }\n")
    assert project.run().code == 1


def test_prose_reruns_only_a_target_that_checks_it(project):
    needs("make")
    project.write("Makefile", ".PHONY: lint test\nlint:\n\t! grep teh *.md\ntest:\n\ttrue\n")
    project.write("README.md", "the")
    init(project)
    assert project.run().code == 0
    project.write("README.md", "The")
    assert project.run().executed == ["lint"]


def test_a_c_project_with_no_check_target_is_built(project):
    project.write("Makefile", "app: app.c\n\ttouch app\n")
    assert project.sykli("init").code == 1
    project.write("app.c")
    assert project.sykli("init").code == 0
    assert project.sykli("list", "--json").tasks.keys() == {"build"}


def test_a_recipe_may_name_a_program_by_a_built_in_variable(project):
    needs("ar")
    project.write("Makefile", "test:\n\t$(AR) rcs lib.a\n")
    assert init(project) == {"test": "make test"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep every branch")
def test_a_program_for_another_system_need_not_be_installed(project):
    branches = "ifeq (linux,$(P))\nA = 1\nelse ifeq (wine,$(P))\nRUN = absent-wine\nendif\n"
    project.write("Makefile", f"{branches}test:\n\t$(RUN) true\n")
    assert init(project) == {"test": "make test"}


@pytest.mark.parametrize(
    "recipe",
    ["venv/bin/ruff check", "python3 -m pre_commit run", "python3 -m build", "uv run mypy"],
)
def test_a_target_that_needs_python_tools_installed_is_left_out(project, recipe, tmp_path):
    (folder := tmp_path / "bin").mkdir()
    for name in ("git", "make", "sh"):
        (folder / name).symlink_to(shutil.which(name))
    for name in ("python3", "uv"):
        (folder / name).symlink_to(shutil.which("true"))
    project.write(".venv/pyvenv.cfg")
    project.write("Makefile", f"test:\n\ttrue\nlint:\n\t{recipe}\n")
    done = project.sykli("init", env={"PATH": str(folder)})
    assert "(1 task: test)" in done.stdout and "`make lint`: " in done.stdout

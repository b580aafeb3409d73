import json
import shutil
import tomllib

import pytest

from sykli_core import Patterns, format_contract
from sykli_core.testing import needs

PLUGIN = """
from sykli_core import Detector, SykliError, Task, hookimpl
from sykli_core.ecosystems import Ecosystem, Proposal

class Listing(Ecosystem):
    def propose(self, layout):
        build = Task("build", "cp a.in a.out", inputs=("a.in",), outputs=("a.out",))
        return Proposal([build, Task("test", "test -f a.out", inputs=("**",), after=("build",))])

class Embedding(Ecosystem):
    def propose(self, layout):
        return Proposal([Task("build", "cat a.out", inputs=("a.out",))], generated=["**/junk"])

class Broken(Ecosystem):
    def propose(self, layout):
        raise SykliError("invalid-manifest", "a.in is a template", "render it")

@hookimpl
def sykli_detectors():
    for each in (Listing, Embedding, Broken):
        yield Detector(each.__name__.lower(), ("a.in",), each)
"""


def module(project, folder, extra="", code=""):
    project.write(f"{folder}/go.mod", f"module example.com/{folder}\n{extra}")
    project.write(f"{folder}/lib.go", f"package lib\n{code}")


def tasks_of(project):
    return {task["name"]: task for task in json.loads(project.read("sykli.json"))["tasks"]}


def save(project, tasks):
    contract = {"schema": "sykli-contract.v1", "ignore": ["notes"], "tasks": list(tasks.values())}
    project.write("sykli.json", json.dumps(contract))


def test_init_pins_ignores_its_folder_and_overwrites_only_by_force(project):
    module(project, "a")
    project.write(".gitignore", "bin\r\nobj")
    assert project.sykli("init").code == 0
    written = project.read("sykli.json")
    project.task("mine", "true")
    assert project.sykli("validate").code == 1
    again = project.sykli("init")
    assert (again.code, again.stdout) == (2, written)
    assert "mine" in tasks_of(project)
    assert project.sykli("init", "--force").code == 0
    assert project.read("sykli.json") == written
    assert (project / ".gitignore").read_bytes() == b"bin\r\nobj\r\n.sykli/\r\n"


def test_a_missing_plugin_is_named_with_where_to_get_it(project):
    project.write("pom.xml", "<project/>")
    done = project.sykli("init", env={"SYKLI_DISABLE": "maven"})
    assert done.code == 1
    assert "pom.xml needs the maven plugin" in done.stderr
    assert not (project / "sykli.json").exists()


def test_plugins_that_declare_inputs_work_together_and_one_that_raises_is_skipped(
    project, tmp_path
):
    needs("make")
    (tmp_path / "extra.py").write_text(PLUGIN)
    (record := tmp_path / "extra-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: extra\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[sykli.plugins]\nextra = extra\n")
    env = {"PYTHONPATH": str(tmp_path)}
    project.write("a.in")
    project.write("Makefile", "test:\n\ttrue\n")
    assert "skipped broken: a.in is a template" in project.sykli("init", env=env).stdout
    tasks = tasks_of(project)
    assert tasks["test:listing"]["after"] == tasks["build:embedding"]["after"] == ["build:listing"]
    assert not Patterns(tasks["test:listing"]["inputs"]).matches("b/junk")
    done = project.run("test", env=env)
    assert (done.code, set(done.tasks)) == (0, {"build:listing", "test:listing", "test:make"})


def test_a_build_that_no_task_runs_is_named(project):
    project.write("Makefile", "lint:\n\ttrue\n")
    project.write("build.gradle.kts")
    project.write("sample/CMakeLists.txt")
    notes = project.sykli("init").stdout
    assert ("the Gradle build of build.gradle.kts" in notes, "CMake" in notes) == (True, False)


def workflow(project, *commands):
    steps = [{"run": command} for command in commands]
    for command in commands:
        project.write(command.split()[0], "#!/bin/sh\n", executable=True)
    document = {"on": "push", "jobs": {"all": {"steps": steps}}}
    project.write(".github/workflows/ci.yml", json.dumps(document))


@pytest.mark.parametrize("fresh_clone", [False, True])
def test_update_adds_what_is_new_and_keeps_edits(project, fresh_clone):
    workflow(project, "./test", "./lint", "./fmt", "./docs")
    project.sykli("init")
    tasks = tasks_of(project)
    del tasks["docs"]
    tasks["test"]["timeout"] = "5m"
    tasks["format"]["run"] = "./fmt --strict"
    tasks["lint"]["name"] = "style"
    save(project, tasks | {"mine": {"name": "mine", "run": "true"}})
    workflow(project, "./build", "./test", "./lint", "./fmt", "./docs", "./test --slow")
    if fresh_clone:
        shutil.rmtree(project / ".sykli")
    done = project.sykli("init", "--update")
    assert "added: build" in done.stdout, done.stderr
    new = tasks_of(project)
    expected = {"mine", "style", "build", "test", "test:slow", "format"}
    assert new.keys() == expected | ({"docs"} if fresh_clone else set())
    assert new["format"]["run"] == "./fmt --strict"
    assert (new["test"]["timeout"], new["test"]["after"]) == ("5m", ["build"])
    assert json.loads(project.read("sykli.json"))["ignore"] == ["notes"]
    assert project.sykli("validate").code == 0
    assert "unchanged" in project.sykli("init", "--update").stdout


def test_toml_is_written_becomes_the_default_and_keeps_its_comments(project):
    workflow(project, "./test")
    assert "then `sykli run`" in project.sykli("init", "sykli.toml").stdout
    mine = project.read("sykli.toml").replace('"./test"', '"./test"  # slow')
    project.write("sykli.toml", f"# Ours.\n{mine}")
    workflow(project, "./build", "./test")
    assert project.sykli("init", "--update").code == 0
    text = project.read("sykli.toml")
    assert ("# Ours." in text, '"./test"  # slow' in text) == (True, True)
    assert [task.get("after") for task in tomllib.loads(text)["tasks"]] == [["build"], None]
    assert sorted(project.run().executed) == ["build", "test"]
    assert "contract is sykli.toml" in project.sykli("init", "sykli.json").stderr
    assert not (project / "sykli.json").exists()


@pytest.mark.parametrize("prefix", ["", "go-"])
def test_update_does_not_double_tasks_that_list_their_inputs(project, prefix):
    needs("go")
    for name in "ab":
        module(project, name)
    old = {
        name: {"name": name, "run": run, "workdir": folder, "inputs": ["**"]}
        for folder in "ab"
        for check, run in (("vet", "go vet ./..."), ("test", "go test -count=1 ./..."))
        if (name := f"{prefix}{check}:{folder}")
    }
    save(project, old)
    assert "unchanged" in project.sykli("init", "--update").stdout
    module(project, "c")
    project.sykli("init", "--update")
    new = tasks_of(project)
    assert {name: new[name] for name in old} == old
    assert {task["workdir"] for name, task in new.items() if name not in old} == {"c"}
    assert project.sykli("validate").code == 0
    assert "unchanged" in project.sykli("init", "--update").stdout


def test_update_adds_a_script_whose_name_extends_that_of_an_older_task(project):
    needs("npm")
    project.write("package.json", '{"scripts": {"test": "true", "test:types": "true"}}')
    jobs = {"all": {"steps": [{"run": "npm test"}, {"run": "npm run test:types"}]}}
    project.write(".github/workflows/ci.yml", json.dumps({"on": "push", "jobs": jobs}))
    save(project, {"test": {"name": "test", "run": "npm run test", "inputs": ["**"]}})
    project.sykli("init", "--update")
    assert list(tasks_of(project)) == ["test", "test:types"]


def test_update_leaves_a_broken_contract_alone(project):
    module(project, "a")
    project.write("sykli.json", "{ half")
    assert project.sykli("init", "--update").code == 1
    assert project.read("sykli.json") == "{ half"


def test_dependencies_outside_the_folder_are_named(project):
    module(project, "a", "replace example.com/b => ../b\n")
    assert "local dependencies (../b)" in project.sykli("init", folder="a").stdout


def test_force_keeps_a_copy_of_a_contract_that_is_not_committed(project):
    project.write("Makefile", "test:\n\ttrue\n")
    for is_tracked in (False, True):
        project.task("mine", f"echo {is_tracked}")
        mine = project.read("sykli.json")
        (project / "sykli.json").chmod(0o600)
        copy = project.sykli("init", "--force").stdout.splitlines()[0].partition(", as ")[2]
        assert project.read(copy) == mine != project.read("sykli.json")
        assert {(project / name).stat().st_mode & 0o777 for name in (copy, "sykli.json")} == {0o600}
        project.commit()
    project.task("mine", "true")
    project.commit()
    done = project.sykli("init", "--force")
    assert (done.code, "kept" in done.stdout) == (0, False)


def test_a_contract_is_laid_out_as_linters_of_json_ask():
    names = [f"VARIABLE_{number}" for number in range(9)]
    document = {"tasks": [{"name": "a", "env": {"B": '{"c"}'}}, {"name": "d", "inherit": names}]}
    text = format_contract(document).decode()
    assert json.loads(text) == document
    lines = [line.strip().rstrip(",") for line in text.splitlines()]
    assert r'{ "name": "a", "env": { "B": "{\"c\"}" } }' in lines
    assert all(f'"{name}"' in lines for name in names)

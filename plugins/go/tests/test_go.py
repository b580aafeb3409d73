import json
import os

import pytest

from sykli_core.testing import needs

READS_DATA = """package one

import (
\t"os"
\t"testing"
)

func TestData(t *testing.T) {
\tif data, _ := os.ReadFile("testdata/a.md"); string(data) != "good" {
\t\tt.Fail()
\t}
}
"""


def module(project, folder, name, extra="", code=""):
    project.write(f"{folder}/go.mod", f"module example.com/{name}\n\ngo 1.21\n{extra}")
    project.write(f"{folder}/lib.go", f"package {name}\n{code}")


def each(project, *entries):
    project.write("sykli.json", json.dumps({"schema": "sykli-contract.v1", "tasks": entries}))


def listed(project):
    return project.sykli("list", "--json").tasks


def workflow(project, *commands):
    steps = "".join(f"      - run: {json.dumps(command)}\n" for command in commands)
    job = f"jobs:\n  checks:\n    runs-on: ubuntu-latest\n    steps:\n{steps}"
    project.write(".github/workflows/ci.yml", f"on: pull_request\n{job}")


def init(project, **how):
    """The entries that `init` writes, and what it says."""
    done = project.sykli("init", "--force", **how)
    assert done.code == 0, done.stderr
    return json.loads(project.read("sykli.json"))["tasks"], done.stdout + done.stderr


def test_a_module_reruns_for_fixtures_and_stored_settings_but_not_prose(project, tmp_path):
    needs("go")
    module(project, ".", "one")
    project.write("lib_test.go", READS_DATA)
    project.write("README.md", "earlier prose")
    os.utime(project.write("testdata/a.md", "good"), (1e9, 1e9))
    env = {"GOENV": str(tmp_path / "goenv")}
    assert init(project)[0] == [{"name": "test", "each": "go"}]
    assert project.verify(project.run(env=env)).code == 0
    project.write("README.md", "prose")
    assert project.run(env=env).executed == []
    # The same size and time, which Go's own record of passes takes for the same file.
    os.utime(project.write("testdata/a.md", "evil"), (1e9, 1e9))
    assert project.run(env=env).tasks["test:one"]["outcome"] == "failed"
    (tmp_path / "goenv").write_text("GOFLAGS=-tags=other\n")
    assert project.run(env=env).why("test:one").startswith("go changed")


def test_nested_modules_follow_their_replacements(project):
    module(project, ".", "top")
    module(project, "exp", "exp", "replace (\n\texample.com/top v1.0.0 => ../ // local\n)\n")
    module(project, "published", "published", "require example.com/top v1.0.0\n")
    module(project, "testdata/broken", "broken")
    module(project, "starter", "{{.Name}}")
    project.write("assets/go.mod", "// Keeps this folder out of the module.\n")
    project.write("tools/go.mod", "module example.com/tools\n")
    project.write("tools/tools.go", "//go:build tools\n\npackage tools\n")
    each(project, {"name": "test", "each": "go", "after": ["^test"]})
    afters = {name: task.get("after") for name, task in listed(project).items()}
    assert afters == {"test:top": None, "test:exp": ["test:top"], "test:published": None}


def test_every_module_is_tested_whether_the_workspace_lists_it_or_not(project):
    needs("go")
    project.write("go.work", 'go 1.21\n\nuse (\n\t./a\n\t"./b"\n)\n')
    module(project, "a", "a", code='import _ "example.com/b"\n')
    module(project, "b", "b")
    init(project)
    module(project, "unlisted", "unlisted")
    run = project.run()
    assert (run.code, list(run.tasks)) == (0, ["test:a", "test:b", "test:unlisted"]), run.stderr
    project.write("b/go.mod", "go 1.21\n")
    assert "b/go.mod has no `module` line" in project.run().stderr
    (project / "b/go.mod").unlink()
    assert "uses 'b', which has no go.mod" in project.run().stderr


def test_the_commands_of_ci_keep_their_flags_and_reach_every_module(project):
    needs("go")
    module(project, ".", "top")
    module(project, "exp", "exp")
    workflow(project, "go mod download", "go test -race -mod=mod ./...", "go build ./...")
    init(project)
    assert {name: task["run"] for name, task in listed(project).items()} == {
        "test:top": "go test -count=1 -race -mod=readonly ./...",
        "test:exp": "go test -count=1 -race -mod=readonly ./...",
        "build": "go build -o /dev/null ./...",
    }
    workflow(project, "go test ./pkg/...")
    init(project)
    assert {task.get("workdir"): task["run"] for task in listed(project).values()} == {
        None: "go test -count=1 ./pkg/...",
        "exp": "go test -count=1 ./...",
    }


@pytest.mark.parametrize("command", ["gofmt -l .", "gofmt -s -d ."])
def test_gofmt_fails_when_it_lists_a_file(project, command):
    needs("go", "gofmt")
    module(project, ".", "one")
    workflow(project, command)
    init(project)
    assert project.run("format").code == 0
    for code in ("var  x int\n", "var (\n"):
        module(project, ".", "one", code=code)
        run = project.run("format")
        assert run.code == 1 and "lib.go" in run.tasks["format"]["stdout"]


@pytest.mark.parametrize("name", ["go.mod", "go.work"])
def test_a_manifest_saved_as_utf16_is_named(project, name):
    module(project, ".", "one")
    project.write(name, "go 1.21\nmodule one\n".encode("utf-16"))
    done = project.sykli("init")
    assert done.code == 1
    assert f"{name} has no" in done.stderr


def test_a_dependency_that_is_newer_than_the_contract_counts(project):
    needs("go")
    project.write("go.work", "go 1.21\n\nuse ./a\nuse ./b\n")
    module(project, "a", "a")
    module(project, "b", "b", code="const N = 1\n")
    each(project, {"name": "vet", "each": "go"})
    module(project, "a", "a", code='import "example.com/b"\nconst N = b.N\n')
    unobserved = {"SYKLI_TRACER": "none"}
    assert project.run("vet:a", env=unobserved).code == 0
    module(project, "b", "b")
    assert project.run("vet:a", env=unobserved).code == 1


def test_go_replays_no_pass_of_its_own(project):
    needs("go")
    module(project, ".", "one")
    code = READS_DATA.replace('"os"', '"os/exec"')
    code = code.replace('os.ReadFile("testdata/a.md")', 'exec.Command("cat", "a.dat").Output()')
    project.write("one_test.go", code)
    project.write("a.dat", "good")
    project.task("test", "go test ./...")
    assert project.run().code == 0
    assert project.run().cached == ["test"]
    project.write("a.dat", "bad")
    assert project.run().code == 1


def test_the_coverage_profile_of_one_task_reruns_only_those_that_use_it(project):
    needs("go")
    module(project, ".", "one")
    project.task("vet", "go vet ./...")
    project.task("gate", "go vet ./... && ! test -s cover.out")
    assert project.run().code == 0
    project.write("cover.out", "mode: set")
    run = project.run()
    assert (run.cached, run.tasks["gate"]["outcome"]) == (["vet"], "failed")


def test_an_inner_module_with_no_tests_and_its_own_dependencies_gets_no_task(project):
    needs("go")
    module(project, ".", "top")
    module(project, "examples", "examples", "require example.org/absent v1.0.0\n")
    module(project, "plain", "plain", "require example.com/top v1.0.0\n")
    assert "which nothing tests: examples" in init(project)[1]
    assert sorted(listed(project)) == ["test:plain", "test:top"]


@pytest.mark.parametrize(
    ("command", "is_kept"),
    [("true", False), ("cd bench && go vet", True), ("for m in */; do go test -C $m; done", True)],
)
def test_an_inner_module_with_its_own_dependencies_is_tested_if_ci_may_do_so(
    project, command, is_kept
):
    needs("go")
    module(project, ".", "top")
    module(project, "bench", "bench", "require example.org/absent v1.0.0\n")
    project.write("bench/lib_test.go", "package bench\n")
    workflow(project, "go test ./...", command)
    init(project)
    assert ("test:bench" in listed(project)) == is_kept

"""Files that tasks read or write without declaring them."""

import subprocess
import sys

import pytest

watched = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has an observer")


@pytest.fixture
def checking(project):
    """Gives the project a task `check` that declares only `a`."""

    def checking(command, **fields):
        project.write("a")
        project.task("check", command, inputs=["a"], **fields)

    return checking


@pytest.fixture
def run_during(project, gate):
    """Runs the project, and calls `action` while its task waits at the gate."""

    def run_during(action):
        process = project.start("run", "--json")
        gate.wait()
        action()
        gate.open()
        return project.finish(process)

    return run_during


@watched
@pytest.mark.parametrize(
    ("read", "target", "rules"), [("now", "{}/x", ""), ("now/x", "{}", ""), ("now", "{}/x", "now")]
)
def test_a_link_that_a_read_went_through_counts(project, checking, read, target, rules):
    project.write(".gitignore", rules)
    project.write("good/x", "good")
    project.write("bad/x", "bad")
    checking(f"grep -q good {read}")
    (project / "now").symlink_to(target.format("good"))
    assert project.verify(project.run()).code == 0
    assert project.run().cached == ["check"]
    (project / "now").unlink()
    (project / "now").symlink_to(target.format("bad"))
    run = project.run()
    assert (run.code, run.why("check")) == (1, "now changed (an undeclared input)")


def test_a_change_behind_a_declared_link_selects_the_task(project):
    project.write("shared/x", "good")
    (project / "lib").symlink_to("shared")
    project.task("check", "grep -q good lib/x", inputs=["lib/*"])
    project.task("owner", "true", inputs=["shared"])
    project.commit()
    project.write("shared/x", "bad")
    assert project.run("--base", "HEAD").tasks["check"]["outcome"] == "failed"


@watched
def test_a_tracked_file_that_is_opened_for_update_counts(project, checking):
    project.write("fixture.db", "good")
    checking("grep -q good <> fixture.db")
    project.commit()
    project.run()
    assert project.run().cached == ["check"]
    project.write("fixture.db", "bad")
    assert project.run().code == 1


@watched
def test_a_git_ignored_file_that_is_read_counts(project, checking):
    project.write(".gitignore", ".env")
    project.write(".env", "A=1")
    checking("cat .env")
    first = project.run()
    project.write(".env", "A=2")
    assert project.verify(first).code == 3
    assert project.run().why("check") == ".env changed (an undeclared input)"


@pytest.mark.parametrize("action", ["edit", "delete"])
def test_an_undeclared_file_that_changes_after_it_was_read_spoils_the_pass(
    project, checking, gate, run_during, either_way, action
):
    file = project.write("b", "good")
    checking(f"grep -q good b || exit; {gate.pause}")
    first = run_during(file.unlink if action == "delete" else lambda: file.write_text("bad"))
    assert project.verify(first).code == 3
    assert project.run().code == 1


def test_source_that_is_saved_during_a_run_is_no_by_product(project, gate, run_during, either_way):
    project.write("tests/old.sh", "true")
    project.task("test", f"for test in tests/*.sh; do sh $test || exit; done; {gate.pause}")
    first = run_during(lambda: project.write("tests/new.sh", "false"))
    assert project.verify(first).code == 3
    assert project.run().code == 1


@pytest.mark.parametrize("inputs", [[], ["a"]])
def test_by_products_cause_no_rerun_and_spoil_no_receipt(project, either_way, inputs):
    project.write("a", "1")
    litter = "date +%N >> run.log; mkdir -p report; date +%N > report/a.js; : > t; cat t; rm t"
    project.task("check", litter, inputs=inputs)
    for version in "23":
        run = project.run()
        assert (run.executed, project.verify(run).code) == (["check"], 0)
        assert project.run().cached == ["check"]
        project.write("a", version)


def test_a_by_product_counts_again_once_a_person_changes_it(project, either_way):
    project.task("check", "[ -e options ] || echo good > options; grep -q good options")
    project.run()
    assert project.run().cached == ["check"]
    project.write("options", "bad")
    assert project.run().code == 1


@watched
def test_a_by_product_that_one_task_reads_and_the_next_rewrites_still_verifies(project, checking):
    checking("cat run.log || true")
    project.task("write", "date +%N > run.log", inputs=["a"], after=["check"])
    project.run()
    assert project.verify(project.run("--force")).code == 0


@watched
@pytest.mark.parametrize("inputs", [["b"], ["b", "made"]])
def test_a_task_runs_again_if_a_later_one_needs_its_undeclared_output(project, inputs):
    project.write("b")
    project.task("make", "cp a made; date +%N > make.log", inputs=["a"])
    project.task("use", "grep -q good made", inputs=inputs, after=["make"])
    for content, code in (("bad", 1), ("good", 0), ("bad", 1), ("good", 0)):
        project.write("a", content)
        assert project.run().code == code
    (project / "make.log").unlink()
    assert project.run().cached == ["make", "use"]
    (project / "made").unlink()
    run = project.run()
    assert (run.code, run.why("make")) == (0, "made is not as it left it, and a later task uses it")


@pytest.mark.parametrize(
    "redirection", ["> said 2>&1", pytest.param("2>&1 | tee said", marks=watched)]
)
def test_sykli_s_own_output_is_no_input(project, either_way, redirection):
    project.task("check", "sleep 0.05")
    for expected in ("passed: check", "cached: check"):
        command = f'"$0" -P -m sykli_core run {redirection}'
        subprocess.run(["sh", "-c", command, sys.executable], cwd=project.root, capture_output=True)
        assert expected in project.read("said")
        receipt = project.read("said").rpartition("receipt: ")[2].strip()
        assert project.sykli("verify", receipt).code == 0


def test_with_no_observer_unclaimed_files_and_neighbours_count(project, monkeypatch):
    monkeypatch.setenv("SYKLI_DISABLE", "reads")
    for path in ("app/src/a.c", "app/config", "top", "other/x", "app/NOTES.md"):
        project.write(path, "1")
    project.task("check", "true", workdir="app", inputs=["src/*.c"])
    project.task("headers", "true", inputs=["?app/src/*.h"])
    project.run()
    for path, why in {
        "app/config": "app/config changed (no task declares it)",
        "top": "top changed (no task declares it)",
        "app/src/a.h": "app/src/a.h was added (near its inputs)",
        "other/x": "",
        "app/NOTES.md": "",
    }.items():
        project.write(path, "2")
        assert project.run().why("check") == why


def test_reading_a_dependency_s_output_is_not_charged_to_a_bystander(project):
    project.write("a")
    project.task("slow", "until [ -e ../used ]; do sleep 0.01; done", inputs=["a"])
    project.task("make", "cp a made", inputs=["a"], outputs=["made"])
    project.task("between", "true", inputs=["a"], after=["make"])
    project.task("use", "cat made; touch ../used", inputs=["a"], after=["between"])
    assert project.verify(project.run()).code == 0
    assert project.run().executed == []


def test_sykli_s_own_reading_through_a_link_is_charged_to_nobody(project):
    project.write("a")
    project.task("slow", "until [ -e ../used ]; do sleep 0.01; done", inputs=["a"])
    project.task("make", "mkdir d; cp a d/x; ln -s x d/y", inputs=["a"], outputs=["d"])
    project.task("use", "touch ../used", inputs=["d"], after=["make"])
    assert project.verify(project.run()).code == 0


def test_a_new_file_above_the_inputs_counts_even_if_another_task_claims_it(project):
    project.write("package.json", "{}")
    project.write("tests/unit/a.txt")
    project.task("lint", "true", inputs=["**"])
    project.task("test", "! test -e tests/skip.cfg", inputs=["tests/unit/**"])
    assert project.run().code == 0
    project.write("tests/skip.cfg")
    rerun = project.run()
    assert rerun.tasks["test"]["outcome"] == "failed"
    assert "tests/skip.cfg was added" in rerun.why("test")


def test_a_log_that_another_task_holds_open_is_not_a_read(project):
    project.write(".gitignore", "*.log\n")
    project.write("old.log", "earlier")
    project.write("a")
    opened, ended = project.root.parent / "opened", "$(ls .sykli/cache/*.entry 2>/dev/null)"
    writer = f'sleep 0.2; exec 3>>old.log; touch {opened}; until [ "{ended}" ]; do sleep 0.02; done'
    project.task("writer", f"{writer}; echo later >&3", inputs=["a"])
    project.task("bystander", f"until [ -e {opened} ]; do sleep 0.02; done", inputs=["a"])
    first = project.run()
    assert "undeclared_reads" not in first.tasks["bystander"]
    assert project.verify(first).code == 0


@pytest.mark.parametrize(
    ("command", "change"),
    [
        ("! test -e skip", "touch skip"),
        ("test -e data", "rm data"),
        ("test -s data", ": > data"),
        ("! test -x data", "chmod +x data"),
        ("! ls more/* 2> /dev/null", "mkdir more; touch more/x"),
    ],
)
def test_an_undeclared_file_that_is_only_looked_at_counts(
    project, checking, either_way, command, change
):
    project.write("data", "1")
    checking(command)
    project.commit()
    assert project.run().code == 0
    subprocess.run(["sh", "-c", change], cwd=project.root, check=True)
    assert project.run("--base", "HEAD").code == 1


@watched
def test_data_that_no_task_declares_or_opens_may_be_edited(project, checking):
    project.write("notes.txt", "one")
    checking("cat a")
    project.run()
    project.write("notes.txt", "one and two")
    assert project.run().cached == ["check"]


def test_a_module_that_python_has_cached_counts(project):
    project.write(".gitignore", "__pycache__/")
    project.write("check.py", "import helper")
    project.write("helper.py", "pass")
    project.task("check", f"{sys.executable} check.py", inputs=["check.py"])
    subprocess.run([sys.executable, "-E", "check.py"], cwd=project.root, check=True)
    assert project.run().code == 0
    project.write("helper.py", "raise SystemExit(1)")
    assert project.run().code == 1


@watched
@pytest.mark.parametrize("folder", ["docs", "queries"])
@pytest.mark.parametrize("new", ["b.txt", "deeper/b.txt"])
def test_a_new_file_counts_where_a_task_reads_all_of_its_kind(project, checking, folder, new):
    """The first folder is in `ignore`, and the second is another task's."""
    project.write(f"{folder}/a.txt", "good")
    checking(f"! find {folder} -name '*.txt' -exec grep bad {{}} + | grep .")
    project.task("owner", "true", inputs=["?queries"], after=["check"])
    project.commit()
    project.run()
    project.write(f"{folder}/picture.png")
    assert "check" in project.run().cached
    project.write(f"{folder}/{new}", "bad")
    rerun = project.run("--base", "HEAD")
    assert rerun.tasks["check"]["outcome"] == "failed"
    assert rerun.why("check").startswith(f"{folder}/{new} was added or removed")


def test_a_branch_that_adds_a_neighbour_affects_the_task(project):
    project.write("package.json", "{}")
    project.write("tests/a.txt")
    project.task("lint", "true", inputs=["**"])
    project.task("test", "! test -e tests/skip", inputs=["tests/*.txt"])
    project.commit()
    project.write("tests/skip")
    assert project.run("--base", "HEAD").tasks["test"]["outcome"] == "failed"


@pytest.mark.parametrize("name", ["strict.toml", ".lintrc", "tsconfig.json"])
def test_settings_that_are_saved_during_a_run_are_no_by_product(
    project, checking, gate, run_during, either_way, name
):
    checking(f"! test -e {name} || exit; {gate.pause}")
    assert project.verify(run_during(lambda: project.write(name))).code == 3
    assert project.run().code == 1


@pytest.mark.parametrize(
    ("command", "change"),
    [
        ("! git describe --tags", "tag v1"),
        ("git diff --cached --quiet", "rm --cached a"),
        ('[ "$(git branch --show-current)" = main ]', "switch --create other"),
        ("git log -1 --format=%s | grep -q Change", "commit --allow-empty --message Other"),
    ],
)
def test_git_s_state_counts_for_a_command_that_runs_git(project, checking, command, change):
    checking(command)
    project.task("other", "true", inputs=["a"])
    project.commit()
    project.run()
    assert project.run().executed == []
    project.git(*change.split())
    rerun = project.run()
    assert (rerun.code, rerun.why("check"), rerun.cached) == (1, "git's state changed", ["other"])


def test_a_file_that_another_task_comes_to_declare_is_not_said_to_be_removed(project, checking):
    project.write("data")
    checking("true")
    project.run()
    project.task("owner", "true", inputs=["data"], workdir=".")
    assert project.run().why("check").startswith("data no longer counts for it")

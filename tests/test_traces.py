"""What a task's trace makes count, and what it does not."""

import shutil
import subprocess
import sys
import time

import pytest

from sykli_core import load, run
from sykli_core.deciding import decisions
from sykli_core.testing import ScratchProject


@pytest.fixture(params=[["a"], []], ids=["declared", "automatic"])
def checking(request, project):
    """Gives the project a task `check` that declares only `a`, or nothing."""

    def checking(command, **fields):
        project.write("a")
        project.task("check", command, inputs=request.param, **fields)

    return checking


@pytest.fixture
def worktree(project, tmp_path, monkeypatch):
    """Makes another worktree of the project, which shares its store."""
    monkeypatch.setenv("SYKLI_CACHE_DIR", str(tmp_path / "cache"))

    def worktree(path="other"):
        project.git("worktree", "add", "--detach", str(tmp_path / path))
        return ScratchProject(tmp_path / path)

    return worktree


@pytest.mark.parametrize(
    ("command", "change", "why"),
    [
        ("grep -q good ignored/x", "echo bad > ignored/x", "ignored/x changed (the task read it"),
        ("grep -q good <> data", "echo bad > data", "data changed (the task read it"),
        ("grep -q good ../outside", "echo bad > ../outside", "/outside changed (the task read it)"),
        ("grep -q good link", "ln -sf a link", "link changed (the task read it"),
        ("grep -q good deep/../x", "ln -sfn more/../more deep", "deep changed"),
        ("./script", "sed -i s/^[.]/!\\ ./ ../shell", "/shell changed (the task ran it)"),
        ("test -s data", ": > data", "data changed (the task checked it)"),
        ("! test -x data", "chmod +x data", "data changed (the task checked it)"),
        ("test -e README.md", "rm README.md", "README.md was removed (the task noticed it)"),
        ("test ! README.md -nt ignored/x", "sleep .02; echo >> README.md", "README.md changed"),
        ("test -s README.md", ": > README.md", "README.md changed"),
        ("! test -e ignored/y/z", "mkdir ignored/y; : > ignored/y/z", "ignored/y/z was added"),
        ("! ls more/*", ": > more/x", "more/x was added (the task listed its folder)"),
        ("ls ignored | grep x", "rm ignored/x", "ignored/x was removed"),
        ("echo > more/log; rm more/log", "rmdir more", "more was removed"),
        ("mkdir lock && rmdir lock", "mkdir lock", "lock was added"),
        ("git ls-files | xargs ls", "git add ignored/x -f; rm ignored/x", ".git/index changed"),
    ],
)
def test_an_answer_that_changes_reruns_the_task(project, checking, command, change, why):
    for path in ("README.md", "data", "ignored/x", "../outside"):
        project.write(path, "good")
    project.write(".gitignore", "ignored/")
    project.write("../shell", '#!/bin/sh\n. "$1"', executable=True)
    project.write("script", f"#!{project.root.parent}/shell\ntrue", executable=True)
    project.write("tool", command)
    project.shell("mkdir more ignored/sub; ln -s data link; ln -s ignored/sub deep")
    checking(". ./tool")
    project.commit()
    assert project.run().code == 0
    assert project.run().cached == ["check"]
    project.shell(change)
    shutil.rmtree(project / ".sykli/state") if "data" in change else None
    rerun = project.run()
    assert (rerun.code, why in rerun.why("check")) == (1, True), rerun.why("check")


@pytest.mark.parametrize(
    "change",
    [
        "echo more >> unread",
        "echo more >> README.md",
        "touch data",
        ": > .data.swp; : > data~; : > '#data#'; : > .DS_Store",
        "mkdir cache; : > cache/CACHEDIR.TAG",
        "touch data; git status",
        "rm -r .sykli/state",
    ],
)
def test_a_change_that_alters_no_answer_reruns_nothing(project, checking, change):
    for path in ("data", "unread", "README.md"):
        project.write(path, "1")
    checking("ls; cat data; test -f README.md; mktemp -d; date >> ../log")
    project.commit()
    project.run()
    project.shell(change)
    assert project.run().why("check") == ""


def test_a_look_below_a_missing_folder_is_about_the_file_unless_it_writes(project):
    project.task("looks", "! test -e one/a")
    project.task("writes", "! touch two/a")
    project.task("links", "test -e three/a || ln -s real three")
    project.write("real/a")
    project.run()
    project.shell("mkdir one two; : > one/b")
    assert project.run().executed == ["writes"]


def test_the_checkout_s_root_is_not_the_system_s(project):
    project.write("only-here")
    project.task("check", "cat only-here; ! test -e /only-here")
    project.run()
    assert project.run().cached == ["check"]


def test_refreshing_git_s_index_is_no_change(project, checking):
    project.write("tool", "git ls-files")
    checking(". ./tool")
    project.commit()
    project.run()
    project.shell("touch -d 2001-01-01 tool; git status")
    assert project.run().cached == ["check"]


def test_prose_counts_whole_for_git_which_only_stats_a_clean_file(project, checking):
    project.write("README.md", "1")
    project.write("tool", "git diff --quiet")
    checking(". ./tool")
    project.shell("touch -d 2001-01-01 README.md")
    project.commit()
    project.run()
    project.write("README.md", "22")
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
@pytest.mark.parametrize("way", ["named", "in a script"])
def test_git_s_state_counts_for_a_task_that_runs_git(project, command, change, way, monkeypatch):
    monkeypatch.setenv("SYKLI_TRACER", "none" if way == "named" else "")
    project.write("a", command)
    project.task("check", command if way == "named" else ". ./a", inputs=["a"])
    project.task("other", "true", inputs=["a"])
    project.commit()
    project.run()
    assert project.run().executed == []
    project.git(*change.split())
    rerun = project.run()
    assert (rerun.code, rerun.cached) == (1, ["other"])


def test_a_module_that_python_has_cached_counts(project, checking, either_way):
    project.write(".gitignore", "__pycache__/\nhelper.py")
    project.write("helper.py", "pass")
    checking(f"{sys.executable} -c 'import helper'")
    subprocess.run([sys.executable, "-E", "-c", "import helper"], cwd=project.root, check=True)
    assert project.run().code == 0
    project.write("helper.py", "raise SystemExit(1)")
    assert project.run().code == 1


@pytest.mark.parametrize(
    "action",
    [
        "echo bad > b",
        "rm b",
        "cp b c; echo bad > b; cat c > b; rm c",
        ": > skip",
        "echo bad > twin",
    ],
)
@pytest.mark.parametrize("rules", ["", "b\nskip"], ids=["tracked", "ignored"])
def test_someone_else_s_change_under_a_task_spoils_its_pass(
    project, gate, run_during, entries, either_way, action, rules
):
    project.write(".gitignore", f"twin\n{rules}")
    project.write("b", "good")
    project.shell("ln b twin")
    project.task("check", f"grep -q good b && ! test -e skip || exit; {gate.pause}")
    first = run_during(lambda: project.shell(action))
    assert (first.code, entries(), project.verify(first).code) == (0, [], 3)


def test_source_that_is_saved_during_a_run_is_noticed(project, gate, run_during, either_way):
    project.write("tests/old.sh", "true")
    project.task(
        "test", f"for test in tests/*/*.sh; do ! test -e $test || exit; done; {gate.pause}"
    )
    first = run_during(lambda: project.write("tests/new/first.sh", "false"))
    assert project.verify(first).code == 3
    assert project.run().code == 1


def test_a_receipt_is_about_the_code_before_a_save_that_no_task_saw(project, gate, run_during):
    project.write("elsewhere/unread", "1")
    project.task("check", gate.pause)
    project.commit()
    time.sleep(0.05)  # Git is asked again about a file that is too fresh to go by its stamp.
    first = run_during(lambda: project.write("elsewhere/unread", "2"))
    assert project.verify(first).code == 3
    project.write("elsewhere/unread", "1")
    assert project.verify(first).code == 0


def test_a_receipt_s_tree_lacks_a_tracked_output_that_was_cleared_and_not_remade(project):
    project.write("names", "a b")
    project.task(
        "make", "mkdir -p out; for n in $(cat names); do : > out/$n; done", outputs=["out"]
    )
    project.run()
    project.write("names", "a")
    project.commit()
    assert project.verify(project.run()).code == 0
    assert not (project / "out/b").exists()


def test_a_bystander_s_reads_are_not_the_task_s(project, gate, run_during):
    project.write("other", "1")
    project.task("check", gate.pause)
    run_during(lambda: project.shell("cat other; ls"))
    project.write("other", "2")
    assert project.run().cached == ["check"]


def test_a_read_counts_while_the_task_that_declares_the_file_is_running(project, gate, run_during):
    project.write("src", "good")
    project.task("lint", "sleep 0.2", inputs=["src"])
    project.task("test", f"grep -q good src && {{ {gate.pause}; }}")
    run_during(lambda: None)
    project.write("src", "bad")
    assert project.run().tasks["test"]["outcome"] == "failed"


def test_a_task_gets_back_what_it_wrote_and_an_equal_output_reruns_nothing(project):
    project.write(".gitignore", "dist")
    project.task("build", "rm -rf dist; mkdir -p dist/sub; head -c1 a > dist/sub/$(head -c1 a)")
    project.task("test", "cat dist/sub/*", after=["build"])
    for content, executed in [
        ("1", ["build", "test"]),
        ("1 more", ["build"]),
        ("2", ["build", "test"]),
        ("1", []),
    ]:
        project.write("a", content)
        assert project.run().executed == executed
        assert [file.name for file in (project / "dist/sub").iterdir()] == [content[0]]
    shutil.rmtree(project / "dist")
    assert (project.run().executed, project.read("dist/sub/1")) == ([], "1")


def test_a_folder_that_is_built_elsewhere_and_moved_comes_back(project):
    project.task("build", "d=$(mktemp -d); chmod 755 $d; echo 1 > $d/x; rm -rf out; mv $d out")
    project.run()
    shutil.rmtree(project / "out")
    assert (project.run().cached, project.read("out/x")) == (["build"], "1\n")


def test_a_file_that_it_edits_in_place_is_checked_and_never_restored(project, checking):
    project.write(".gitignore", "db")
    project.write("db", "1\n")
    checking("echo 2 >> db")
    project.run()
    assert project.run().cached == ["check"]
    project.write("db", "mine\n")
    assert (project.run().executed, project.read("db")) == (["check"], "mine\n2\n")


def test_an_input_that_it_uses_up_is_not_taken_for_its_work(project, checking):
    project.write(".gitignore", "ticket")
    project.write("ticket")
    checking("cat ticket && rm ticket")
    assert [project.run().code, project.run().code] == [0, 1]


def test_a_fixture_that_it_changes_and_puts_back_is_only_read(project, checking):
    project.write("data", "1")
    checking("was=$(cat data); printf 2 > data; printf $was > data")
    project.commit()
    assert project.verify(project.run()).code == 0
    assert project.run().cached == ["check"]


def test_litter_causes_no_rerun_and_spoils_no_receipt(project, checking):
    checking("cat a; date +%N >> run.log; mkdir -p report; date +%N > report/a.js; : > t; rm t")
    for version in "234":
        project.write("a", version)
        run = project.run()
        assert (run.executed, project.verify(run).code) == (["check"], 0)
        assert project.run().cached == ["check"]


def test_two_tasks_can_take_turns_at_one_report(project):
    project.task("one", "echo 1 > report")
    project.task("two", "echo 2 > report", after=["one"])
    project.run()
    assert (project.run().executed, project.read("report")) == ([], "2\n")


def test_what_it_made_is_a_person_s_once_they_change_it(project, checking):
    checking("[ -e options ] || echo good > options; grep -q good options")
    project.run()
    assert project.run().cached == ["check"]
    project.write("options", "bad")
    assert (project.run().code, project.read("options")) == (1, "bad")


def test_a_receipt_fails_if_a_task_used_a_file_before_another_remade_it(project):
    project.write("made", "old")
    project.task("use", "cat made")
    project.task("make", "printf new > made", after=["use"])
    assert project.verify(project.run()).code == 3
    assert project.verify(project.run()).code == 0


def test_a_receipt_fails_if_a_task_changed_a_tracked_file_that_is_no_declared_output(project):
    project.write("api", "stale")
    project.task("generate", "echo fresh > api")
    project.commit()
    assert [project.verify(project.run()).code for _ in range(2)] == [3, 0]


def test_verify_holds_ignored_sources_but_not_products(project, worktree):
    project.write(".gitignore", "lib\ndist")
    project.write("lib/util", "1")
    project.task("build", "cat lib/util > dist")
    project.task("test", "cat dist", after=["build"])
    project.commit()
    run, other = project.run(), worktree()
    assert other.verify(run, "--json").json["checks"][-1]["differences"] == ["lib/util"]
    other.write("lib/util", "1")
    assert other.verify(run).code == 0


@pytest.mark.parametrize("outputs", [[], ["out"]])
@pytest.mark.parametrize("script", ["pwd > out", 'ln -sf "$PWD/sykli.json" out'])
def test_a_result_that_holds_its_checkout_s_path_stays_there(project, worktree, outputs, script):
    project.task("where", script, outputs=outputs)
    project.task("plain", "echo 1 > plain")
    project.commit()
    project.run()
    assert worktree().run().executed == ["where"]
    (project / "out").unlink()
    assert project.run().executed == []


def test_a_file_beside_the_checkout_counts_wherever_the_checkout_is(project, worktree):
    project.write("../lib/x", "good")
    project.write("../deep/lib/x", "bad")
    project.task("check", "grep -q good ../lib/x")
    project.commit()
    project.run()
    assert (worktree().run().cached, worktree("deep/other").run().code) == (["check"], 1)


def test_another_path_counts_if_it_finds_another_program(project, tmp_path, monkeypatch):
    project.write("script", "tool")
    project.task("check", "sh script", tools=["echo 1"])
    for folder, text in (("one", "true"), ("two", "false")):
        project.write(f"../{folder}/tool", f"#!/bin/sh\n{text}", executable=True)

    def run_with(*folders):
        path = ":".join(str(tmp_path / folder) for folder in folders)
        return project.run(env={"PATH": f"{path}:/usr/bin:/bin"})

    run_with("one")
    assert run_with("none", "one").cached == ["check"]
    rerun = run_with("two", "one")
    assert (rerun.code, rerun.why("check")) == (1, "PATH now leads to another tool")


def test_on_another_machine_tools_stand_for_the_toolchain_alone(project, tmp_path, monkeypatch):
    program = project.write(
        "../sdk/bin/tool", "#!/bin/sh\ncat ${0%/*}/../lib/std $1", executable=True
    )
    library, setting = project.write("../sdk/lib/std", "1"), project.write("../setting", "1")
    project.task("check", f"cd . && sh -c '{program} {setting}'", tools=["sh -c true"])
    run(load(folder=project.root))
    library.write_text("as built elsewhere")
    assert run(load(folder=project.root)).named("passed") == ["check"]
    monkeypatch.setattr(decisions, "machine", lambda: "another")
    library.write_text("as built here")
    assert run(load(folder=project.root)).named("cached") == ["check"]
    setting.write_text("2")
    assert run(load(folder=project.root)).named("passed") == ["check"]


def test_a_task_that_removes_its_old_product_spoils_no_receipt(project):
    project.task("bundle", "rm -rf out; mkdir out; echo > out/chunk-$(cat source)")
    for version in "121":
        project.write("source", version)
        assert project.verify(project.run()).code == 0
        assert [file.name for file in (project / "out").iterdir()] == [f"chunk-{version}"]


def test_a_task_may_swap_a_folder_of_its_own_for_a_new_one(project):
    """As Vite does with the dependencies that it has bundled."""
    project.write(".gitignore", "kept\n.sykli\n")
    project.write("kept/deps/record", "0")
    fill = "ls kept; cat kept/deps/record; mkdir kept/new; cp source kept/new/record"
    project.task("bundle", f"{fill}; mv kept/deps kept/old; mv kept/new kept/deps; rm -r kept/old")
    for version in "12":
        project.write("source", version)
        assert project.run().executed == ["bundle"]
        assert project.run().cached == ["bundle"]
    project.write("kept/other")
    assert project.run().executed == ["bundle"]


def test_two_tasks_may_fill_one_folder_that_either_makes(project):
    project.task("first", "mkdir -p out/first; echo 1 > out/first/file")
    project.task("second", "mkdir -p out/second; echo 2 > out/second/file", outputs=["out/second"])
    project.run("first")
    project.run("second")
    assert project.run().cached == ["first", "second"]


def test_removing_what_is_not_there_does_not_depend_on_its_folder(project):
    project.task("first", "rm -rf out/first; rm -f out/log; chmod -f +x out/run; true")
    project.run()
    (project / "out").mkdir()
    assert project.run().cached == ["first"]
    for name in ("first", "log", "run"):
        file = project.write(f"out/{name}")
        assert project.run().executed == ["first"]
        file.unlink(missing_ok=True)


def test_two_tasks_may_each_clear_one_folder_and_fill_it(project):
    project.task("first", "rm -rf out; mkdir out; echo 1 > out/x")
    project.task("second", "rm -rf out; mkdir out; echo 2 | tee out/x > out/y", after=["first"])
    project.run()
    assert project.run().cached == ["first", "second"]
    assert (project / "out/x").read_text() == (project / "out/y").read_text() == "2\n"
    project.write("out/y", "mine")
    assert project.run("first").executed == ["first"]


def test_what_follows_a_task_that_is_never_reused_runs_too(project, either_way):
    project.task("ask", "true", reuse=False)
    project.task("next", "true", after=["ask"])
    project.task("last", "true", after=["next"])
    project.run()
    assert project.run().executed == ["ask", "next", "last"]


def test_a_file_in_the_home_folder_or_a_worktree_s_git_folder_counts_by_content(
    project, worktree, tmp_path
):
    (tmp_path / "home").mkdir(exist_ok=True)
    (setting := tmp_path / "home/.setting").write_text("good")
    project.write("branch.sh", "git branch --show-current | grep good")
    project.task("home", "grep good ~/.setting")
    project.task("branch", "sh branch.sh")
    project.commit()
    other, env = worktree(), {"HOME": str(setting.parent)}
    other.git("switch", "--create", "good")
    assert other.run(env=env).code == 0
    setting.write_text("bad")
    other.git("switch", "--create", "bad")
    assert [task["outcome"] for task in other.run(env=env).tasks.values()] == ["failed"] * 2


def test_a_file_beside_a_checkout_in_a_hidden_folder_counts_too(project, worktree, tmp_path):
    project.task("check", "test ! -e ../veto")
    project.commit()
    hidden, env = worktree(".agent/trees/one"), {"HOME": str(tmp_path)}
    assert hidden.run(env=env).code == 0
    project.write("../veto")
    assert project.run(env=env).code == 1


def test_base_asks_the_stored_traces_also_in_a_fresh_checkout(project, worktree):
    project.write(".gitignore", "dist")
    for path in ("api/schema", "web/x", "cli/x"):
        project.write(path, "good")
    project.task("web", "grep -q good ../api/schema", workdir="web", inputs=["x"])
    project.task("build", "mkdir dist; cp x dist", workdir="cli")
    project.task("cli", "ls . dist; cat dist/x", workdir="cli", after=["build"])
    project.commit()
    unknown = project.sykli("plan", "--affected", "--explain", "--json").json["explanations"]
    assert unknown[0]["selection"] == [{"code": "no_trace"}]
    project.run()
    other = worktree()
    other.write("api/schema", "bad")
    assert other.sykli("plan", "--changed", "api/schema").stdout.split() == ["web"]
    assert {name: t["outcome"] for name, t in other.run("--base", "HEAD").tasks.items()} == {
        "web": "failed"
    }


def test_a_change_behind_a_declared_link_selects_the_task(project, either_way):
    project.write("shared/x", "good")
    (project / "lib").symlink_to("shared")
    project.task("check", "grep -q good lib/x", inputs=["lib/*"])
    project.task("owner", "true", inputs=["shared"])
    project.commit()
    project.run()
    project.write("shared/x", "bad")
    assert project.run("--base", "HEAD").tasks["check"]["outcome"] == "failed"


@pytest.mark.parametrize("redirection", ["> said 2>&1", "2>&1 | tee said"])
def test_sykli_s_own_output_is_no_input(project, either_way, redirection):
    project.task("check", "cat *; sleep 0.05")
    for expected in ("passed: check", "cached: check"):
        project.shell(f"{sys.executable} -P -m sykli_core run {redirection}")
        assert expected in project.read("said")
        assert project.sykli("verify").code == 0


def test_an_ecosystem_s_scratch_names_mean_nothing_where_it_is_not_used(project, either_way):
    project.write("x.coverprofile", "good")
    project.task("check", "grep -q good x.coverprofile")
    project.run()
    project.write("x.coverprofile", "bad")
    assert project.run().code == 1

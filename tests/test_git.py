"""The tree that a receipt names, in each kind of repository."""

import os
import shutil
import time

import pytest

from sykli_core.testing import ScratchProject, wait_until


def tree_of(project):
    return project.run().json["subject"]["tree_oid"]


def committed_tree(project):
    project.commit()
    return project.git("rev-parse", "HEAD^{tree}")


@pytest.fixture
def checking(project):
    project.write("src/a", "good")
    project.write("far/b", "1")
    project.task("check", "grep -q good src/a", inputs=["src"])
    project.commit()
    return project


@pytest.fixture
def with_submodule(checking, tmp_path):
    library = ScratchProject.create(tmp_path / "library")
    library.write("x", "1")
    library.write(".gitignore", "*.o")
    library.commit()
    checking.git("-c", "protocol.file.allow=always", "submodule", "add", "../library", "src/lib")
    checking.commit()
    return checking


def test_a_sha256_repository(copying):
    shutil.rmtree(copying / ".git")
    copying.git("init", "--object-format=sha256")
    assert tree_of(copying) == committed_tree(copying)
    copying.write("deep/er/a", "two")
    run = copying.run()
    assert run.json["subject"]["tree_oid"] == committed_tree(copying)
    assert copying.verify(run).code == 0


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
@pytest.mark.parametrize("warm", [False, True])
def test_an_edit_that_git_was_told_to_overlook_counts(checking, flag, warm):
    checking.git("update-index", flag, "src/a")
    if warm:
        checking.run()
    checking.write("src/a", "bad")
    run = checking.run()
    assert (run.code, list(run.json["subject"]["uncommitted"])) == (1, ["src/a"])


@pytest.mark.parametrize("options", [[], ["--sparse-index"]])
def test_files_outside_a_sparse_checkout_are_not_deleted(checking, options):
    checking.write("untracked")
    full = checking.run()
    checking.git("sparse-checkout", "set", *options, "src")
    assert checking.verify(full).code == 0
    assert tree_of(checking) == full.json["subject"]["tree_oid"]
    checking.write("src/a", "good too")
    assert tree_of(checking) == committed_tree(checking)


def test_attributes_and_filters_are_applied_as_git_applies_them(checking):
    checking.write("far/text", "a\r\n")
    checking.write("far/loud", "a")
    checking.git("config", "filter.loud.clean", "tr a A")
    checking.run()
    checking.write(".gitattributes", "text text\nloud filter=loud\n")
    assert tree_of(checking) == committed_tree(checking)


def test_a_merge_conflict_is_the_files_as_they_are(checking):
    checking.git("checkout", "-b", "other")
    checking.write("far/b", "2")
    checking.commit()
    checking.git("checkout", "main")
    checking.write("far/b", "3")
    checking.commit()
    with pytest.raises(AssertionError):
        checking.git("merge", "other")
    assert tree_of(checking) == committed_tree(checking)


def test_a_file_added_against_the_ignore_rules_counts(checking):
    checking.write(".gitignore", "*.o")
    checking.write("src/x.o")
    checking.run()
    checking.git("add", "--force", "src/x.o")
    assert checking.run().why("check") == "src/x.o was added"
    assert tree_of(checking) == committed_tree(checking)


def test_an_ignored_file_in_place_of_a_tracked_folder_does_not_count(checking):
    checking.write(".gitignore", "far")
    checking.run()
    shutil.rmtree(checking / "far")
    checking.write("far")
    assert tree_of(checking) == committed_tree(checking)


def test_a_run_leaves_git_s_files_alone(checking, every_file):
    checking.write("src/new")
    before = {path: state for path, state in every_file().items() if ".git" in path.parts}
    checking.run()
    assert {path: state for path, state in every_file().items() if ".git" in path.parts} == before


def test_a_submodule_has_its_own_ignore_rules_and_commits(with_submodule):
    project, library = with_submodule, ScratchProject(with_submodule / "src/lib")
    first = project.run()
    library.write("x.o")
    assert (project.verify(first).code, project.run().cached) == (0, ["check"])
    library.write("x", "2")
    library.commit()
    assert project.verify(first).code == 3
    assert tree_of(project) == committed_tree(project)


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("change", ["deinit", "delete", "rm"])
def test_a_submodule_that_is_not_there(with_submodule, change, warm):
    if warm:
        with_submodule.run()
    if change == "delete":
        shutil.rmtree(with_submodule / "src/lib")
    else:
        with_submodule.git(*{"deinit": ["submodule", "deinit"], "rm": ["rm"]}[change], "src/lib")
    assert tree_of(with_submodule) == committed_tree(with_submodule)


def test_a_contract_in_a_subfolder_works_from_anywhere_below_it(project):
    project.write("app/src/a", "one")
    project.task("copy", "cp src/a out", inputs=["src"], outputs=["out"])
    (project / "sykli.json").rename(project / "app/sykli.json")
    first = project.sykli("run", "--json", folder="app/src")
    assert project.read("app/out") == "one"
    assert (project / ".sykli/receipts").is_dir()
    project.write(".sykli/receipt", first.stdout)
    assert project.sykli("verify", "../.sykli/receipt", folder="app").code == 0
    project.write("app/src/a", "two")
    assert project.sykli("plan", "--changed", "a", folder="app/src").stdout == "copy\n"
    assert project.sykli("run", "--json", folder="app").why("copy") == "app/src/a changed"


def test_a_copy_of_a_checkout_trusts_none_of_its_stamps(checking, tmp_path):
    checking.run()
    copy = ScratchProject(shutil.copytree(checking.root, tmp_path / "copy"))
    assert copy.run().cached == ["check"]
    copy.write("src/a", "evil")
    assert copy.run().code == 1


def test_committed_results_are_refused(checking):
    checking.run()
    checking.git("add", "--force", ".sykli/cache")
    assert checking.run().json["code"] == "tracked-state"


def test_no_repository_is_refused(checking, tmp_path):
    shutil.rmtree(checking / ".git")
    run = checking.run(env={"GIT_CEILING_DIRECTORIES": str(tmp_path)})
    assert (run.code, run.json["code"]) == (2, "no-repository")
    assert not (checking / ".sykli").exists()


@pytest.mark.parametrize("setting", ["core.trustctime=false", "core.checkStat=minimal"])
def test_an_edit_that_git_is_set_to_overlook_is_in_the_tree(checking, setting):
    checking.git("config", *setting.split("="))
    os.utime(file := checking / "far/b", (1000, 1000))
    clean = committed_tree(checking)
    second = int(file.stat().st_ctime)
    wait_until(lambda: time.time() > second + 1.05)  # Git may compare whole seconds.
    file.write_text("2")
    os.utime(file, (1000, 1000))
    assert tree_of(checking) != clean


@pytest.mark.parametrize(("old", "new"), [("out/x/y", "out/x"), ("out/x", "out/x/y")])
def test_an_ignored_name_in_place_of_a_tracked_one_of_another_type(checking, old, new):
    checking.write(old)
    checking.commit()
    shutil.rmtree(checking / "out")
    checking.write(new)
    checking.write(".gitignore", "/out/")
    assert tree_of(checking) == committed_tree(checking)


def test_a_tracked_output_that_is_restored_over_an_ignored_file_is_in_the_tree(project):
    project.write("a")
    project.task("make", "mkdir -p out/x; cp a out/x/y", inputs=["a"], outputs=["out/x"])
    project.run()
    project.commit()
    project.write(".gitignore", "/out/")
    project.run()
    shutil.rmtree(project / "out/x")
    project.write("out/x")
    restored = project.run()
    assert (restored.cached, project.verify(restored).code) == (["make"], 0)

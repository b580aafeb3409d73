import json
import os
import shutil

import pytest

from sykli_core.testing import needs

LONG_AGO = (1_000_000_000, 1_000_000_000)
PASSING = "pub const N: u8 = 1;\nconst _: () = assert!(N == 1);\n"
FAILING = PASSING.replace("= 1;", "= 2;")


@pytest.fixture(autouse=True)
def own_target_folder(monkeypatch):
    monkeypatch.delenv("CARGO_TARGET_DIR", raising=False)


def crate(project, folder, name, extra="", code="pub fn f() {}\n"):
    head = f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n'
    project.write(f"{folder}/Cargo.toml", f"{head}[lib]\ndoctest = false\n{extra}")
    project.write(f"{folder}/src/lib.rs", code)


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


def test_the_first_receipt_verifies_although_cargo_writes_a_lockfile_and_target(project):
    needs("cargo")
    crate(project, ".", "one")
    project.write("README.md", "prose")
    assert init(project)[0] == [{"name": "test", "run": "cargo test", "ecosystem": "cargo"}]
    first = project.run()
    assert project.verify(first).code == 0, first.stderr
    project.write("README.md", "other prose")
    project.commit()
    second = project.run()
    assert second.executed == []
    project.write("src/lib.rs", "pub fn g() {}\n")
    assert project.verify(second).code == 3
    assert "src/lib.rs changed" in project.run().why("test")


def test_settings_in_a_folder_above_the_repository_count(project):
    needs("cargo", "cargo-fmt")
    crate(project, ".", "one")
    project.write(".gitignore", "target\n")
    init(project)
    assert project.run("test").code == 0
    project.write("../.cargo/config.toml", '[env]\nMODE = "other"\n')
    assert project.run("test").why("test").startswith("Cargo's config changed")


def test_each_gives_the_members_in_dependency_order(project):
    members = '[workspace]\nmembers = ["crates/*", "deep/**/x?"]\nexclude = ["crates/old"]\n'
    members += '[workspace.dependencies]\nbase = { path = "crates/base" }\n'
    crate(project, ".", "top", members + '[dependencies]\nmid = { path = "crates/mid" }\n')
    crate(project, "crates/base", "base", '[dev-dependencies]\nmid = { path = "../mid" }\n')
    crate(project, "crates/mid", "mid", "[dependencies]\nbase.workspace = true\n")
    for folder in ("crates/old", "crates/mid/fuzz", "deep/x1", "deep/a/b/x2"):
        crate(project, folder, folder.rpartition("/")[2])
    project.write("crates/old/Cargo.toml", "[broken")
    project.write("Cargo.lock")
    each(project, {"name": "test", "each": "cargo", "after": ["^test"]})
    tasks = listed(project)
    assert {name: task.get("after") for name, task in tasks.items()} == {
        "test:top": ["test:mid"],
        "test:mid": ["test:base"],
        "test:base": None,
        "test:x1": None,
        "test:x2": None,
    }
    assert tasks["test:mid"]["run"] == "cargo test $CARGO_LOCKED -p mid"
    project.write("crates/base/Cargo.toml", "[package")
    assert "crates/base/Cargo.toml:" in project.sykli("list").stderr


def test_a_test_behind_a_feature_that_a_sibling_enables_is_run(project):
    needs("cargo")
    project.write(
        "Cargo.toml", '\ufeff[workspace]\r\nmembers = ["./a/", "b"]\r\nresolver = "2"\r\n'
    )
    gated = '#[cfg(feature = "x")]\n#[test]\nfn gated() { panic!() }\n'
    crate(project, "a", "a", "[features]\nx = []\n", gated)
    crate(project, "b", "b", '[dependencies]\na = { path = "../a", features = ["x"] }\n')
    crate(project, "fuzz", "fuzz", "[workspace]\n")
    assert "outside the workspace: fuzz" in init(project)[1]
    assert "gated ... FAILED" in project.run().tasks["test"]["stdout"]


def test_linters_are_proposed_only_where_the_project_uses_them(project):
    crate(project, ".", "one", '[lints.clippy]\nall = "deny"\n')
    project.write("rustfmt.toml")
    project.write("Cargo.lock")
    assert [task["run"] for task in init(project)[0]] == [
        "cargo fmt --all --check",
        "cargo clippy --locked",
        "cargo test --locked",
    ]
    workflow(project, "cargo test")
    assert [task["run"] for task in init(project)[0]] == ["cargo test --locked"]


def test_the_commands_of_ci_keep_their_flags_and_change_no_file(project):
    needs("cargo")
    crate(project, ".", "one")
    project.write("Cargo.lock")
    workflow(
        project,
        "cargo +1.2.3 test --features full -- --skip slow",
        "cargo clippy --frozen -- -D warnings",
        "cargo fmt --all -- --check",
        "cargo check --target no-such-target",
        "cargo +1.2.3 check -Z minimal-versions",
        "cargo update",
    )
    tasks, said = init(project)
    assert sorted(task["run"] for task in tasks) == [
        "cargo clippy --frozen -- -D warnings",
        "cargo fmt --all -- --check",
        "cargo test --locked --features full -- --skip slow",
    ]
    assert "1.2.3" in said and "no-such-target" in said


def test_a_template_is_skipped_but_a_missing_member_is_an_error(project):
    crate(project, "real", "real")
    crate(project, "starter", "{{project-name}}")
    project.write("other/Cargo.toml", "{% if lib %}")
    each(project, {"name": "test", "each": "cargo"})
    assert list(listed(project)) == ["test:real"]
    crate(project, "real", "real", '[workspace]\nmembers = ["gone"]\n')
    assert "lists 'gone', which has no Cargo.toml" in project.sykli("list").stderr


def test_tasks_without_inputs_need_declare_nothing(project):
    project.write("Cargo.toml", '[workspace]\nmembers = ["a"]\n')
    crate(project, "a", "a")
    each(project, {"name": "test", "each": "cargo"})
    plan = project.sykli("plan", "--explain", "--preview", "--json")
    assert (plan.code, plan.json["input_coverage"]["cargo_missing_inputs"]) == (0, [])


def test_a_broken_manifest_is_named(project):
    project.write("Cargo.toml", "[package")
    done = project.sykli("init")
    assert done.code == 1
    assert "Cargo.toml:" in done.stderr


def test_undeclared_rust_files_refuse_the_run(project):
    crate(project, ".", "one")
    missing = [".cargo/config.toml", "src/new.rs", "tests/data.txt"]
    for path in (*missing, "README.md", "target/out.rs"):
        project.write(path)
    project.task("test", "touch ran", inputs=["Cargo.toml", "src/lib.rs"])
    run = project.run()
    assert (run.code, run.json["details"]) == (2, missing)
    assert not (project / "ran").exists()
    plan = project.sykli("plan", "--explain", "--json")
    assert (plan.code, plan.json["input_coverage"]["cargo_missing_inputs"]) == (2, missing)
    project.task("test", "echo cargo-like", inputs=["README.md"])
    assert project.run().code == 0


@pytest.mark.parametrize("how", ["old time", "old time, no memory", "folder", "shared target"])
def test_changed_bytes_with_an_old_time_do_not_pass(project, tmp_path, how):
    needs("cargo")
    crate(project, ".", "one", code=PASSING)
    project.write(".gitignore", "target\nspare\nCargo.lock\n")
    project.write("spare/lib.rs", FAILING)
    env = {"CARGO_TARGET_DIR": str(tmp_path / "built")} if how == "shared target" else {}
    project.task("check", "cargo check", inputs=["Cargo.toml", "src"], env=env)
    other = type(project).create(tmp_path / "other")
    crate(other, ".", "one", code=FAILING)
    other.task("check", "cargo check", inputs=["Cargo.toml", "src"], env=env)
    assert project.run().code == 0
    if how == "folder":
        shutil.rmtree(project / "src")
        os.rename(project / "spare", project / "src")
    elif not env:
        os.utime(project.write("src/lib.rs", FAILING), LONG_AGO)
    if "no memory" in how:
        shutil.rmtree(project / ".sykli")
    assert (other if env else project).run().tasks["check"]["outcome"] == "failed"


def test_a_file_that_a_warm_build_only_stats_still_counts(project):
    needs("cargo")
    crate(project, ".", "one", code='const _: () = assert!(include_str!("../a b.md").is_empty());')
    project.write(".gitignore", "target\nCargo.lock\n")
    project.write("a b.md")
    project.task("check", "cargo check", inputs=["Cargo.toml", "src"])
    env = {"SYKLI_TRACER": "none"}
    assert project.run(env=env).code == 0
    project.write("a b.md", "text")
    assert project.run(env=env).code == 1


def test_a_rust_program_emits_the_contract(project):
    needs("cargo")
    crate(project, ".", "one", '[features]\nsykli = []\n[[bin]]\nname = "sykli"\npath = "sykli.rs"')
    project.write(".gitignore", "target\n")
    contract = json.dumps({"schema": "sykli-contract.v1", "tasks": [{"name": "a", "run": "true"}]})
    project.write("sykli.rs", f'fn main() {{ print!("{{}}", r#"{contract}"#); }}')
    assert project.run().executed == ["a"]
    project.write("sykli.rs", "fn main() { missing(); }")
    broken = project.sykli("run")
    assert broken.code == 2
    assert "cannot find function" in broken.stderr


def test_a_dependency_that_is_newer_than_the_contract_counts(project):
    needs("cargo", "cargo-fmt")
    project.write("Cargo.toml", '[workspace]\nmembers = ["a", "b"]\nresolver = "2"\n')
    project.write(".gitignore", "target\n")
    crate(project, "a", "a")
    crate(project, "b", "b")
    each(project, {"name": "test", "each": "cargo"})
    crate(project, "a", "a", '[dev_dependencies]\nb = { path = "../b" }\n')
    unobserved = {"SYKLI_TRACER": "none"}
    assert project.run("test:a", env=unobserved).code == 0
    project.write("b/src/lib.rs", FAILING)
    assert project.run("test:a", env=unobserved).code == 1


def test_new_clippy_settings_are_applied(project):
    needs("cargo", "cargo-clippy", "cargo-fmt")
    crate(project, ".", "one", code="pub fn f(_a: u8, _b: u8) {}\n")
    project.write(".gitignore", "target\n")
    each(project, {"name": "clippy", "each": "cargo"})
    assert project.run("clippy").code == 0
    project.write("clippy.toml", "too-many-arguments-threshold = 1\n")
    assert project.run("clippy").code == 1


def test_the_first_receipt_of_each_verifies_although_cargo_writes_the_lockfile(project):
    needs("cargo")
    crate(project, ".", "one")
    project.write(".gitignore", "target\n")
    each(project, {"name": "check", "each": "cargo"})
    verdict = project.verify(project.run())
    assert verdict.code == 0, verdict.stdout
    assert project.run().executed == []
    project.write("Cargo.toml", project.read("Cargo.toml").replace('"one"', '"two"'))
    assert "--locked" in project.run().tasks["check:two"]["stderr"]


@pytest.mark.parametrize("has_program", [False, True])
def test_commands_that_write_the_same_files_become_one_task(project, has_program):
    needs("cargo")
    crate(project, ".", "one", "[features]\nx = []\n")
    project.write("src/main.rs" if has_program else "src/other.rs", "fn main() {}")
    project.write("tests/empty.rs")
    workflow(project, "cargo build", "cargo build --features x", "cargo test")
    names = [task["name"] for task in init(project)[0]]
    assert names == (["test"] if has_program else ["build", "test"])
    assert project.run().code == 0
    assert project.run().executed == []


@pytest.mark.parametrize("some", ["cargo test --doc", "RUSTFLAGS='--cfg loom' cargo test --lib"])
def test_a_command_for_some_tests_does_not_stand_for_all(project, some):
    needs("cargo")
    crate(project, ".", "one")
    workflow(project, some)
    assert "cargo test" in [task.get("run") for task in init(project)[0]]

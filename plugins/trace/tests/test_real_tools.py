"""Real tools with their own caches warm, in tasks that declare no inputs.

SYKLI_TESTS_EDITS is how many breaking edits are really run, shared among the tools.
"""

import json
import math
import os
import random
import shutil
import subprocess
import sys
import sysconfig
import venv
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pytest

from sykli_core.testing import needs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the tracer needs Linux")
EDITS = int(os.environ.get("SYKLI_TESTS_EDITS", "7"))
SEED = os.environ.get("SYKLI_TESTS_SEED", "0")
PACKAGES = f".venv/lib/python{sysconfig.get_python_version()}/site-packages"


@dataclass
class Trial:
    programs: list[str]
    #: They run in parallel.
    tasks: dict[str, str]
    files: dict[str, str]
    #: A source that a new line at its end does not break.
    source: str
    #: Each breaks a task: paths to their new text, or to None for a deletion.
    edits: dict[str, dict[str, str | None]]


CARGO = Trial(
    ["cargo"],
    {"build": "cargo build", "check": "cargo check", "test": "cargo test --tests"},
    {
        ".gitignore": "target\n.env\n",
        "Cargo.toml": '[package]\nname = "a"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/main.rs": 'mod word;\nfn main() { print!("{}", word::WORD); }\n',
        "src/word.rs": 'pub const WORD: &str = "one";\n',
        "build.rs": """fn main() {
    println!("cargo:rerun-if-changed=SCHEMA.md");
    assert_eq!(std::fs::read("SCHEMA.md").unwrap(), b"good");
}
""",
        "SCHEMA.md": "good",
        "tests/all.rs": """#[test]
fn all_good() {
    assert_eq!(include_str!("../assets/banner.txt"), "good");
    assert_eq!(include_str!("../GUIDE.md"), "good");
    assert_eq!(std::fs::read("data/case.txt").unwrap(), b"good");
    assert_eq!(std::fs::read_dir("data").unwrap().count(), 1);
    assert!(std::fs::read(".env").is_err());
}
""",
        "assets/banner.txt": "good",
        "GUIDE.md": "good",
        "data/case.txt": "good",
    },
    "src/main.rs",
    {
        "module": {"src/word.rs": "broken"},
        "new test": {"tests/more.rs": "broken"},
        "embedded file": {"assets/banner.txt": "bad"},
        "embedded prose": {"GUIDE.md": "bad"},
        "fixture": {"data/case.txt": "bad"},
        "new fixture": {"data/more.txt": ""},
        "build script": {"build.rs": "broken"},
        "prose that the build script watches": {"SCHEMA.md": "bad"},
        "new configuration": {".cargo/config.toml": "broken"},
        "new .env": {".env": "A=1"},
    },
)
GO = Trial(
    ["go"],
    {"vet": "go vet ./...", "test": "go test ./..."},
    {
        ".gitignore": ".env\n",
        "go.mod": "module a\n\ngo 1.20\n",
        "inner/inner.go": "package inner\n",
        "a_test.go": """package a

import (
	"embed"
	"os"
	"testing"
)

//go:embed assets
var assets embed.FS

func TestAllGood(t *testing.T) {
	entries, _ := assets.ReadDir("assets")
	banner, _ := assets.ReadFile("assets/banner.md")
	text, _ := os.ReadFile("testdata/case.txt")
	golden, _ := os.ReadFile("testdata/golden.md")
	env, _ := os.ReadFile(".env")
	guide, _ := os.ReadFile("GUIDE.md")
	if string(guide) != "good" {
		t.Fail()
	}
	if len(entries) != 1 || string(banner)+string(text)+string(golden)+string(env) != "good" {
		t.Fail()
	}
}
""",
        "assets/banner.md": "g",
        "testdata/case.txt": "o",
        "testdata/golden.md": "o",
        ".env": "d",
        "GUIDE.md": "good",
    },
    "inner/inner.go",
    {
        "source": {"inner/inner.go": "package inner\n\nvar A int = true\n"},
        "embedded prose": {"assets/banner.md": "bad"},
        "new embedded file": {"assets/more.txt": ""},
        "fixture": {"testdata/case.txt": "bad"},
        "prose fixture": {"testdata/golden.md": "bad"},
        "prose that a cached test opened": {"GUIDE.md": "bad"},
        "new package": {"sub/sub.go": "broken"},
        "new configuration": {"go.work": "broken"},
        ".env": {".env": "bad"},
    },
)


NODE_FILES = {
    ".gitignore": "node_modules\n.eslintcache\n*.tsbuildinfo\ndist\n",
    "package.json": '{"name": "a", "type": "module", "scripts": {"test": "vitest run"}}',
    "node_modules/dep/package.json": '{"name": "dep", "main": "index.js"}',
}
TSC_OPTIONS = {"incremental": True, "noEmit": True, "skipLibCheck": True, "lib": ["es5"]}
TSC = Trial(
    ["tsc"],
    {"types": "tsc"},
    NODE_FILES
    | {
        "tsconfig.json": '{"extends": "./config/base.json", "include": ["src", "lib"]}',
        "config/base.json": json.dumps({"compilerOptions": TSC_OPTIONS}),
        "src/a.ts": 'import { b } from "../lib/b";\nimport { d } from "dep";\n'
        "export const a: number = b + d;\n",
        "lib/b.ts": "export const b = 1;\n",
        "node_modules/dep/index.d.ts": "export declare const d: number;\n",
    },
    "src/a.ts",
    {
        "installed package": {"node_modules/dep/index.d.ts": "export declare const d: string;\n"},
        "import": {"lib/b.ts": 'export const b = "text";\n'},
        "new source": {"src/c.ts": "broken !\n"},
        "base configuration": {"config/base.json": '{"compilerOptions": {"target": "none"}}'},
    },
)
ESLINT = Trial(
    ["eslint"],
    {"lint": "eslint --cache"},
    NODE_FILES
    | {
        "eslint.config.mjs": 'import own from "./config/rules.js";\nimport dep from "dep";\n'
        'export default [{ rules: { "no-debugger": 2, ...own, ...dep } }];\n',
        "config/rules.js": "export default {};\n",
        "node_modules/dep/index.js": "module.exports = {};\n",
        "src/a.js": "var a;\n",
        "lib/b.js": "\n",
    },
    "src/a.js",
    {
        "installed package": {"node_modules/dep/index.js": 'module.exports = { "no-var": 2 };\n'},
        "cached source": {"lib/b.js": "debugger;\n"},
        "new source": {"other/c.js": "debugger;\n"},
        "imported rules": {"config/rules.js": 'export default { "no-var": 2 };\n'},
        "new configuration": {"eslint.config.js": "broken !\n"},
    },
)
VITEST = Trial(
    ["vitest", "npm"],
    {"test": "npm test"},
    NODE_FILES
    | {
        "vitest.config.js": "export default { test: { globals: true } };\n",
        "src/a.ts": "export const a: number = 1;\n",
        "src/a.test.ts": """import { readFileSync } from "node:fs";
import dep from "dep";
import { a } from "./a";
test("all good", () => {
  expect(a).toBe(dep);
  expect(readFileSync("GUIDE.md", "utf8")).toBe("good");
});
""",
        "GUIDE.md": "good",
        "node_modules/dep/index.js": "module.exports = 1;\n",
    },
    "src/a.ts",
    {
        "import": {"src/a.ts": "export const a: number = 2;\n"},
        "import that takes precedence": {"src/a.js": "export const a = 2;\n"},
        "installed package": {"node_modules/dep/index.js": "module.exports = 2;\n"},
        "prose fixture": {"GUIDE.md": "bad"},
        "new test": {"other/b.test.js": "broken !\n"},
        "new configuration": {"vitest.config.ts": "broken !\n"},
    },
)
PYTHON_FILES = {
    ".gitignore": ".venv\n.env\n",
    "lib/__init__.py": "",
    "lib/helper.py": "VALUE = 1\n",
    f"{PACKAGES}/dep/__init__.py": "VALUE = 1\n",
    f"{PACKAGES}/dep/py.typed": "",
    f"{PACKAGES}/dep-1.dist-info/RECORD": "",
    f"{PACKAGES}/tools.pth": sysconfig.get_path("purelib"),
}
PYTEST = Trial(
    [],
    {"test": ".venv/bin/python -m pytest"},
    PYTHON_FILES
    | {
        "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "--disable-plugin-autoload"\n',
        "tests/test_a.py": """from pathlib import Path
import dep
from lib import helper
def test_all_good(tmp_path):
    assert helper.VALUE == dep.VALUE
    assert [path.read_text() for path in Path("data").iterdir()] == ["good"]
    assert Path(".env").read_text() == Path("GUIDE.md").read_text() == "good"
    assert not Path(".env.test").exists()
    (tmp_path / "scratch").write_text(str(id(helper)))
""",
        ".gitignore": ".venv\n.env*\n",
        "data/case.txt": "good",
        "GUIDE.md": "good",
        ".env": "good",
    },
    "lib/helper.py",
    {
        "installed package": {f"{PACKAGES}/dep/__init__.py": "VALUE = 'two'\n"},
        "compiled import": {"lib/helper.py": "VALUE = 22\n"},
        "fixture": {"data/case.txt": "bad"},
        "new fixture": {"data/more.txt": ""},
        "prose fixture": {"GUIDE.md": "bad"},
        "new conftest": {"conftest.py": "broken !"},
        "new configuration": {"pytest.ini": "[pytest]\naddopts = --broken\n"},
        ".env": {".env": "bad"},
        "new .env": {".env.test": ""},
    },
)
MYPY = Trial(
    [],
    {"types": ".venv/bin/python -m mypy"},
    PYTHON_FILES
    | {
        "pyproject.toml": '[tool.mypy]\nfiles = ["app.py"]\n',
        "app.py": "import dep\nfrom lib.helper import VALUE\nA: int = VALUE\nB: int = dep.VALUE\n"
        "def untyped(): pass\n",
    },
    "lib/helper.py",
    {
        "installed package": {f"{PACKAGES}/dep/__init__.py": "VALUE = 'two'\n"},
        "cached import": {"lib/helper.py": "VALUE = 'text'\n"},
        "deleted import": {"lib/helper.py": None},
        "new stub": {"lib/helper.pyi": "VALUE: str\n"},
        "new configuration": {"mypy.ini": "[mypy]\nfiles = app.py\nstrict = True\n"},
    },
)
TRIALS = {
    "cargo": CARGO,
    "go": GO,
    "tsc": TSC,
    "eslint": ESLINT,
    "vitest": VITEST,
    "pytest": PYTEST,
    "mypy": MYPY,
}


@pytest.fixture(autouse=True)
def temporary_folder(tmp_path, monkeypatch):
    """The project lies in this pytest's own, and what holds a checkout is never a cache."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))


def apply(project, changes):
    for path, text in changes.items():
        if text is None:
            (project / path).unlink(missing_ok=True)
            with suppress(OSError):
                (project / path).parent.rmdir()
        else:
            project.write(path, text)


@contextmanager
def edited(project, changes):
    before = {path: project.read(path) if (project / path).exists() else None for path in changes}
    apply(project, changes)
    yield
    apply(project, before)


def by_hand(project, trial):
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR")}
    command = " && ".join(trial.tasks.values())
    return subprocess.run(command, shell=True, cwd=project.root, env=kept, capture_output=True)


def misses(project):
    plan = project.sykli("plan", "--explain", "--json").json
    return [each for each in plan["explanations"] if each["cache"]["status"] != "available"]


def passes(project):
    run = project.run("--jobs", "3")
    assert run.code == 0, run.stderr
    return run


def set_up(project, trial):
    needs(*trial.programs)
    if not trial.programs:
        venv.create(project / ".venv", symlinks=True)
    apply(project, trial.files | {"README.md": "Prose.\n"})
    if trial is GO:  # Go caches no test whose files are under two seconds old.
        for path in trial.files:
            os.utime(project / path, (1e9, 1e9))
    for name, command in trial.tasks.items():
        project.task(name, command)
    warming = by_hand(project, trial)
    assert warming.returncode == 0, warming
    project.commit()


@pytest.mark.parametrize("tool", TRIALS)
def test_no_breaking_edit_is_a_hit_and_no_harmless_one_reruns(project, tool):
    set_up(project, trial := TRIALS[tool])
    assert {task["evidence"] for task in passes(project).tasks.values()} == {"trace"}
    assert misses(project) == []
    assert by_hand(project, trial).returncode == 0
    assert misses(project) == []
    project.write("README.md", "Edited prose.\n")
    assert passes(project).executed == []

    # `plan` learns nothing, so one edit cannot help with the next.
    wrong_hits = []
    for name, changes in trial.edits.items():
        with edited(project, changes):
            wrong_hits += [name] * (not misses(project))
    assert wrong_hits == []
    assert misses(project) == []

    chance, count = random.Random(SEED + tool), math.ceil(EDITS / len(TRIALS))
    names = chance.sample(list(trial.edits), len(trial.edits))
    for turn in range(count):
        name = names[turn % len(names)]
        if turn and chance.random() < 0.5:  # The trace is then of another state of the caches.
            project.write(trial.source, project.read(trial.source) + "\n")
            if chance.random() < 0.5:
                assert by_hand(project, trial).returncode == 0
        passes(project)
        with edited(project, trial.edits[name]):
            if chance.random() < 0.3:
                assert by_hand(project, trial).returncode != 0, name
            assert project.run().code == 1, name


def test_prose_counts_that_ruff_has_in_its_cache(project):
    command = f"{sys.executable} -m ruff format --preview --check"
    apply(project, {"ruff.toml": "", "README.md": "```python\nx = 1\n```\n"})
    project.task("format", command)
    subprocess.run(command, shell=True, cwd=project.root, check=True)
    passes(project)
    project.write("README.md", "```python\nx=1\n```\n")
    assert project.run().code == 1


def test_init_leaves_it_to_the_trace_whether_ruff_formats_prose(project):
    settings = '[project]\nname = "a"\ndependencies = ["ruff"]\n[tool.ruff.format]\n'
    apply(project, {"pyproject.toml": settings, "a.py": "", "README.md": "Prose.\n"})
    assert project.sykli("init").code == 0
    tasks = {task["name"]: task for task in json.loads(project.read("sykli.json"))["tasks"]}
    assert "inputs" not in tasks["format"]


def test_cargo_tasks_that_share_a_new_build_folder_are_all_stored(project):
    set_up(project, CARGO)
    shutil.rmtree(project / "target")
    passes(project)
    assert misses(project) == []


def test_a_clean_build_is_reused_beside_the_caches_that_it_left(project):
    needs("cargo")
    apply(project, {name: CARGO.files[name] for name in (".gitignore", "Cargo.toml")})
    project.write("src/lib.rs")
    project.task("build", "cargo clean && cargo build")
    project.shell("cargo build")
    passes(project)
    assert misses(project) == []
    project.write("target/debug/mine")
    assert len(misses(project)) == 1


def test_ccache_hides_no_header_and_causes_no_rerun(project, tmp_path):
    needs("ccache", "cc")
    apply(project, {".gitignore": "a.o", "a.c": '#include "a.h"\n', "a.h": "int a;\n"})
    command = f"CCACHE_DIR={tmp_path}/ccache ccache cc -c a.c"
    project.task("compile", "ccache cc -c a.c", env={"CCACHE_DIR": f"{tmp_path}/ccache"})
    assert project.shell(command).code == 0
    passes(project)
    assert project.shell(command).code == 0
    assert misses(project) == []
    project.write("a.h", "broken\n")
    assert project.run().code == 1


def test_a_program_that_cargo_built_is_never_stale_or_missing(project):
    needs("cargo")
    apply(project, CARGO.files)
    project.task("build", "cargo build")
    project.task("use", "target/debug/a > said", after=["build"], reuse=False)
    project.write(".gitignore", "target\nsaid\n")
    subprocess.run(["cargo", "generate-lockfile"], cwd=project.root, check=True)
    project.commit()

    def says():
        passes(project)
        return project.read("said")

    assert says() == "one"
    with edited(project, {"src/word.rs": 'pub const WORD: &str = "two";\n'}):
        assert says() == "two"
    assert says() == "one"
    (project / "target/debug/a").unlink()
    assert says() == "one"
    shutil.rmtree(project / "target")
    assert says() == "one"


def test_what_tsc_skips_emitting_is_not_taken_for_built(project):
    needs("tsc")
    options = TSC_OPTIONS | {"noEmit": False, "outDir": "dist", "tsBuildInfoFile": "a.tsbuildinfo"}
    settings = json.dumps({"compilerOptions": options, "files": ["a.ts"]})
    apply(project, NODE_FILES | {"tsconfig.json": settings, "a.ts": "const a = 1;\n"})
    project.task("build", "tsc")
    assert by_hand(project, TSC).returncode == 0
    passes(project)
    shutil.rmtree(project / "dist")
    (project / "a.tsbuildinfo").unlink()
    passes(project)
    assert (project / "dist/a.js").exists()


@pytest.mark.parametrize("path", [".coverage", "a.egg-info/PKG-INFO", "a.coverprofile"])
def test_what_one_tool_leaves_for_another_counts(project, path):
    apply(project, {".gitignore": path, "requirements.txt": "", "go.mod": "", path: "good"})
    project.task("t", f"grep good {path}")
    passes(project)
    project.write(path, "bad")
    assert project.run().code == 1


def test_a_fixture_counts_although_it_is_named_like_scratch(project):
    apply(project, {"requirements.txt": "", "data/.mypy_cache": "good"})
    project.task("t", "grep good data/.mypy_cache", inputs=["requirements.txt"])
    project.commit()
    passes(project)
    project.write("data/.mypy_cache", "bad")
    assert project.run().code == 1


def test_a_folder_that_is_named_with_a_slash_is_made_by_the_task(project):
    project.write(".gitignore", "made\nmoved\n")
    code = "import os; os.mkdir('made/'); os.mkdir('a'); os.rename('a/', 'moved/')"
    project.task("make", f'{sys.executable} -c "{code}"; echo 1 | tee made/a moved/a')
    passes(project)
    shutil.rmtree(project / "made")
    shutil.rmtree(project / "moved")
    assert passes(project).cached == ["make"]
    assert project.read("made/a") == project.read("moved/a") == "1\n"


@pytest.mark.parametrize(
    "command", ["rm b/other; cat b/lib; rm b/lib; echo 2 > b/lib", "cat b/lib; rm b/other"]
)
def test_removing_one_hard_link_is_no_edit_of_the_other(project, command):
    project.write(".gitignore", "b\n")
    os.link(project.write("b/lib", "1"), project / "b/other")
    project.task("build", command)
    assert project.verify(passes(project)).code == 0
    assert misses(project) == []


def test_documentation_that_cargo_wrote_earlier_spoils_no_pass(project):
    needs("cargo")
    apply(project, {name: CARGO.files[name] for name in (".gitignore", "Cargo.toml")})
    project.write("src/lib.rs", "pub fn one() {}\n")
    assert project.shell("cargo doc").code == 0
    project.write("src/lib.rs", "pub fn two() {}\n")
    project.task("docs", "cargo doc")
    assert project.verify(passes(project)).code == 0
    assert misses(project) == []


def test_a_resolver_counts_only_what_it_seeks_above_the_checkout(project):
    needs("vitest", "bun")
    apply(project, {".gitignore": "node_modules\n", "vitest.config.mts": "export default {}"})
    project.write("a.test.ts", 'test("a", () => {})')
    project.task("test", "vitest run --globals")
    project.task("list", """bun -e 'require("fs").readdirSync("..")'""")
    passes(project)
    (project.root.parent / "unrelated").touch()
    assert [each["task"] for each in misses(project)] == ["list"]
    (project.root.parent / "tsconfig.json").write_text("{}")
    assert {each["task"] for each in misses(project)} == {"list", "test"}


@pytest.mark.parametrize("is_edit", [False, True])
def test_an_install_elsewhere_that_links_a_package_is_no_edit(project, tmp_path, is_edit):
    project.write(".gitignore", "node_modules\n")
    package = project.write("node_modules/dep/index.js", "1")
    os.mkfifo(gate := tmp_path / "gate")
    project.task("test", f"cat node_modules/dep/index.js {gate}")

    def install():
        with gate.open("w"):
            package.write_text("2") if is_edit else os.link(package, tmp_path / "linked")

    with ThreadPoolExecutor() as pool:
        pool.submit(install)
        assert bool(passes(project).tasks["test"].get("not_stored")) == is_edit


def test_a_report_that_is_too_private_to_store_reruns_nothing(project):
    """As c8 leaves one: under a new name each time, and closed to others."""
    project.write(".gitignore", "coverage\n")
    project.task("lint", "ls")
    report = "rm -rf coverage/tmp; mkdir -p coverage/tmp; mktemp -p coverage/tmp"
    project.task("test", f"ls; {report}; ls coverage coverage/tmp", after=["lint"])
    passes(project)
    for _ in range(2):
        assert misses(project) == []
        assert project.run("test", "--force").code == 0
    shutil.rmtree(project / "coverage")
    assert [each["task"] for each in misses(project)] == ["test"]


@pytest.mark.parametrize(("call", "reruns"), [("os.stat", False), ("open", True)])
def test_a_front_page_in_restructured_text_is_prose(project, call, reruns):
    project.write("README.rst", "One.")
    project.task("test", f"{sys.executable} -c \"import os; {call}('README.rst')\"")
    passes(project)
    project.write("README.rst", "Another.")
    assert bool(misses(project)) == reruns


@pytest.mark.parametrize("record", ["", ".cache/x", "node_modules/.cache/x", "../x"])
def test_node_only_passes_prose_by_unless_it_may_have_a_record_of_it(project, record):
    needs("node")
    apply(
        project, {"README.md": "Prose.", ".gitignore": ".cache\nnode_modules", "package.json": "{}"}
    )
    project.write("node_modules/glob/index.js", "fs.statSync('README.md')")
    project.write(record or "unused", "the size and date that a run by hand saw")
    reading = f"; fs.readFileSync('{record}')" if record else ""
    project.task("test", f"node -e \"require('glob'){reading}\"")
    passes(project)
    project.write("README.md", "Other prose.")
    assert bool(misses(project)) == bool(record)


def test_an_empty_folder_that_another_task_leaves_reruns_nothing(project):
    project.task("lint", "ls -A")
    project.task("test", "mkdir -p .benchmarks", after=["lint"])
    passes(project)
    assert misses(project) == []
    project.write(".benchmarks/a.py")
    assert "lint" in [each["task"] for each in misses(project)]


@pytest.mark.parametrize(
    ("added", "is_meanwhile"),
    [("word/index.js", True), (".bin/node", False), (".cache/generated.js", False)],
)
def test_a_folder_that_is_made_for_a_cache_holds_no_packages(project, added, is_meanwhile):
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
    passes(project)
    assert misses(project) == []
    project.write(f"node_modules/{added}")
    assert "lint" in [each["task"] for each in misses(project)]


def test_a_task_that_runs_no_node_minds_an_empty_folder_of_packages(project):
    project.task("bare", "test ! -e node_modules")
    passes(project)
    (project / "node_modules").mkdir()
    assert project.run().code == 1

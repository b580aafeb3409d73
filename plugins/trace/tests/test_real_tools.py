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
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pytest

from sykli_core.testing import needs

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the tracer needs Linux"),
    pytest.mark.usefixtures("temporary_folder"),
]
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
def test_no_breaking_edit_is_a_hit_and_no_harmless_one_reruns(project, passes, misses, tool):
    set_up(project, trial := TRIALS[tool])
    assert {task["evidence"] for task in passes().tasks.values()} == {"trace"}
    assert misses() == []
    assert by_hand(project, trial).returncode == 0
    assert misses() == []
    project.write("README.md", "Edited prose.\n")
    assert passes().executed == []

    # `plan` learns nothing, so one edit cannot help with the next.
    wrong_hits = []
    for name, changes in trial.edits.items():
        with edited(project, changes):
            wrong_hits += [name] * (not misses())
    assert wrong_hits == []
    assert misses() == []

    # By hand a tool may be wrong: Python misses a second edit of one size within a second.
    chance, count = random.Random(SEED + tool), math.ceil(EDITS / len(TRIALS))
    names = chance.sample(list(trial.edits), len(trial.edits))
    for turn in range(count):
        name = names[turn % len(names)]
        if turn and chance.random() < 0.5:  # The trace is then of another state of the caches.
            project.write(trial.source, project.read(trial.source) + "\n")
            if chance.random() < 0.5:
                by_hand(project, trial)
        passes()
        with edited(project, trial.edits[name]):
            if chance.random() < 0.3:
                by_hand(project, trial)
            assert project.run().code == 1, name


def test_cargo_tasks_that_share_a_new_build_folder_are_all_stored(project, passes, misses):
    set_up(project, CARGO)
    shutil.rmtree(project / "target")
    passes()
    assert misses() == []


def test_a_clean_build_is_reused_beside_the_caches_that_it_left(project, passes, misses):
    needs("cargo")
    apply(project, {name: CARGO.files[name] for name in (".gitignore", "Cargo.toml")})
    project.write("src/lib.rs")
    project.task("build", "cargo clean && cargo build")
    project.shell("cargo build")
    passes()
    assert misses() == []
    project.write("target/debug/mine")
    assert len(misses()) == 1


def test_a_program_that_cargo_built_is_never_stale_or_missing(project, passes):
    needs("cargo")
    apply(project, CARGO.files)
    project.task("build", "cargo build")
    project.task("use", "target/debug/a > said", after=["build"], reuse=False)
    project.write(".gitignore", "target\nsaid\n")
    subprocess.run(["cargo", "generate-lockfile"], cwd=project.root, check=True)
    project.commit()

    def says():
        passes()
        return project.read("said")

    assert says() == "one"
    with edited(project, {"src/word.rs": 'pub const WORD: &str = "two";\n'}):
        assert says() == "two"
    assert says() == "one"
    (project / "target/debug/a").unlink()
    assert says() == "one"
    shutil.rmtree(project / "target")
    assert says() == "one"


def test_what_tsc_skips_emitting_is_not_taken_for_built(project, passes):
    needs("tsc")
    options = TSC_OPTIONS | {"noEmit": False, "outDir": "dist", "tsBuildInfoFile": "a.tsbuildinfo"}
    settings = json.dumps({"compilerOptions": options, "files": ["a.ts"]})
    apply(project, NODE_FILES | {"tsconfig.json": settings, "a.ts": "const a = 1;\n"})
    project.task("build", "tsc")
    assert by_hand(project, TSC).returncode == 0
    passes()
    shutil.rmtree(project / "dist")
    (project / "a.tsbuildinfo").unlink()
    passes()
    assert (project / "dist/a.js").exists()


def test_documentation_that_cargo_wrote_earlier_spoils_no_pass(project, passes, misses):
    needs("cargo")
    apply(project, {name: CARGO.files[name] for name in (".gitignore", "Cargo.toml")})
    project.write("src/lib.rs", "pub fn one() {}\n")
    assert project.shell("cargo doc").code == 0
    project.write("src/lib.rs", "pub fn two() {}\n")
    project.task("docs", "cargo doc")
    assert project.verify(passes()).code == 0
    assert misses() == []

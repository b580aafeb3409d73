"""What `init` writes for JavaScript projects."""

import json
import os

import pytest

from sykli_core import load
from sykli_core.testing import needs

COPY = "mkdir -p dist && cp src.js dist/index.js"


def package(project, folder, **fields):
    project.write(f"{folder}/package.json", json.dumps({"version": "1.0.0", **fields}))


def init(project, *steps):
    """The tasks as they are expanded, and what `init` said. `steps` are those of CI."""
    if steps:
        job = {"runs-on": "ubuntu-latest", "steps": [{"run": step} for step in steps]}
        workflow = {"on": "pull_request", "jobs": {"check": job}}
        project.write(".github/workflows/ci.yml", json.dumps(workflow))
    done = project.sykli("init", "--force")
    assert done.code == 0, done.stderr
    return load(folder=project.root).graph.tasks, done.stdout


def edges(tasks):
    return {name: sorted(task.after) for name, task in tasks.items()}


def workspace(project, **scripts):
    tools = dict.fromkeys(("turbo", "nx", "lerna", "eslint"), "1")
    package(project, ".", workspaces=["p/*"], scripts=scripts, devDependencies=tools)
    project.write(".gitignore", "dist\n")
    package(project, "p/base", name="base", main="dist/index.js", scripts={"build": COPY})
    project.write("p/base/src.js", "good")
    scripts = {"test": "grep good ../base/dist/index.js", "e2e": "true"}
    package(project, "p/app", name="app", scripts=scripts, dependencies={"base": "*"})
    package(project, "p/leaf", name="leaf", scripts={"test": "true"})


def test_an_edit_reruns_a_package_and_its_dependants_on_the_right_build(project):
    needs("npm")
    workspace(project, test="turbo run test")
    tasks, _ = init(project)
    assert edges(tasks) == {"build:base": [], "test:app": ["build:base"], "test:leaf": []}
    assert project.verify(project.run()).code == 0
    project.write("p/base/src.js", "bad")
    broken = project.run()
    assert (broken.code, sorted(broken.executed)) == (1, ["build:base", "test:app"])
    project.write("p/base/src.js", "good")
    assert project.run().executed == []
    assert project.read("p/base/dist/index.js") == "good"


def test_a_large_workspace_needs_few_lines(project):
    package(project, ".", workspaces=["p/*"])
    scripts = dict.fromkeys(("build", "lint", "test", "typecheck"), "true")
    for n in range(25):
        package(project, f"p/{n}", name=f"p{n}", scripts=scripts, dependencies={f"p{n // 2}": "*"})
    tasks, _ = init(project)
    assert (len(tasks), edges(tasks)["test:p9"]) == (100, ["build:p4", "build:p9"])
    assert len(project.read("sykli.json").splitlines()) < 40


ALL = "build:base test:app test:leaf"


@pytest.mark.parametrize(
    ("steps", "names"),
    [
        (["npm ci", "npm test --workspaces --if-present"], ALL),
        (["npm test -w p/leaf"], "test:leaf"),
        (["npm test -w leaf", "npm run test -w app"], ALL),
        (["pnpm -r --filter '!app' test"], "test:leaf"),
        (["pnpm --filter ...base test"], "build:base test:app"),
        (["yarn workspace leaf test"], "test:leaf"),
        (["bun run --filter 'le*' test"], "test:leaf"),
        (["npx nx affected -t test e2e --base=main"], f"{ALL} e2e:app"),
        (["npx lerna run test --scope leaf"], "test:leaf"),
        (["npm run all"], f"{ALL} e2e:app eslint"),
        (["npm run piped"], "build:base piped"),
    ],
)
def test_ci_chooses_the_scripts_and_the_packages(project, steps, names):
    everything = "npm test -ws --if-present && npm run e2e -w app && eslint ."
    workspace(project, all=everything, piped="npm test -ws | cat")
    assert sorted(init(project, *steps)[0]) == sorted(names.split())


def test_a_single_package_gets_plain_entries_with_cis_flags(project):
    scripts = {"test": "t", "check": "tsc", "build": "b", "size": "s"}
    package(project, ".", scripts=scripts, devDependencies={"typescript": "5"})
    project.write("node_modules/.bin/tsc").chmod(0o755)
    steps = ("npm run build", "npm test -- --ci", "npm run check", "npx tsc -p e2e", "npx cowsay")
    tasks, said = init(project, *steps)
    assert {name: (task.run, task.after) for name, task in tasks.items()} == {
        "build": ("npm run build", ()),
        "test": ("npm run test -- --ci", ("build",)),
        "check": ("npm run check", ("build",)),
        "tsc": ("npx --no-install tsc -p e2e", ("build",)),
    }
    assert ("cowsay" in said, "want run: size" in said) == (True, True), said


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("eslint --fix .", "fixes files"),
        ("npm run inner", "fixes files"),
        ("jest --watchAll", "keeps running"),
        ("tsc && changeset publish", "publishes"),
        ("npm ci && eslint .", "installs packages"),
        ("eslint --fix-dry-run . && jest --watchAll=false", None),
    ],
)
def test_a_script_that_is_no_check_is_named_and_left_out(project, text, reason):
    package(project, ".", scripts={"test": "t", "lint": text, "inner": "prettier -w ."})
    tasks, said = init(project)
    assert ("lint" in tasks, f"{reason}: lint" in said) == (not reason, bool(reason))


def test_turbos_tasks_edges_outputs_and_variables_are_taken(project):
    workspace(project, codegen="true")
    scripts = {"test": "true", "build": "true", "dev": "true", "deploy": "true"}
    package(project, "p/leaf", name="leaf", scripts=scripts)
    own = '{"outputs": ["$TURBO_EXTENDS$", "a.json", "$TURBO_ROOT$/out"], "cache": false}'
    project.write("p/leaf/turbo.json", f'{{"extends": ["//"], "tasks": {{"build": {own}}}}}')
    project.write(
        "turbo.json",
        """{ // A comment, and a trailing comma.
          "$schema": "https://example.com//schema.json",
          "globalEnv": ["REGION", "CI"], "globalPassThroughEnv": ["TOKEN"],
          "pipeline": {
            "//#codegen": {},
            "build": {"dependsOn": ["^build", "//#codegen"], "outputs": ["dist", "!dist/tmp/**"]},
            "transit": {"dependsOn": ["^transit", "build"]},
            "test": {"dependsOn": ["transit"], "env": ["API_*"]},
            "app#e2e": {"dependsOn": ["leaf#test", "biuld"], "passThroughEnv": ["DISPLAY"]},
            "dev": {"persistent": true}, "deploy": {},
          }}""",
    )
    tasks, said = init(project, "npx turbo run test e2e")
    assert edges(tasks) == {
        "codegen": [],
        "build:base": ["codegen"],
        "build:leaf": ["codegen"],
        "test:app": ["build:base", "codegen"],
        "test:leaf": ["build:leaf"],
        "e2e:app": ["test:leaf"],
        "dev:leaf": [],
    }
    assert "names no task: biuld" in said
    base, leaf, test = tasks["build:base"], tasks["build:leaf"], tasks["test:app"]
    assert (base.outputs, base.reuse) == (("dist/**", "!dist/tmp/**"), True)
    assert (leaf.outputs, leaf.reuse) == ((*base.outputs, "a.json*"), False)
    assert ({"REGION", "API_*"} <= set(test.inherit), test.env["CI"]) == (True, "true")
    assert {"TOKEN", "DISPLAY"} <= set(tasks["e2e:app"].pass_env)
    assert all(each in said for each in ("publishes: deploy", "$TURBO_ROOT$/out"))


def test_servers_and_fixers_get_entries_that_no_bare_run_includes(project):
    workspace(project, dev="turbo run dev --concurrency 20", format="prettier --write .")
    scripts = {"test": "true", "dev": "vite", "format": "prettier --check ."}
    package(project, "p/app", name="app", scripts=scripts, dependencies={"base": "*"})
    tasks, _ = init(project)
    others = {name: task for name, task in tasks.items() if not task.is_check}
    assert [task.workdir for task in others.values()] == ["p/app", None]
    assert others["dev:app"].service and others["dev:app"].after == ("build:base",)
    assert [task.command for task in others.values() if task.fixes] == ["npm run format"]


def test_nx_defaults_are_taken_and_its_plugins_targets_are_left_to_it(project):
    workspace(project)
    defaults = {
        "build": {"outputs": ["{projectRoot}/dist"], "inputs": [{"env": "MODE"}]},
        "test": {"dependsOn": [{"target": "build", "dependencies": True}, "e2e"]},
    }
    project.write("nx.json", json.dumps({"targetDefaults": defaults}))
    tasks, _ = init(project, "npx nx affected -t test")
    assert edges(tasks)["test:app"] == ["build:base", "e2e:app"]
    assert (tasks["build:base"].outputs, tasks["build:base"].inherit[-1]) == (("dist/**",), "MODE")
    project.write("nx.json", '{"plugins": ["@nx/jest/plugin"]}')
    assert init(project)[0]["nx-test"].run == "npx --no-install nx run-many -t test"


def test_the_placeholder_test_script_is_no_check(project):
    package(project, ".", scripts={"test": 'echo "Error: no test specified" && exit 1'})
    done = project.sykli("init")
    assert (done.code, "none of the scripts" in done.stderr) == (1, True)


def test_incremental_typescript_gets_its_output_back_and_sees_old_files(project):
    needs("npm", "tsc")
    options = {"composite": True, "outDir": "dist", "rootDir": "src", "lib": ["es5"], "types": []}
    project.write("tsconfig.json", json.dumps({"compilerOptions": options, "include": ["src"]}))
    project.write(".gitignore", "dist\n*.tsbuildinfo\n")
    package(project, ".", scripts={"build": "tsc -b"})
    project.write("src/a.ts", "export const a: number = 1;")
    init(project)
    assert project.run().code == 0
    (project / "dist/a.js").unlink()
    assert project.run().cached == ["build"]
    assert "1" in project.read("dist/a.js")
    os.utime(project.write("src/a.ts", "export const a: string = 1;"), (1e9, 1e9))
    assert project.run().code == 1


def test_init_says_when_a_linter_will_see_syklis_files(project):
    package(project, ".", scripts={"lint": "biome check"})
    assert "exclude sykli.json and .sykli" in init(project)[1]
    package(project, ".", scripts={"lint": "prettier -c src"})
    assert ".prettierignore" not in init(project)[1]
    package(project, ".", scripts={"lint": "prettier -c ."})
    project.write(".prettierignore", "dist\r\n.sykli")
    assert "wrote: .prettierignore" in init(project)[1]
    assert ".prettierignore" not in init(project)[1]
    assert (project / ".prettierignore").read_bytes() == b"dist\r\n.sykli\r\nsykli.json\r\n"


def test_a_type_check_waits_for_the_builds_that_it_imports(project):
    workspace(project)
    package(project, "p/app", scripts={"typecheck": "tsc"})
    project.write("p/app/index.ts", 'import { a } from "base/a";')
    assert init(project)[0]["typecheck:p/app"].after == ("build:base",)


def test_a_runner_that_only_ci_installs_is_taken_apart(project):
    workspace(project)
    package(project, ".", workspaces=["p/*"])
    project.write("turbo.json", '{"tasks": {"build": {}, "test": {"dependsOn": ["^build"]}}}')
    tasks, _ = init(project, "npm i -g turbo", "turbo run test")
    assert edges(tasks) == {"build:base": [], "test:app": ["build:base"], "test:leaf": []}
    _, said = init(project, "turbo run build", "turbo boundaries")
    assert "turbo boundaries" in said


def test_a_fixer_that_ci_follows_with_git_diff_is_no_dependency(project):
    workspace(project)
    package(project, "p/leaf", name="leaf", scripts={"test": "true", "headers": "add-headers"})
    tasks = {"headers": {}, "test": {"dependsOn": ["headers"]}}
    project.write("turbo.json", json.dumps({"tasks": tasks}))
    tasks, output = init(project, "turbo run headers", "git diff --exit-code", "turbo run test")
    assert sorted(tasks) == ["test:app", "test:leaf"]
    assert "since it fixes files: headers" in output


def test_a_root_script_may_give_options_to_the_script_of_its_own_name(project):
    workspace(project, build="turbo run build --filter=base")
    project.write("turbo.json", json.dumps({"tasks": {"build": {}}}))
    assert list(init(project, "npm run build")[0]) == ["build:base", "test:app", "test:leaf"]


def test_the_tests_before_an_upload_are_kept(project):
    package(project, ".", scripts={"test": "node --test && codecov && node --test more"})
    tasks, _ = init(project, "npm test")
    assert [task.command for task in tasks.values()] == ["node --test"]


def test_a_check_follows_the_builds_that_an_earlier_step_of_ci_needed(project):
    workspace(project)
    tasks = {"build": {}, "test": {"dependsOn": ["^build"]}, "e2e": {}}
    project.write("turbo.json", json.dumps({"tasks": tasks}))
    assert edges(init(project, "turbo run test", "turbo run e2e")[0])["e2e:app"] == ["build:base"]
    assert edges(init(project, "turbo run e2e", "turbo run test")[0])["e2e:app"] == []


def test_oxfmt_is_told_to_pass_over_the_contract(project):
    package(project, ".", scripts={"lint": "oxfmt --check", "test": "true"})
    init(project)
    assert "sykli.json" in project.read(".prettierignore")


def test_a_tools_passing_copy_of_its_settings_reruns_no_other_task(project):
    package(project, ".")
    project.task("lint", "ls")
    project.run()
    project.write("tsconfig.vitest-temp.json")
    project.write("tsup.config.bundled_x1.mjs")
    assert project.run().cached == ["lint"]


def test_a_build_follows_those_of_its_dependencies_although_turbo_does_not_say_so(project):
    workspace(project)
    package(project, "p/app", name="app", scripts={"build": "true"}, dependencies={"base": "*"})
    project.write("turbo.json", json.dumps({"tasks": {"build": {}}}))
    assert edges(init(project, "turbo run build")[0])["build:app"] == ["build:base"]


@pytest.mark.parametrize(("version", "key"), [("^1.9.4", "include"), ("2.1.0", "includes")])
@pytest.mark.parametrize("others", [[], [{"linter": {"enabled": False}}]])
def test_biome_is_told_to_pass_over_syklis_files(project, version, key, others):
    package(project, ".", scripts={"lint": "biome ci"}, devDependencies={"@biomejs/biome": version})
    before = {"$schema": "a", **({"overrides": others} if others else {}), "root": True}
    project.write("biome.json", json.dumps(before, indent="\t"))
    assert "wrote: biome.json" in init(project)[1]
    assert "iome" not in init(project)[1]
    own = {key: ["sykli.json", ".sykli/**"], "formatter": {"enabled": False}}
    assert json.loads(project.read("biome.json")) == before | {"overrides": [own, *others]}


SCRIPTS = {
    "build": "tsc",
    "lint": "eslint",
    "test": "vitest",
    "bench": "node bench.js",
    "e2e": "playwright test",
    "cover": "c8 report",
    "posttest:all": "npx npm@latest audit",
    "test:all": "npm run build && mocha",
}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["npm run lint"], {"lint": [], "test": []}),
        (
            ["npm test", "npm run e2e", "npm run cover", "npm run bench", "npm run test:all"],
            {"test": []},
        ),
        (["npx json -I -f package.json", "node tools/pin-vite.js", "npm test"], {"test": []}),
        (["npx run-s lint test"], {"lint": [], "test": []}),
        (["npm run build", "A=1 npm run build -- -x"], {"build": [], "test": ["build"]}),
        (["npm run build", "if true; then npm test; fi"], {"build": [], "test": ["build"]}),
        (["cd docs && npm run build", "npm test"], {"test": []}),
    ],
)
def test_the_contract_holds_the_tests_and_only_what_checks(project, monkeypatch, steps, expected):
    needs("npm")
    monkeypatch.setenv("HOME", str(project.root))
    for name in ("PLAYWRIGHT_BROWSERS_PATH", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    package(project, ".", scripts=SCRIPTS, devDependencies={"json": "1", "run-s": "1"})
    package(project, "docs", scripts={"build": "vitepress"}, dependencies={"vitepress": "1"})
    project.write("docs/package-lock.json", "{}")
    assert edges(init(project, *steps)[0]) == expected


def test_a_build_that_a_check_runs_comes_before_the_other_checks(project):
    package(project, ".", scripts={"build": "tsc", "lint": "publint", "test": "npm run build"})
    assert edges(init(project, "npm run lint", "npm test")[0])["lint"] == ["build"]


def test_cspell_is_told_to_pass_over_syklis_files(project):
    package(project, ".", scripts={"lint": "cspell ."})
    project.write("cspell.json", '{\r\n  // Ours\r\n  "words": []\r\n}\r\n')
    assert "wrote: cspell.json" in init(project)[1]
    lines = (project / "cspell.json").read_bytes().split(b"\r\n")
    assert lines.pop(-4) == b"  // Ours"
    own = {"filename": ["sykli.*", ".sykli/**"], "enabled": False}
    word = {"filename": "**", "words": ["sykli"]}
    assert json.loads(b"".join(lines)) == {"overrides": [own, word], "words": []}

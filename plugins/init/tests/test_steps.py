"""What `init` takes from workflows, tox, pre-commit and justfiles, and what it leaves out."""

import json
import os
import textwrap

import pytest

from sykli_core.testing import needs


@pytest.fixture
def init(project, tmp_path):
    """Runs `init`, and gives the entries by name and the list of what was left out."""
    (folder := tmp_path / "bin").mkdir()
    for name in ("checker", "linter", "just", "deno", "bundle"):
        (folder / name).write_text("#!/bin/sh\n")
        (folder / name).chmod(0o755)

    def run(**files):
        for name, text in files.items():
            project.write(f".github/workflows/{name}.yml", textwrap.dedent(text))
        done = project.sykli("init", env={"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"})
        assert done.code == 0, done.stderr
        tasks = json.loads(project.read("sykli.json"))["tasks"]
        return {task.pop("name"): task for task in tasks}, done.stdout

    return run


def steps(*scripts, **job):
    listed = [each if isinstance(each, dict) else {"run": each} for each in scripts]
    return json.dumps({"on": ["pull_request"], "jobs": {"a": {"steps": listed, **job}}})


def commands(tasks):
    return [task["run"] for task in tasks.values() if "run" in task]


def test_a_script_is_split_with_its_folders_and_variables(project, init):
    project.write("web/app/a")
    tasks, output = init(
        ci="""
        on: {pull_request: }
        env: {LEVEL: 3.10, FORCE_COLOR: 1}
        defaults: {run: {working-directory: web}}
        jobs:
          a:
            steps:
              - uses: actions/checkout@v4
              - run: |
                  sudo apt-get install -y x  # checker test
                  echo "checker test; checker lint"
                  echo "EXTRA=1" >> $GITHUB_ENV
              - run: |
                  (cd app && MODE=a checker test --level "$LEVEL" \\
                     -k 'a; b' *.txt)
                  linter --root ${{ github.workspace }} | tee log
        """,
        push="on: push\njobs: {a: {steps: [run: checker build]}}",
    )
    env = {"LEVEL": "3.10", "EXTRA": "1"}
    assert tasks == {
        "test": {
            "run": "checker test --level \"3.10\" -k 'a; b' *.txt",
            "workdir": "web/app",
            "env": env | {"MODE": "a"},
            "ecosystem": "shell",
        },
        "lint": {"run": "linter --root ..", "workdir": "web", "env": env, "ecosystem": "shell"},
    }
    assert "does not:" not in output


def test_a_matrix_gives_the_stable_linux_entry_for_each_piece_of_work(init):
    tasks, output = init(
        ci="""
        on: pull_request
        jobs:
          a:
            runs-on: ${{ matrix.os }}
            strategy:
              matrix:
                os: [windows-latest, ubuntu-latest]
                lang: [nightly, 3.9, 3.10]
                package: [one, two, three]
                exclude: [package: three]
                include: [{lang: 3.10, strict: true}]
            steps:
              - run: checker test ${{ matrix.package }} --on=${{ matrix.lang }}
              - run: linter ${{ matrix.strict && '--strict' || '' }}
                if: runner.os == 'linux' && !startsWith(matrix.lang, 'night')
              - run: checker fmt
                if: ${{ github.event_name != 'pull_request' }}
              - run: checker docs
                if: needs.changes.outputs.docs == 'true'
        """
    )
    tests = [f"checker test {name} --on=3.10" for name in ("one", "two")]
    assert sorted(commands(tasks)) == ["checker docs", *tests, "linter --strict"]
    assert tasks["test"] == {"after": ["test:one", "test:two"]}
    assert "`checker fmt`: is turned off by its `if`" in output
    assert "--on=nightly`" in output


def test_local_actions_and_reusable_workflows_are_followed(project, init):
    action = {
        "inputs": {"level": {"default": "low"}, "what": {}},
        "runs": {
            "steps": [
                {"run": "checker ${{ inputs.what }} ${{ inputs.level }}", "shell": "bash"},
                {"uses": "./.github/actions/go"},
            ]
        },
    }
    project.write(".github/actions/go/action.yml", json.dumps(action))
    tasks, output = init(
        ci="""
        on: [push]
        jobs:
          a: {uses: ./.github/workflows/called.yml, with: {what: test}}
          b: {uses: other/repo/.github/workflows/x.yml@v1}
        """,
        called="""
        on: {workflow_call: {inputs: {what: {type: string}, lint: {default: false}}}}
        jobs:
          a:
            steps:
              - {uses: ./.github/actions/go, with: {what: "${{ inputs.what }}"}}
              - {run: linter, if: inputs.lint}
        """,
        release="on: {push: {tags: [v*]}}\njobs: {a: {steps: [run: checker build]}}",
        broken="on: [push\n",
    )
    assert commands(tasks) == ["checker test low"]
    assert "x.yml`: is a workflow of another repository" in output
    assert "broken.yml is not valid YAML" in output


def test_unsafe_steps_are_listed_with_their_reasons(project, init):
    project.write("ci/test-all", '#!/bin/bash\n. "$(dirname "$0")/lib.sh"\n', executable=True)
    project.write("ci/lib.sh", 'retry() { "$@"; }\nif true; then retry npm publish; fi\n')
    project.write("ci/lint.sh", 'TOOL=${TOOL:-gofmt}\n"$TOOL" -w .\n')
    project.write("deno.json", '{"tasks": {"lint": "deno fmt"}}')
    reasons = {
        "ci/test-all": "publishes or deploys, in `npm publish`",
        "sh ci/lint.sh": "rewrites files, in `gofmt -w .`",
        "deno task lint": "rewrites files, in `deno fmt`",
        "linter --fix": "rewrites files",
        "checker deploy": "publishes or deploys",
        "uvx linter": "installs or downloads",
        "no-such-linter": "needs no-such-linter installed",
        "checker test --sha $GITHUB_SHA": "needs $GITHUB_SHA from CI",
        "checker test || true": "is allowed to fail",
        "checker greet": "is not known to be a check",
    }
    tasks, output = init(
        a=steps(
            "pnpm dlx linter",
            "sudo checker test",
            *reasons,
            "deno fmt --check",
            "bundle exec rspec spec/upload_spec.rb",
        ),
        b=steps("checker test db", services={"db": {"image": "postgres"}}),
        c=steps({"run": "checker test api", "env": {"KEY": "${{ secrets.KEY }}"}}),
        d=steps("checker test ${{ steps.a.outputs.b }}"),
    )
    assert commands(tasks) == ["deno fmt --check", "bundle exec rspec spec/upload_spec.rb"]
    reasons |= {
        "checker test db": "needs a service container",
        "checker test api": "needs a secret",
        "checker test {steps.a.outputs.b}": "has an expression that only CI can work out",
    }
    assert "`pnpm dlx linter`, `sudo checker test`, `uvx linter`: installs" in output
    for command, reason in reasons.items():
        assert f"`{command}`: {reason}\n" in output


def test_a_compound_check_fails_where_it_would_in_ci(project, init):
    needs("bash")
    project.write("lint", "#!/bin/sh\ncat found\n", executable=True)
    entangled = 'out=$(./lint)\nif [[ -n "$out" ]]; then exit 1; fi\necho fine'
    init(ci=steps(entangled, {"run": "./lint | sort", "shell": "bash"}))
    for content, failures in (("", 0), ("a fault", 1), (None, 2)):
        (project / "found").unlink() if content is None else project.write("found", content)
        outcomes = [task["outcome"] for task in project.run().tasks.values()]
        assert (len(outcomes), outcomes.count("failed")) == (2, failures)


@pytest.mark.parametrize(
    "script",
    [
        "cmake -B ${{github.workspace}}/out\ncmake --build out\nctest --test-dir out",
        "mkdir out\ncd out\ncmake ..\nmake\nctest -VV",
    ],
)
def test_cmake_configures_builds_and_tests_in_one_task(project, init, script):
    needs("cmake", "make", "cc")
    lists = "project(c C)\nenable_testing()\nadd_executable(a a.c)\nadd_test(NAME a COMMAND a)\n"
    project.write("CMakeLists.txt", f"cmake_minimum_required(VERSION 3.10)\n{lists}")
    project.write("a.c", "int main(void) { return 0; }\n")
    project.write(".gitignore", "out\n")
    tasks, output = init(ci=steps(script))
    assert (list(tasks), "CMake" in output) == (["test"], False)
    assert project.run().code == 0
    assert project.run().cached == ["test"]
    project.write("a.c", "int main(void) { return 1; }\n")
    assert project.run().tasks["test"]["outcome"] == "failed"


@pytest.mark.parametrize("install", ["cmake --install out --prefix p", "make -C out install"])
@pytest.mark.parametrize("use", ["ctest --build-and-test t u", "cmake -S t -B u; cmake --build u"])
def test_a_build_against_the_installed_project_is_left_out(init, install, use):
    needs("cmake", "make")
    own = ("cmake -B out", "cmake --build out", "ctest --test-dir out")
    tasks, output = init(ci=steps(*own[:2], install, own[2], use))
    assert " && ".join(commands(tasks)) == " && ".join(own)
    assert f"follows `{install}`" in output


@pytest.mark.parametrize("commit", ["git commit -am x", {"uses": "autofix-ci/action@v1"}])
def test_a_step_whose_changes_are_committed_is_a_fixer(project, init, commit):
    scripts = {"test": "true", "readme": "node readme.js"}
    project.write("package.json", json.dumps({"scripts": scripts}))
    tasks, output = init(ci=steps("npm run readme", "npm test", commit))
    assert [name for name, task in tasks.items() if not task.get("fixes")] == ["test"]
    assert "`npm run readme`: rewrites files" in output


def test_tests_with_longer_names_can_be_run_as_test(project, init):
    scripts = {
        "test:unit": "true",
        "test:types": "true",
        "test:fix": "eslint --fix",
        "lint": "true",
    }
    project.write("package.json", json.dumps({"scripts": scripts}))
    _, output = init(ci=steps("nr test:unit", "nr test:types", "nr lint"))
    assert "does not:" not in output
    assert sorted(project.run("test").executed) == ["test:types", "test:unit"]


def test_what_follows_a_build_that_is_left_out_is_left_out(init):
    tasks, output = init(ci=steps("linter", "no-such-tool build", "checker test"))
    assert commands(tasks) == ["linter"]
    assert "`checker test`: follows `no-such-tool build`" in output


TOX_INI = """
[tox]
envlist = py{311,312}-{a,b}, docs
[base]
flags = -q
[testenv]
setenv = MODE = {env:MODE:quick}
commands =
    checker test {[base]flags} \\
        {posargs:tests}
    !a: checker test --other
[testenv:docs]
commands = checker docs {envtmpdir}
[testenv:lint]
commands = linter {toxinidir}
[testenv:release]
commands = checker build
"""
TOX_TOML = """
env_list = ["3.12", "3.11", "docs"]
[env_run_base]
set_env = {MODE = "quick"}
commands = [["checker", "test", "-q", {replace = "posargs", default = ["tests"], extend = true}]]
[env.docs]
commands = [["checker", "docs", "{env_tmp_dir}"]]
[env.lint]
commands = [["linter", "{tox_root}"]]
"""


@pytest.mark.parametrize(("name", "text"), [("tox.ini", TOX_INI), ("tox.toml", TOX_TOML)])
@pytest.mark.parametrize("has_workflow", [False, True])
def test_tox_gives_its_commands(project, init, name, text, has_workflow):
    project.write(name, text)
    tasks, output = init(ci=steps("tox -e py312-a,docs -- unit")) if has_workflow else init()
    expected = ["checker test -q unit"] if has_workflow else ["checker test -q tests", "linter ."]
    assert commands(tasks) == expected
    assert next(iter(tasks.values()))["env"] == {"MODE": "quick"}
    assert "only tox can work out" in output


def test_pre_commit_gives_checks_that_fix_nothing(project, init):
    needs("ruff")
    project.write("pyproject.toml", "[tool.ruff]\n")
    project.write("a.py", "import os\n")
    local = {"id": "own", "entry": "true", "language": "system", "pass_filenames": False}
    hooks = [
        {"id": "ruff", "args": ["--fix", "--select=F"]},
        {"id": "ruff-format"},
        {"id": "end-of-file-fixer"},
        {"id": "mypy", "stages": ["manual"]},
        local | {"entry": "linter", "args": ["--all"]},
    ]
    project.write(".pre-commit-config.yaml", json.dumps({"repos": [{"hooks": hooks}]}))
    tasks, output = init(ci=steps({"uses": "pre-commit/action@v3"}))
    expected = ["ruff check --no-fix --select=F", "ruff format --check", "linter --all"]
    assert commands(tasks) == expected
    assert "`end-of-file-fixer`: is a hook that needs pre-commit" in output


def test_just_recipes_are_whole_steps(project, init):
    project.write(
        "justfile",
        'tool := "checker"\nalias t := test\n\n[group("a")]\ntest *flags: (prepare "x")\n'
        "    @{{ tool }} test {{flags}}\nprepare what:\n    echo {{what}}\n"
        'lint mode="--fix":\n    linter {{mode}}\n',
    )
    tasks, output = init()
    assert tasks == {"test": {"run": "just test", "ecosystem": "shell"}}
    assert "`just lint`: rewrites files, in `linter --fix`" in output


def test_gradle_is_taken_from_its_workflow(project, init, monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    project.write("build.gradle")
    project.write("gradlew", "#!/bin/sh\n", executable=True)
    tasks, output = init(
        ci=steps("chmod +x gradlew", "./gradlew build --no-daemon", "./gradlew publishToMavenLocal")
    )
    assert tasks == {"build": {"run": "./gradlew build --no-daemon", "ecosystem": "shell"}}
    assert "`./gradlew publishToMavenLocal`: publishes" in output
    assert "Gradle" not in output


@pytest.mark.parametrize("variable", ["TOXENV", "TOX_ENV"])
def test_a_variable_chooses_the_tox_environment(project, init, variable):
    project.write("tox.toml", TOX_TOML)
    tasks, _ = init(ci=steps({"run": "tox run", "env": {variable: "lint"}}))
    assert [(task["run"], task["env"]) for task in tasks.values()] == [
        ("linter .", {"MODE": "quick"})
    ]


@pytest.mark.parametrize(
    "check",
    ['[ "$A" == ab ]', 'test "${A/a/c}" = cb', 'test "${A:1}" = b', 'test "$(echo -e a)" = a'],
)
def test_a_script_does_what_bash_does(project, init, check):
    needs("bash")
    project.write("build.sh", "#!/bin/sh").chmod(0o755)
    script = f"A=$(echo ab)\n./build.sh\nif {check}; then sh tests.sh; else exit 1; fi"
    project.write("tests.sh", "true")
    tasks, _ = init(ci=steps(script))
    assert list(tasks) == ["test"]
    assert project.run().code == 0


def test_the_words_in_inline_code_make_it_no_check(init):
    tasks, _ = init(ci=steps("checker test", "perl -e 'die(\"not a debug build\")'"))
    assert commands(tasks) == ["checker test"]


@pytest.mark.parametrize(
    ("condition", "env"),
    [('[ "stable" = "1.32" ]', None), ('test "$CI" != no', {"OLD": "1"}), ("[ -f old ]", None)],
)
def test_a_variable_is_set_only_if_its_condition_holds(init, condition, env):
    tasks, _ = init(ci=steps(f"{condition} && export OLD=1\nchecker test"))
    assert tasks["test"].get("env") == env
    assert (condition in tasks["test"]["run"]) == ("-f" in condition)


def test_a_script_that_demands_a_clean_work_tree_is_left_out(project, init):
    project.write("check.py", 'assert not __import__("os").popen("git status --porcelain").read()')
    project.write("setup.py")
    tasks, output = init(ci=steps("python3 check.py", "git diff --exit-code", "checker test"))
    assert commands(tasks) == ["checker test"]
    assert "`python3 check.py`, `git diff --exit-code`: fails on any uncommitted edit" in output


@pytest.mark.parametrize("check", ["git diff --exit-code", 'test -z "$(git status --porcelain)"'])
def test_a_step_that_git_diff_judges_fails_if_it_changes_a_file(project, init, check):
    for name in ("test", "lint"):
        project.write(f"{name}.sh", f"#!/bin/sh\ncat source > {name}.out").chmod(0o755)
    for name in ("source", "test.out", "lint.out", "other"):
        project.write(name, "good")
    project.commit()
    tasks, output = init(ci=steps(f"./test.sh\n./lint.sh\n{check}"))
    assert (list(tasks), "does not:" in output) == (["test", "lint"], False)
    project.write("other", "an uncommitted edit")
    assert project.verify(project.run()).code == 0
    assert project.run().executed == []
    project.write("source", "bad")
    assert project.run("test").code == 1


@pytest.mark.parametrize(
    "check", ["git diff --exit-code src", 'if [ -n "$(git status -s)" ]; then exit 1; fi']
)
def test_a_step_that_only_leaves_a_diff_is_a_fixer(init, check):
    tasks, output = init(ci=steps("checker test", "checker fmt", check))
    assert commands(tasks) == ["checker test"]
    assert "`checker fmt`: rewrites files" in output


def test_a_file_that_names_no_interpreter_is_run_by_bash(project, init):
    needs("bash")
    project.write("test.sh", 'test "$(echo a{b,c})" = "ab ac"').chmod(0o755)
    init(ci=steps("./test.sh"))
    assert project.run().code == 0


def test_a_check_of_another_manifest_is_named_after_its_folder(init):
    tasks, _ = init(ci=steps("checker test", "checker test --manifest-path tools/fuzz/Cargo.toml"))
    assert "test:fuzz" in tasks


def test_a_check_that_only_another_entry_of_the_matrix_runs_counts(init):
    only = {"linter": "1", "checker fmt": "nightly", "checker test --old": "1", "checker test": "2"}
    listed = ({"run": run, "if": f"matrix.v == '{value}'"} for run, value in only.items())
    tasks, _ = init(ci=steps(*listed, strategy={"matrix": {"v": ["1", "2", "nightly"]}}))
    assert sorted(commands(tasks)) == ["checker test", "linter"]


def test_a_build_that_is_turned_off_holds_nothing_back(init):
    other = {"run": "checker build --mac", "if": "runner.os == 'macOS'"}
    tasks, _ = init(ci=steps("checker build", other, "checker test"))
    assert tasks["test"]["after"] == ["build"]


def test_nothing_is_kept_of_a_tox_environment_that_cannot_run(project, init):
    project.write("draft.py")
    project.write("docs/Makefile", "%:\n\tabsent-builder $@\n")
    docs = "python draft.py", "absent-linter docs", "make -C docs clean", "make -C docs html"
    lines = "".join(f"  {line}\n" for line in (*docs, "twine check dist/*", "checker test"))
    project.write("tox.ini", f"[testenv]\ncommands =\n{lines}")
    project.write("requirements.txt", "twine")
    tasks, output = init()
    assert commands(tasks) == ["checker test"]
    assert "`python draft.py`: prepares for `absent-linter docs`" in output


def test_a_matrix_gives_an_entry_whose_compiler_is_installed(init):
    matrix = {"matrix": {"cc": ["absent-cc", "checker"]}}
    job = steps("checker build CC=${{ matrix.cc }}", "checker test", strategy=matrix)
    tasks, _ = init(ci=job)
    assert commands(tasks) == ["checker build CC=checker", "checker test"]


def test_a_step_knows_the_literal_outputs_of_those_before_it(init):
    naming = {"id": "names", "run": 'echo "out-dir=${{ github.workspace }}/o" >> "$GITHUB_OUTPUT"'}
    uses = "checker test ${{ steps.names.outputs.out-dir }}", "linter ${{ steps.names.outputs.b }}"
    assert commands(init(ci=steps(naming, *uses))[0]) == ["checker test ./o"]


def test_rustup_changes_the_toolchain_for_the_steps_after_it(init):
    job = "checker test", "rustup default nightly", "checker fmt", "rustup default stable", "linter"
    tasks, output = init(ci=steps(*job))
    assert commands(tasks) == ["checker test", "linter"]
    assert "`checker fmt`: needs the nightly toolchain" in output


@pytest.mark.parametrize(
    "step",
    [
        "checker benchmark tests",
        "checker docs -b linkcheck",
        "perl -pi -e s/a/b/ tests/a.test.js",
        "checker -y ppa:toolchain/test",
        "./downloaded/linter run",
    ],
)
def test_a_step_that_is_no_check_of_the_code_gets_no_task(init, step):
    tasks, output = init(ci=steps(step, "checker test || exit 1"))
    assert commands(tasks) == ["checker test"]
    assert f"`{step}`: " in output


def test_a_job_that_only_publishes_gives_only_its_build(init):
    tasks, output = init(ci=steps("checker build", "checker format-manifest", "checker publish"))
    assert commands(tasks) == ["checker build"]
    assert "`checker format-manifest`: prepares for `checker publish`" in output


def test_a_command_gets_the_fewest_variables_that_ci_gives_it(init):
    special = steps("checker build", "checker lint", env={"EXPERIMENT": "1"})
    plain = steps("checker build", "checker test", env={"CACHE": "/home/runner/cache"})
    tasks, _ = init(a=special, b=plain)
    assert {name: task.get("env") for name, task in tasks.items()} == {
        "build": None,
        "lint": {"EXPERIMENT": "1"},
        "test": None,
    }


def test_a_matrix_gives_the_entry_without_a_sanitizer(init):
    matrix = {"matrix": {"sanitizer": ["address", "OFF"]}}
    tasks, _ = init(ci=steps("checker test -D${{ matrix.sanitizer }}", strategy=matrix))
    assert commands(tasks) == ["checker test -DOFF"]


def test_the_command_of_an_action_that_retries_is_taken(init):
    retry = {"uses": "nick-fields/retry@v3", "with": {"command": "checker lint\nchecker test"}}
    assert commands(init(ci=steps(retry))[0]) == ["checker lint", "checker test"]


def test_a_gradle_wrapper_that_would_download_gets_no_task(project, init, monkeypatch, tmp_path):
    monkeypatch.setenv("GRADLE_USER_HOME", str(tmp_path))
    project.write("gradlew", "#!/bin/sh\n", executable=True)
    project.write("gradle/wrapper/gradle-wrapper.properties", "distributionUrl=x/gradle-9-bin.zip")
    assert "needs gradle-9-bin installed" in init(ci=steps("./gradlew test", "linter"))[1]


@pytest.mark.parametrize(
    "job",
    [
        steps("CC=absent-cc cmake -B out", "cmake --build out", "ctest --test-dir out"),
        steps("MODE=1 cmake -B b -DA_BUILD_TESTS=ON", "cmake --build b", "ctest --test-dir b"),
    ],
)
def test_a_cmake_project_gets_one_task_that_tests_it(project, init, job):
    needs("cmake")
    needs("make")
    tests = "if(A_BUILD_TESTS)\nenable_testing()\nadd_test(a grep good ../a.txt)\nendif()\n"
    head = 'cmake_minimum_required(VERSION 3.20)\nproject(a NONE)\noption(A_BUILD_TESTS "" OFF)\n'
    project.write("CMakeLists.txt", head + tests)
    project.write("a.txt", "good")
    assert list(init(ci=job)[0]) == ["test"]
    assert project.run().code == 0
    project.write("a.txt", "bad")
    assert project.run().code == 1


def test_a_javascript_file_is_not_read_as_a_shell_script(project, init):
    project.write("tools/check.ts", "console.log(`${count} files`)\n")
    assert commands(init(ci=steps("env ./tools/check.ts"))[0]) == ["env ./tools/check.ts"]


def test_tests_that_leave_out_the_benchmarks_measure_no_speed(project, init):
    project.write("requirements.txt", "pytest")
    project.write("test_a.py", "def test_a(): pass")
    tasks, output = init(ci=steps("pytest --ignore benchmark --doctest-modules"))
    assert "--doctest-modules" in tasks["test"]["run"], output

"""What the key covers."""

import json
import os

import pytest


@pytest.mark.parametrize(
    "change", [{"run": "touch x y;"}, {"env": {"A": "1"}}, {"workdir": "sub"}, {"outputs": ["y"]}]
)
def test_c12_each_field_of_the_declaration_counts(project, change):
    project.write("a")
    project.write("sub/a")
    fields = {"run": "touch x y", "inputs": ["a"], "outputs": ["x"]}
    project.task("make", **fields)
    project.run()
    project.task("make", **fields | change)
    assert f"`{next(iter(change))}` changed" in project.run().why("make")


def test_a_description_does_not_count(copying):
    copying.run()
    copying.task("copy", "cat a > out", inputs=["a"], outputs=["out"], description="Copies")
    assert copying.run().cached == ["copy"]


def test_c13_a_variable_counts_if_inherited_and_is_hidden_if_not(project):
    project.write("a")
    project.task("sees", "echo $MODE > seen", inputs=["a"], outputs=["seen"], inherit=["MODE"])
    project.task("blind", "echo $MODE > unseen", inputs=["a"], outputs=["unseen"])
    project.run(env={"MODE": "a"})
    second = project.run(env={"MODE": "b"})
    assert (second.why("sees"), second.cached) == ("MODE changed", ["blind"])
    assert (project.read("seen"), project.read("unseen")) == ("b\n", "\n")


def test_wildcards_count_and_passed_variables_do_not(project):
    project.write("a")
    project.task("show", "echo $OPT_A $PROXY", inputs=["a"], inherit=["OPT_*"], pass_env=["PROXY"])
    assert project.run(env={"PROXY": "p"}).tasks["show"]["stdout"] == "p\n"
    assert project.run(env={"PROXY": "q"}).cached == ["show"]
    assert project.run(env={"OPT_A": ""}).why("show") == "OPT_A changed"


def test_c14_the_program_that_a_command_names_counts(project, tmp_path):
    project.write("a")
    project.task("use", "tool", inputs=["a"])
    (tmp_path / "early").mkdir()
    env = {"PATH": f"{tmp_path}/early:{tmp_path}/late:{os.environ['PATH']}"}
    for folder, answer in (("late", "1"), ("late", "2"), ("early", "3")):
        project.write(f"../{folder}/tool", f"#!/bin/sh\necho {answer}", executable=True)
        run = project.run(env=env)
        assert run.tasks["use"]["stdout"] == f"{answer}\n"
    assert run.why("use") == "tool changed"


def test_a_declared_tool_counts_by_its_answer(project, tmp_path):
    project.write("a")
    project.task("use", "true", inputs=["a"], tools=[f"cat {project.write('../version', '1')}"])
    project.run()
    assert project.run(env={"HOME": str(tmp_path)}).cached == ["use"]
    project.write("../version", "2")
    assert project.run().why("use") == "cat changed"


def test_c15_the_key_does_not_depend_on_any_order(project):
    names = list("abcde")
    for name in names:
        project.write(name, name)
        project.task(name, "true", inputs=[name])
    keys, executed = set(), []
    for seed in range(3):
        env = {name.upper(): name for name in names[seed:] + names[:seed]}
        project.task("last", "true", inputs=names, after=names, env=env, inherit=["V_*"])
        run = project.run(env={"PYTHONHASHSEED": str(seed), **{f"V_{n}": n for n in env}})
        keys.add(run.tasks["last"]["key"])
        executed.append(len(run.executed))
    assert (len(keys), executed) == (1, [6, 0, 0])


@pytest.mark.parametrize("size", [1, 2 << 20])
def test_c16_bytes_count_and_times_do_not(copying, size):
    before = copying.write("a", "1" * size).stat()
    copying.run()
    os.utime(copying.write("a", "2" * size), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert copying.run().executed == ["copy"]
    (copying / "a").touch()
    assert copying.run().cached == ["copy"]


def test_c17_the_execute_bit_counts(project):
    script = project.write("go.sh", "#!/bin/sh\n", executable=True)
    project.task("go", "./go.sh", inputs=["go.sh"])
    assert project.run().code == 0
    script.chmod(0o644)
    assert project.run().tasks["go"]["outcome"] == "failed"


def test_c18_own_outputs_git_and_state_are_not_inputs(project, either_way):
    project.write("a")
    project.task("make", "mkdir out; date +%N > out/x", inputs=["**"], outputs=["out/"])
    project.run()
    project.commit()
    assert project.run().cached == ["make"]


def test_the_layout_of_the_contract_does_not_count(copying):
    copying.run()
    copying.write("sykli.json", json.dumps(json.loads(copying.read("sykli.json")), sort_keys=True))
    assert copying.run().cached == ["copy"]


@pytest.mark.parametrize("inputs", [[], ["?a"]])
def test_a_pass_in_an_empty_folder_is_not_reused_once_that_is_gone(project, inputs):
    (project / "work").mkdir()
    project.task("check", "true", workdir="work", inputs=inputs)
    assert project.run().code == 0
    (project / "work").rmdir()
    assert project.run().tasks["check"]["class"] == "spawn_error"

"""Large graphs and files. SYKLI_TESTS_LARGE=1 tries the full sizes."""

import json
import os

import pytest

from sykli_core import SykliError, load, plan, run

IS_LARGE = bool(os.environ.get("SYKLI_TESTS_LARGE"))


def write_tasks(project, tasks):
    project.write("sykli.json", json.dumps({"schema": "sykli-contract.v1", "tasks": list(tasks)}))


def chain(length, command="true"):
    for number in range(length):
        after = [f"t{number - 1}"] if number else []
        yield {"name": f"t{number}", "run": command, "inputs": ["sykli.json"], "after": after}


def test_a_hundred_thousand_tasks_are_planned(project):
    write_tasks(project, ({"name": f"t{number}", "run": "true"} for number in range(100_000)))
    assert len(plan(load(folder=project.root)).tasks) == 100_000


def test_a_deep_chain_is_explained_and_blocked(project):
    write_tasks(project, chain(10_000, "false"))
    loaded = load(folder=project.root)
    assert plan(loaded, ["t9999"], explain=True).explanations[-1].cache.status == "deferred"
    assert len(run(loaded).named("blocked")) == 9_999


def test_a_deep_chain_runs_and_is_reused(project):
    length = 10_000 if IS_LARGE else 100
    write_tasks(project, chain(length))
    assert len(run(load(folder=project.root)).named("passed")) == length
    assert len(run(load(folder=project.root)).named("cached")) == length


def test_a_long_cycle_is_refused_in_a_few_words(project):
    tasks = list(chain(10_000))
    tasks[0]["after"] = ["t9999"]
    write_tasks(project, tasks)
    with pytest.raises(SykliError) as raised:
        load(folder=project.root)
    [problem] = raised.value.details
    assert "cycle: t0 -> t9999" in problem
    assert len(problem) < 1000


def test_too_many_tasks_are_refused(project):
    write_tasks(project, [{}] * 200_001)
    assert "the limit is 200000" in project.run().stderr


@pytest.mark.parametrize(("name", "size"), [("sykli.json", 64), ("sykli.lock", 64), ("r", 1024)])
def test_too_large_a_document_is_refused_unread(copying, peak_memory, name, size):
    os.truncate(copying.write(name), (size << 20) + 1)
    refused, megabytes = peak_memory(*(["verify", name] if name == "r" else ["run"]))
    assert (refused.code, megabytes < 64) == (2, True)
    assert f"limit of {size} MiB" in refused.stderr


def test_too_deep_a_document_is_refused(project):
    project.write("sykli.json", "[" * 100_000)
    assert "nested too deeply" in project.run().stderr


def test_large_inputs_outputs_and_logs_take_little_memory(project, peak_memory):
    size, log = (5 << 30, 1 << 30) if IS_LARGE else (160 << 20, 1 << 20)
    os.truncate(project.write("big"), size)
    command = f"cp big copy; head -c {log} /dev/zero"
    project.task("copy", command, inputs=["big"], outputs=["copy"])
    for outcome in ("passed", "cached"):
        finished, megabytes = peak_memory("run", "--json")
        print(f"{outcome}: {megabytes} MB")
        assert (finished.json["outcome"], (project / "copy").stat().st_size) == (outcome, size)
        assert megabytes < 150
        (project / "copy").unlink()
    project.sykli("cache", "clear")

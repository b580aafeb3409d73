import random

import pytest

from sykli_core import Edits, load, plan, run

PATHS = ["a/x", "a/deep/y", "b/x", "b/new/z", "a/junk/x", "gen/x", "loose", "notes.md"]


@pytest.mark.parametrize("seed", range(3))
def test_following_random_edits_leaves_nothing_for_a_full_run(project, seed):
    project.write(".gitignore", "junk/\ngen/\n")
    project.task("a", "cat a/x > a.out; true", inputs=["?a"], outputs=["a.out"])
    project.task("b", "cat loose; true", inputs=["?b/**", "?gen/**"])
    project.task("whole", "true", workdir="b", after=["a"])
    project.write("b/keep")
    project.write("loose")
    project.commit()
    loaded, chance = load(folder=project.root), random.Random(seed)
    edits = Edits(loaded, loaded.graph.tasks)
    assert edits.after(run(loaded, jobs=1).receipt) == {}
    for step in range(8):
        touched = chance.sample(PATHS, 2)
        for path in touched:
            if (project / path).exists() and chance.random() < 0.3:
                (project / path).unlink()
            else:
                project.write(path, str(step))
        due = loaded.graph.downstream(edits.since(touched))
        planned = plan(loaded, explain=True).explanations
        # A deletion can bring back files that an earlier pass had.
        certain = {each.task for each in planned if each.cache.status == "missing"}
        assert certain <= due
        assert due or all(each.cache.status == "available" for each in planned)
        if set(touched) <= {"a/junk/x", "notes.md"}:
            assert not due
        if due:
            result = run(loaded, sorted(due), jobs=1, touched=edits.touched)
            assert result.receipt.subject.changed_during_run == ()
            assert edits.after(result.receipt) == {}
        assert {each.cache.status for each in plan(loaded, explain=True).explanations} == {
            "available"
        }
    edits.close()


def test_a_lost_event_gives_neither_a_wrong_hit_nor_a_receipt_that_verifies(project):
    for path in ("a/x", "elsewhere/x"):
        project.write(path, "good")
    project.task("a", "grep good a/x", inputs=["a"])
    project.commit()
    loaded = load(folder=project.root)
    assert run(loaded).ok
    project.write("elsewhere/x", "other")
    assert run(loaded, touched=[]).receipt.subject.changed_during_run == ("elsewhere/x",)
    project.write("a/x", "bad")
    assert run(loaded, touched=[]).named("failed") == ["a"]

"""Random commands, killed at random points. SYKLI_TESTS_TRIALS sets how many loops are tried."""

import os
import random
from collections import Counter
from itertools import pairwise

import pytest

ATTEMPTS, CAP = 8, 2
RECOVERABLE = {
    *("designing", "active", "waiting_human", "waiting_time", "waiting_event"),
    *("paused", "verifying", "recovering"),
}
LEGAL = {(old, new) for old in RECOVERABLE for new in (*RECOVERABLE, "superseded")}
LEGAL |= {("verifying", "completed"), ("completed", "completed")}
COMMANDS = [["run"]] * 5 + [["wake"], ["pause"], ["resume"], ["accept"], ["answer", "go on"]]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SYKLI_TESTS_TRIALS", 2))))
def test_kills_lose_no_count_and_repeat_no_effect(govern, project, seed):
    chance = random.Random(seed)
    idle, fix = {"id": "idle", "run": "true"}, {"id": "fix", "run": "echo 0 > left"}
    effects = [{"id": name, "run": "true", "effects": "external"} for name in ("tag", "mail")]
    fields = govern.high | {"budget": {"attempts": ATTEMPTS}, "no_progress_cap": CAP}
    govern.define(idle, fix, *effects, **fields)
    before, kills = govern("status").json, 0

    def check(after):
        nonlocal before
        assert not {"freeze", "transition", "one-writer"} & {r["rule"] for r in after["refusals"]}
        assert after["canonical_revision"] >= before["canonical_revision"]
        assert before["attempts"] <= after["attempts"] <= ATTEMPTS * 4
        runs = Counter(govern.trace)
        for old, new in zip(before["strategies"], after["strategies"], strict=True):
            assert new["deficient_windows"] >= old["deficient_windows"]
            assert runs[new["id"]] <= new["attempts"]
        assert runs["tag"] <= 1 and runs["mail"] <= 1 and runs["idle"] <= CAP
        if runs["tag"] or after["state"] == "completed":
            assert project.read("left") == "0\n" and after["acceptance"]
        before = after

    for _ in range(14):
        command = chance.choice(COMMANDS)
        command = ["resume"] if before["state"] == "paused" and chance.random() < 0.7 else command
        command = ["accept"] if (before["wait"] or {}).get("cause") == "acceptance" else command
        kills += govern(*command, kill_at=chance.randint(1, 30)).code < 0
        check(govern("status").json)
    assert kills

    # Whatever happened, an owner who does not repeat an effect in doubt can bring it to an end.
    remedies = {"acceptance": ["accept"], "effect-once": ["resume", "--effect", "done"]}
    for _ in range(8):
        check(govern("run").json)
        if before["state"] == "completed":
            break
        cause = before["wait"] and before["state"] != "paused" and before["wait"]["cause"]
        govern(*remedies.get(cause, ["resume", "--extend"] if cause else ["resume"]))
    assert before["state"] == "completed"

    events = govern("log").json["events"]
    assert all(one["revision"] < two["revision"] for one, two in pairwise(events))
    assert {(e.get("previous_state", e["state"]), e["state"]) for e in events} <= LEGAL
    for one, two in pairwise(events):
        if two["revision"] == one["revision"] + 1:
            assert two.get("previous_state", two["state"]) == one["state"]

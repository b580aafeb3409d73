"""What could not be observed, and which requirements that blocks."""

import pytest

PASSED, APPROVED = "provider-reported-success", "approval-present"


def outcome(sykli):
    assessment = sykli.assess("--json").json
    gaps = [(gap["scope"], gap["code"]) for gap in assessment["gaps"]]
    return gaps, *(finding["reason"] for finding in assessment["obligations"].values())


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [
        (401, {}, "provider-denied"),
        (403, {}, "provider-denied"),
        (404, {}, "provider-unavailable"),
        (429, {}, "provider-unavailable"),
        (502, b"<html>", "provider-unavailable"),
        (200, b"<html>", "unsupported-response"),
        (200, b"\xff", "unsupported-response"),
        (200, b"[" * 100_000, "unsupported-response"),
        (200, [{"id": 1}], "unsupported-response"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_page_blocks_only_its_own_kind(sykli, github, status, body, code):
    github.answer("reviews", body, status)
    assert outcome(sykli) == ([("reviews", code)], PASSED, code)
    github.answer("reviews", github.reviews)
    github.answer("runs", body, status)
    assert outcome(sykli) == ([("runs", code)], code, APPROVED)


def test_a_gap_overrides_a_refutation_too(sykli, github):
    github.runs = [github.run(conclusion="failure")]
    github.answer("runs-confirm", {}, 500)
    assert sykli.finding("build") == ("unproven", "confirmation-missing")


def test_gaps_in_the_tree_and_the_workflows_block_nothing(sykli, github):
    github.commit["sha"] = github.OLD
    github.answer("workflows", {}, 403)
    gaps = [("tree", "wrong-subject"), ("workflows", "provider-denied")]
    assert outcome(sykli) == (gaps, PASSED, APPROVED)
    done = sykli.assess("--json")
    assert (done.code, done.json["candidate"]["head"]["tree"]) == (0, None)


@pytest.mark.parametrize(
    ("side", "change"),
    [
        ("head", {"sha": "c" * 40}),
        ("head", {"repo": {"id": 9}}),
        ("head", {"repo": None}),
        ("base", {"sha": "c" * 40}),
    ],
)
def test_a_candidate_that_moves_proves_nothing(sykli, github, side, change):
    github.answer("pull-confirm", github.pull | {side: github.pull[side] | change})
    moved = "candidate-moved"
    assert outcome(sykli) == ([("candidate", moved)], moved, moved)


def test_a_candidate_that_cannot_be_read_again_proves_nothing(sykli, github):
    github.answer("pull-confirm", {}, 500)
    code = "candidate-unconfirmed"
    assert outcome(sykli) == ([("candidate", code)], code, code)


@pytest.mark.parametrize(
    "change", [{"id": 1}, {"run_attempt": 2}, {"status": "queued"}, {"conclusion": "failure"}]
)
def test_runs_that_change_between_readings_are_a_race(sykli, github, change):
    github.answer("runs-confirm", {"total_count": 1, "workflow_runs": [github.run(**change)]})
    assert outcome(sykli) == ([("runs", "race")], "race", APPROVED)


@pytest.mark.parametrize("change", [{"id": 1}, {"state": "DISMISSED"}, {"commit_id": None}])
def test_reviews_that_change_between_readings_are_a_race(sykli, github, change):
    github.answer("reviews-confirm", [github.review(**change)])
    assert outcome(sykli) == ([("reviews", "race")], PASSED, "race")


def test_order_and_wording_may_change_between_readings(sykli, github):
    github.reviews.append(github.review(by=12))
    github.answer("reviews-confirm", [github.review(by=12, body="edited"), github.review()])
    assert outcome(sykli) == ([], PASSED, APPROVED)


def test_a_second_reading_that_is_incomplete_confirms_nothing(sykli, github):
    github.answer("runs-confirm", {"total_count": 2, "workflow_runs": github.runs})
    github.answer("reviews-confirm", {}, 403)
    code = "confirmation-missing"
    assert outcome(sykli) == ([("runs", code), ("reviews", code)], code, code)


def test_without_requirements_a_bundle_with_gaps_is_saved_and_exits_0(sykli, github):
    github.answer("runs", {}, 403)
    done = sykli.inspect()
    assert done.code == 0
    assert "gap: runs (provider-denied)" in done.stdout

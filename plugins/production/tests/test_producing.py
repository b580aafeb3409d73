import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def identifier(document):
    text = json.dumps(document, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(f"{document['schema']}\0{text}".encode()).hexdigest()


def test_a_delivered_production_has_the_documented_view_and_identity(shop):
    done = shop.produce()
    view = done.json
    assert (done.code, view["schema"], shop.product(done)) == (
        0,
        "sykli-production-view.v1",
        "a\nb\n",
    )
    assert view["delivery_success"] and view["through_sequence"] == 4
    assert view["work"]["build"]["required_because"] == ["input-for:filled", "product:notes"]
    assert view["assessment"] == {
        "kind": "complete",
        "products": {
            "notes": {"content": hashlib.sha256(b"a\nb\n").hexdigest(), "type": shop.output["type"]}
        },
        "satisfied_checks": {"filled": view["work"]["filled"]["state"]["attempt"]},
    }
    request = json.loads((shop.folder / "request.json").read_bytes())
    assert identifier(request) == view["production"]
    assert request["contract"]["targets"]["notes"]["operations"]["filled"]["outputs"] == {}
    assert (
        shop.ask("targets").json["contract"] == identifier(request["contract"]) == view["contract"]
    )
    assert shop.on("verify-production").code == 0
    assert shop.produce().json["records"] == view["records"]
    assert ".sykli" not in shop.project.git("status", "--short")


def test_plan_names_the_production_and_keeps_nothing(shop):
    shop.add_check("unneeded", "false")
    shop.target["required_checks"].remove("unneeded")
    shop.save()
    plan = shop.ask("plan", "sykli.production.json", "--target", "notes").json
    assert (list(plan["selected"]), plan["blockers"]) == (["build", "filled"], [])
    assert not shop.store.exists()
    prepared = shop.produce("--prepare", "--summary")
    assert (prepared.code, prepared.json["production"]) == (0, plan["production"])
    assert (prepared.json["ready"], shop.facts()) == (["build"], [])
    (shop.project / "a.txt").unlink()
    [blocker] = shop.ask("plan", "--target", "notes").json["blockers"]
    assert (blocker["kind"], shop.produce().code) == ("missing-input", 2)


def test_resume_uses_the_captured_source_from_anywhere(shop):
    stopped = shop.produce("--stop-after", "build")
    assert (stopped.code, shop.states(stopped)) == (1, {"build": "satisfied", "filled": "ready"})
    assert stopped.json["delivery"]["notes"]["availability"]["kind"] == "available"
    assert stopped.json["assessment"] == {"kind": "incomplete", "outstanding": ["filled"]}
    assert (shop.on("status").code, shop.on("verify-production").code) == (0, 1)
    assert (shop.on("resume", "--stop-after", "build").code, shop.started()) == (1, ["build"])
    shop.project.write("a.txt", "")
    (shop.project / "sykli.production.json").unlink()
    done = shop.on("resume", "--retry", "build", "--store", str(shop.store), folder="..")
    assert (done.code, shop.product(done)) == (0, "a\nb\n")


def test_failed_work_waits_for_a_retry_while_other_work_goes_on(shop):
    shop.add_check("fails_once", f"echo why; test -e {shop.outside}/fixed")
    failed = shop.produce("--summary")
    assert failed.code == 1 and shop.states(failed)["filled"] == "satisfied"
    work = failed.json["work"]["fails_once"]
    assert "exit code 1" in work["failure"]["message"]
    told = shop.on("diagnostics", work["diagnostics"]["attempt"][:6]).json
    assert (told["operation"], told["output"], len(told["records"])) == ("fails_once", "why\n", 2)
    (shop.outside / "fixed").touch()
    assert (shop.on("resume").code, shop.on("resume", "--operation", "fails_once").code) == (1, 1)
    assert shop.on("resume", "--retry", "fails_once").code == 0
    (shop.outside / "fixed").unlink()
    assert shop.on("resume", "--retry", "fails_once").code == 1


def test_a_check_counts_only_for_the_bytes_that_it_saw(shop):
    (text := shop.outside / "text").write_text("one")
    shop.build["run"] = f'cat {text} > "$SYKLI_OUTPUT/out"'
    shop.produce()
    again = ("--retry", "build", "--operation", "build")
    assert shop.on("resume", *again).code == 0
    text.write_text("two")
    assert shop.states(shop.on("resume", *again)) == {"build": "satisfied", "filled": "ready"}
    text.unlink()
    failed = shop.on("resume", *again)
    assert shop.states(failed) == {"build": "failed", "filled": "blocked"}
    assert failed.json["delivery"] == {}
    assert shop.on("resume", "--retry", "filled").json["code"] == "operation-blocked"


def test_jobs_run_at_once(shop):
    for mine, other in (("left", "right"), ("right", "left")):
        wait = f"for i in $(seq 3000); do [ -e {other} ] && exit; sleep 0.02; done; false"
        shop.add_check(mine, f"cd {shop.outside}; touch {mine}; {wait}")
    assert shop.produce("--jobs", "2").code == 0


def test_an_attempt_gets_fresh_copies_an_empty_folder_and_few_variables(shop):
    shop.profile["inherit"] = ["ASKED"]
    shop.add_check("destroys", 'echo > "$SYKLI_INPUT_list"')
    shop.filled["run"] = (
        'test "$(cat "$SYKLI_INPUT_list")" = "$(printf "a\\nb")" && ! git rev-parse && '
        'test -z "$(ls -A . && ls -A "$SYKLI_OUTPUT")$UNASKED" && test "$ASKED" = yes'
    )
    assert shop.produce(env={"ASKED": "yes", "UNASKED": "yes"}).code == 0
    shop.profile["inherit"] = ["API_TOKEN"]
    refused = shop.produce(env={"API_TOKEN": "hunter22"})
    assert refused.code == 2 and "hunter22" not in refused.stdout + refused.stderr


@pytest.mark.parametrize(
    ("run", "code"),
    [
        ("echo > out; exit 3", "command-failed"),
        ("echo > out; kill -s KILL $$", "interrupted"),
        ("true", "output-validation-failed"),
        ("mkdir out", "output-validation-failed"),
        ("mkfifo out", "output-validation-failed"),
        ("echo > real; ln -s real out", "output-validation-failed"),
    ],
)
def test_a_build_that_does_not_make_its_output_fails(shop, run, code):
    shop.build["run"] = f'cd "$SYKLI_OUTPUT"; {run}'
    done = shop.produce("--summary")
    assert (done.code, done.json["work"]["build"]["failure"]["code"]) == (1, code)


@pytest.mark.parametrize(
    ("header", "mode", "code"),
    [
        (b"\x7fELF\x02\x01" + bytes(12) + b"\x3e\0", "+x", 0),
        (b"\x7fELF\x02\x01" + bytes(12) + b"\x3e\0", "-x", 1),
        (b"\x7fELF\x02\x01" + bytes(12) + b"\xb7\0", "+x", 1),
        (b"\x7fELF\x01\x01" + bytes(12) + b"\x3e\0", "+x", 1),
        (b"#!/bin/sh\n", "+x", 1),
    ],
)
def test_an_executable_needs_its_format_machine_and_permission(shop, header, mode, code):
    shop.make_type({"kind": "executable", "format": "elf", "architecture": "x86_64"})
    shop.project.write("a.txt", header.ljust(64))
    shop.build["run"] += f'; cd "$SYKLI_OUTPUT"; cp "$SYKLI_INPUT_src/a.txt" out; chmod {mode} out'
    assert shop.produce().code == code


def test_a_directory_is_exported_only_once_checked_and_never_over_a_file(shop):
    shop.make_type({"kind": "directory"})
    shop.build["run"] = (
        'cd "$SYKLI_OUTPUT"; mkdir -p out/bin; echo hi > out/bin/x; chmod +x out/bin/x; '
        "ln -s bin/x out/link"
    )
    shop.produce("--stop-after", "build")
    assert shop.on("verify-production", "--export", "dist").code == 1
    assert not (shop.project / "dist").exists()
    shop.on("resume")
    assert shop.on("verify-production", "--export", "dist").code == 0
    assert shop.project.read("dist/notes/link") == "hi\n"
    assert os.access(shop.project / "dist/notes/bin/x", os.X_OK)
    assert shop.on("verify-production", "--export", "dist").json["code"] == "export-exists"


def test_a_missing_tool_blocks_all_work(shop):
    shop.profile["tools"].append("no_such_tool")
    done = shop.produce()
    assert (done.code, shop.facts()) == (1, [])
    assert done.json["work"]["build"]["state"]["reasons"][0]["kind"] == "missing-tool"
    assert shop.produce(env={"PATH": f".:{os.environ['PATH']}"}).json["code"] == "relative-path"


def test_resume_refuses_another_context_and_names_the_change(shop):
    (version := shop.outside / "version").write_text("1.0")
    shop.profile["versions"] = [f"cat a.txt {version}"]
    shop.produce("--prepare")
    longer = {"PATH": f"{os.environ['PATH']}:/nowhere"}
    assert shop.on("resume", env=longer).json["details"][0].startswith("PATH was")
    version.write_text("2.0")
    refused = shop.on("resume")
    assert (refused.code, shop.facts()) == (2, []) and "2.0" in refused.json["details"][0]
    version.write_text("1.0")
    shop.project.write("a.txt", "edited")
    assert shop.on("resume").code == 0


def test_status_lists_productions_which_share_no_results(shop):
    first = shop.produce().json["production"]
    shop.project.write("a.txt", "")
    second = shop.produce().json["production"]
    (shop.project / "below").mkdir()
    listed = shop.ask("status", folder="below").json["productions"]
    assert {row["production"]: row["state"] for row in listed} == {
        first: "delivered",
        second: "failed",
    }


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("produce ntoes", "did you mean 'notes'"),
        ("produce notes --stop-after biuld", "did you mean 'build'"),
        ("produce notes --stop-after build --jobs 2", "need --jobs 1"),
        ("produce notes --jobs 0", "--jobs"),
        ("status ../..", "no production"),
    ],
)
def test_a_bad_command_line_is_an_error_that_changes_nothing(shop, arguments, told):
    shop.save()
    done = shop.ask(*arguments.split())
    assert (done.code, done.json["schema"]) == (2, "sykli-production-error.v1")
    assert told in done.stderr and not shop.store.exists()


def test_bad_orders_for_resume_start_nothing(shop):
    shop.produce("--stop-after", "build")
    for arguments, code in (
        ("--retry filled", "nothing-to-retry"),
        ("--retry build --operation filled", "usage"),
        ("--abandon build", "attempt-not-lost"),
        ("--abandon filled", "unknown-attempt"),
    ):
        assert shop.on("resume", *arguments.split()).json["code"] == code
    assert len(shop.facts()) == 2


def test_people_see_the_failure_as_text_and_the_next_command(shop):
    shop.filled["run"] = r"printf '\033[2Jno\tgood\n'; exit 4"
    shop.save()
    shown = shop.project.sykli("produce", "notes", "--store", "my store").stdout
    assert "  no      good\n" in shown and "\x1b" not in shown and "(exit code 4)" in shown
    assert shown.endswith("--retry filled --store 'my store'\n")


def test_exporting_to_an_empty_name_is_an_error(shop):
    shop.produce()
    assert shop.on("verify-production", "--export", "").code == 2


def test_the_example_runs(project):
    example = Path(__file__).parents[3] / "examples/production"
    shutil.copytree(example, project.root, dirs_exist_ok=True)
    page = (example / "README.md").read_text(encoding="utf-8")
    script = page.split("```sh\n")[1].split("```")[0]
    sykli = f'sykli() {{ "{sys.executable}" -m sykli_core "$@"; }}\n'
    done = subprocess.run(["sh", "-c", sykli + script], cwd=project.root, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert project.read("dist/index.txt") == "apple\nfig\npear\n"

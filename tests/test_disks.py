"""A full disk and a read-only store, on real mounts in a namespace of the test's own."""

import subprocess
import sys

import pytest

from sykli_core.testing import Finished

PRIVATE = ["unshare", "--user", "--map-root-user", "--mount"]


@pytest.fixture
def mounting(copying):
    """Runs a script in the project, where it may mount and `sykli` is a command."""
    if subprocess.run(f"{' '.join(PRIVATE)} true", shell=True, capture_output=True).returncode:
        pytest.skip("needs unprivileged mount namespaces")

    def mounting(script):
        script = f'sykli() {{ "$0" -P -m sykli_core "$@"; }}; {script}'
        command = [*PRIVATE, "sh", "-ec", script, sys.executable]
        done = subprocess.run(command, cwd=copying.root, capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        return Finished(done.returncode, done.stdout, done.stderr)

    return mounting


def read_only(path):
    return f"mount --bind {path} {path}; mount -o remount,bind,ro {path}; cd $PWD;"


@pytest.mark.parametrize("kilobytes", [4, 12, 24, 48, 64])
def test_a_full_disk_is_reported_and_the_next_run_is_right(copying, mounting, kilobytes):
    copying.write("a", "x" * 50_000)
    run = mounting(f"""
        mkdir .sykli; mount -t tmpfs -o size={kilobytes}k none .sykli
        sykli run >&2 || [ $? = 2 ]
        mount -o remount,size=1m .sykli; rm -f out
        sykli run --json > ../receipt; sykli verify ../receipt; sykli cache check
    """)
    assert run.code == 0, run.stderr
    assert "space" in run.stderr
    assert copying.read("out") == copying.read("a")


def test_an_output_that_does_not_fit_is_no_pass(copying, mounting):
    copying.write("a", "x" * 50_000)
    copying.task("copy", "cp a small/out", inputs=["a"], outputs=["small/out"])
    (copying / "small").mkdir()
    copying.run()
    run = mounting("mount -t tmpfs -o size=8k none small; sykli run --json")
    assert (run.code, run.tasks["copy"]["outcome"]) == (1, "errored")
    assert "No space" in run.tasks["copy"]["error"]


def test_a_read_only_store_serves_hits_and_takes_nothing(copying, mounting):
    copying.run()
    (copying / "out").unlink()
    assert mounting(read_only(".sykli/cache") + "sykli run --json").cached == ["copy"]
    copying.write("a", "two")
    run = mounting(read_only(".sykli/cache") + "sykli run --json")
    assert (run.code, copying.read("out")) == (0, "two")
    assert "Read-only file system" in run.stderr


def test_a_contradicted_pass_in_a_read_only_store_is_not_reused(copying, mounting):
    copying.task("copy", "test ! -e ../broken", inputs=["a"])
    copying.run()
    copying.write("../broken")
    assert mounting(read_only(".sykli/cache") + "sykli run --force || sykli run").code == 1


def test_a_read_only_checkout_can_be_planned_and_verified_but_not_run(copying, mounting):
    copying.write("../receipt", copying.run().stdout)
    asking = "sykli plan --explain >&2; sykli verify ../receipt >&2;"
    run = mounting(read_only("$PWD") + asking + "sykli run --json")
    assert (run.code, run.json["code"]) == (2, "state-unwritable")

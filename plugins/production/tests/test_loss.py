import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir

import psutil
import pytest

from sykli_core.testing import wait_until
from sykli_production.engine.views import View
from sykli_production.storage.store import Store

KILLS = int(os.environ.get("SYKLI_TESTS_KILLS", 6))


def wait_until_idle(shop, production):
    wait_until(lambda: not Store(str(shop.store)).open(production).is_leased())


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_an_attempt_outlives_its_controller_and_keeps_the_lease(shop, number):
    # If pytest runs in a shell's background, its children would otherwise ignore SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    controller = shop.start_held_build()
    controller.send_signal(number)
    shop.project.finish(controller)
    status = shop.on("status", "--summary")
    assert shop.states(status)["build"] == "running"
    blockers = [each["kind"] for each in status.json["execution_blockers"]]
    assert blockers == ["production-busy", "attempt-unresolved"]
    refused = shop.on("resume", "--abandon", "build")
    assert (refused.code, refused.json["code"]) == (2, "production-busy")
    shop.release()
    wait_until_idle(shop, shop.folder.name)
    assert (shop.on("resume").code, shop.started()) == (0, ["build", "filled"])


def test_a_lost_attempt_needs_abandoning_and_then_a_retry(shop):
    controller = shop.start_held_build()
    controller.kill()
    shop.project.finish(controller)
    shop.signal_executor(signal.SIGKILL)
    wait_until_idle(shop, shop.folder.name)
    shop.release()
    attempt = shop.facts()[0]["attempt"]
    assert shop.states(shop.on("status"))["build"] == "indeterminate"
    assert shop.on("diagnostics", "build").json["output"] == "begun\n"
    assert [shop.on("resume", "--retry", "build").code for _ in range(2)] == [1, 1]
    assert [fact["kind"] for fact in shop.facts()] == ["started", "contact-lost"]
    assert not list(Path(gettempdir()).glob(f"sykli-{attempt[:12]}*"))
    assert shop.states(shop.on("resume", "--abandon", attempt))["build"] == "failed"
    assert shop.on("resume", "--retry", "build").code == 0


@pytest.mark.parametrize(
    ("number", "state"), [(signal.SIGKILL, "indeterminate"), (signal.SIGTERM, "failed")]
)
def test_a_controller_reports_the_end_of_its_executor(shop, number, state):
    controller = shop.start_held_build()
    shop.signal_executor(number)
    done = shop.project.finish(controller)
    assert (done.code, shop.states(done)) == (1, {"build": state, "filled": "blocked"})


@pytest.mark.timeout(3600)
def test_no_kill_gives_a_false_success(shop):
    """Half of the rounds have a check that must fail. SYKLI_TESTS_KILLS sets their number."""
    out = '"$SYKLI_OUTPUT/out"'
    shop.build["run"] = f'echo half > {out}; sleep 0.03; cat "$SYKLI_INPUT_src/a.txt" >> {out}'
    shop.filled["run"] = 'sleep 0.03; grep -q good "$SYKLI_INPUT_list"'
    shop.save()
    chance, seen = random.Random(6), Counter()
    while seen.total() < KILLS:
        is_good = chance.random() < 0.5
        shop.project.write("a.txt", text := f"{'good' if is_good else 'bad'} {chance.random()}")
        known = set(shop.store.glob("requests/*/request.json"))
        controller = shop.project.start("produce", "notes")
        wait_until(lambda: set(shop.store.glob("requests/*/request.json")) - known)  # noqa: B023
        [request] = set(shop.store.glob("requests/*/request.json")) - known
        production = request.parent.name
        time.sleep(chance.uniform(0, 0.12))
        choice = chance.choice(["controller", "executor", "command", "both"])
        killed = kill(psutil.Process(controller.pid), choice)
        shop.project.finish(controller)
        wait_until_idle(shop, production)
        view = View(Store(str(shop.store)).open(production))
        assert is_good or not view.is_delivered
        if killed:
            seen[choice, view.verdict] += 1
        # Whatever happened, following sykli's advice ends in the true result.
        while (step := view.next_step()) and (is_good or "--retry filled" not in step):
            shop.ask(*step.split())
            view = View(Store(str(shop.store)).open(production))
        assert view.is_delivered == is_good
        assert Path(view.delivery["notes"].availability.locations[0]).read_text() == f"half\n{text}"
    print(dict(seen))


def kill(controller, choice):
    """Whether a living process was killed."""
    victims, killed = [], False
    with suppress(psutil.Error):
        executors = controller.children()
        shells = (shell for executor in executors for shell in executor.children())
        victims = {
            "controller": [controller],
            "executor": executors,
            "command": [shell for shell in shells if "SYKLI_INPUT" in "".join(shell.cmdline())],
            "both": [controller, *executors],
        }[choice]
    for victim in victims:
        with suppress(psutil.Error):
            killed |= victim.status() != psutil.STATUS_ZOMBIE
            victim.kill()
    return killed

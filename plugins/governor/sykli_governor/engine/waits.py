"""Waits that a person, the clock or an event ends. A wait is in the record, so it survives exit."""

from ..model import clock
from ..model.loop import WakeSource
from ..model.record import Wait
from ..rules import progress
from ..sensing.shell import Shell
from ..storage.ledger import Ledger

_FIRST_BACKOFF, _LONGEST_BACKOFF = 60, 3600
#: A scheduler's ticks come a little early or late, and an early one must not be lost.
_EARLY_SHARE, _EARLIEST = 0.1, 60
#: The waits between cycles. Waking from one starts the next.
_RESTS = ("trigger", "cadence")


def wait_for(ledger: Ledger, trigger: str, source: WakeSource, cause: str) -> None:
    now = clock.now()
    if trigger == "human":
        ledger.ask_owner(cause, source.question, source.who)
    elif trigger == "time":
        _sleep(ledger, cause, clock.moment(source.at or 0, now), "the appointed time")
    else:
        until, interval = clock.moment(source.deadline or 0, now), clock.seconds(source.interval)
        condition = f"waiting for an event from {source.source} until {clock.shown(until)}"
        wait = Wait("event", cause, condition, source.source, "the next attempt", until)
        wait.poll_at, wait.poll_interval = now + interval if source.poll else None, interval
        ledger.wait(wait)


def _sleep(ledger: Ledger, cause: str, until: float, why: str) -> None:
    condition = f"waiting until {clock.shown(until)}, {why}"
    ledger.wait(Wait("time", cause, condition, "the clock", "the next activation", until))


def await_trigger(ledger: Ledger) -> None:
    loop = ledger.record.loop
    if loop.trigger != "immediate" and (loop.trigger != "time" or loop.wait.at):
        wait_for(ledger, loop.trigger, loop.wait, "trigger")


def is_paced(ledger: Ledger) -> bool:
    """Whether a finite loop has made the one attempt that this cycle allows."""
    record, loop = ledger.record, ledger.record.loop
    has_pace = loop.cadence is not None or loop.model == "event_wait"
    return has_pace and not loop.is_continuing and record.cycle_attempts > 0


def rest(ledger: Ledger) -> None:
    """Wait for the next cycle."""
    record, loop = ledger.record, ledger.record.loop
    if (cadence := clock.seconds(loop.cadence)) and loop.model != "event_wait":
        until = record.cycle_started_at + cadence - min(cadence * _EARLY_SHARE, _EARLIEST)
        _sleep(ledger, "cadence", until, "when the next cycle is due")
    else:
        is_human = loop.trigger == "human" and loop.model != "event_wait"
        wait_for(ledger, "human" if is_human else "event", loop.wait, "trigger")


def back_off(ledger: Ledger) -> None:
    record = ledger.record
    pause = min(_FIRST_BACKOFF * 2 ** min(record.deferrals, 10), _LONGEST_BACKOFF)
    record.deferrals += 1
    _sleep(ledger, "backoff", clock.now() + pause, "as the strategy asked to try later")


def awaits_feedback(ledger: Ledger) -> bool:
    """Start a wait if the last attempt cannot be measured yet."""
    attempt, latency = ledger.record.attempt, clock.seconds(ledger.record.loop.feedback_latency)
    until = attempt.ended_at + latency if latency and attempt and attempt.ended_at else 0
    if is_early := clock.now() < until:
        _sleep(ledger, "feedback", until, "when the last attempt can be measured")
    return is_early


def await_children(ledger: Ledger) -> None:
    children = {n: each for n, each in ledger.record.children.items() if each.status == "open"}
    wait = Wait(
        trigger="event",
        cause="children",
        condition=f"waiting for reports from {', '.join(children)}",
        who="each open workstream",
        unlocks="the check of the merged result",
        until=max(each.expires_at for each in children.values()),
    )
    ledger.wait(wait)


def wake(ledger: Ledger, why: str) -> None:
    record = ledger.record
    if record.wait and record.wait.cause in _RESTS:
        record.cycle_attempts, record.cycle_started_at = 0, clock.now()
    ledger.enter("active", why)


def deliver_event(ledger: Ledger, event: str) -> bool:
    """Wake an event wait. False if there is none, or if this event has come before."""
    record, key = ledger.record, f"event {event}"
    is_awaited = record.state == "waiting_event" and record.wait and record.wait.cause != "children"
    if not is_awaited or key in record.delivered:
        return False
    ledger.remember(key, "")
    record.window.events += 1
    wake(ledger, f"{key} came")
    return True


def is_over(ledger: Ledger, shell: Shell) -> bool:
    """Whether the loop is free to look again, waking it if its time or event has come."""
    record, wait, now = ledger.record, ledger.record.wait, clock.now()
    if wait is None or wait.trigger == "human":
        return wait is None or bool(wait.refusals)
    is_due = now >= (wait.until or 0)
    if wait.trigger == "time":
        if is_due:
            wake(ledger, "the wake time has come")
        return is_due
    if wait.cause == "children" and all(c.status != "open" for c in record.children.values()):
        wake(ledger, "every workstream has reported")
        return True
    if is_due:
        ledger.close_window(record.current, progress.Judgement(False, "the deadline passed"))
        ledger.ask_owner("deadline", f"nothing came from {wait.who} by the deadline")
        return False
    return wait.poll_at is not None and now >= wait.poll_at and _poll(ledger, shell, wait)


def _poll(ledger: Ledger, shell: Shell, wait: Wait) -> bool:
    record, source = ledger.record, ledger.record.loop.wait
    ran = shell.run(source.poll, record.origin.workdir)
    shell.check_for_stop()
    event = ran.stdout.strip().partition("\n")[0][:200]
    if ran.ok and event and deliver_event(ledger, event):
        return True
    wait.poll_interval = min(wait.poll_interval * (source.backoff or 1), 1e9)
    wait.poll_at = clock.now() + wait.poll_interval
    record.tally(record.current).is_measured = ran.ok
    if not ran.ok:
        failed = progress.Judgement(False, f"the poll {ran.complaint}", is_measured=False)
        ledger.close_window(record.current, failed)
        ledger.note("reading", f"no progress: {failed.why}")
        if progress.is_capped(record, record.current):
            ledger.ask_owner("deadline", f"the poll of {wait.who} keeps failing")
    ledger.save()
    return False

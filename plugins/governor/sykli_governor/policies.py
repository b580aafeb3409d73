"""The governor's own rules. Each is an ordinary policy, on the hook that any plugin can use."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from sykli_core import GovernorPolicy, PolicyRefusal, Situation, abridge

from . import STANDARD_POLICIES

if TYPE_CHECKING:
    from sykli_core import Plugins

Answer = PolicyRefusal | None
#: Refusals that put a question to the owner. The others freeze the loop or turn a caller away.
FOR_THE_OWNER = (
    *("trajectory", "protected", "approval", "review"),
    *("budget", "effect-once", "acceptance"),
)
#: Several gaps make one refusal, with this between them.
SEPARATOR = "\n"


def _because(rule: str, causes: str | Sequence[str], hint: str = "") -> Answer:
    message = causes if isinstance(causes, str) else SEPARATOR.join(causes)
    return PolicyRefusal(rule, message, hint) if message else None


def sensor(s: Situation) -> Answer:
    return _because("sensor", s.sensor_gaps)


def size(s: Situation) -> Answer:
    return _because("size", s.harness_gaps)


def one_writer(s: Situation) -> Answer:
    cause = s.other_writer and f"the lease is held by {s.other_writer}"
    return _because("one-writer", cause, "wait for it to end, or stop it")


def probe(s: Situation) -> Answer:
    if not s.missing_capabilities:
        return None
    hint = "restore it and run again, or do the work by hand in the foreground"
    if s.fallback:
        hint += f"; `sykli govern run {s.loop} --fallback` goes on with '{s.fallback}'"
    message = f"a needed capability is missing or changed: {abridge(s.missing_capabilities)}"
    return PolicyRefusal("probe", message, hint)


def waits(s: Situation) -> Answer:
    return _because("waits", s.wait_gaps)


def freeze(s: Situation) -> Answer:
    if s.record_fault:
        return PolicyRefusal("freeze", s.record_fault)
    if s.expected_revision not in (None, s.revision):
        message = f"revision {s.expected_revision} is stale: the loop is at {s.revision}"
        return PolicyRefusal("stale-revision", message, "read the status, then decide again")
    if s.red_gates and s.effects:
        message = f"{s.effects} effects are frozen until these pass: {abridge(s.red_gates)}"
        return PolicyRefusal("freeze", message, "repair them with local work first")
    return None


def stop(s: Situation) -> Answer:
    if s.state in ("completed", "superseded", "blocked_terminal"):
        hint = f"`sykli govern run {s.loop} --again` starts a new round"
        return PolicyRefusal("stop", f"the loop has ended ({s.state})", hint)
    if s.stop_reason == "unproven" or (s.stop_reason == "done" and s.red_gates):
        cause = f"not passing: {abridge(s.red_gates)}" if s.red_gates else "work remains"
        hint = "go on, or hand over with `sykli govern ask stop --question TEXT`"
        return PolicyRefusal("stop", f"done is not proven; {cause}", hint)
    return None


def trajectory(s: Situation) -> Answer:
    if s.no_progress_cap is None or s.deficient_windows < s.no_progress_cap or s.move == "down":
        return None
    message = (
        f"'{s.strategy}' has stalled: {s.deficient_windows} of {s.no_progress_cap} "
        "windows without progress"
    )
    if s.fallback:
        return PolicyRefusal("trajectory", message, f"`up` goes on with '{s.fallback}'")
    hint = f"try another strategy, or allow it more with `sykli govern resume {s.loop} --extend`"
    return PolicyRefusal("trajectory", message, hint)


def children(s: Situation) -> Answer:
    return _because("children", s.child_gaps)


def protected(s: Situation) -> Answer:
    cause = f"protected files changed: {abridge(s.changed_files, 20)}" if s.changed_files else ""
    hint = f"undo that, or review it and run `sykli govern accept {s.loop} --changes`"
    return _because("protected", cause, hint)


def approval(s: Situation) -> Answer:
    hint = f"the owner approves an edited loop with `sykli govern accept {s.loop} --changes`"
    return _because("approval", s.unapproved_change, hint)


def review(s: Situation) -> Answer:
    hint = (
        f"renew the loop with `sykli govern resume {s.loop} --renew`, or edit, pause or retire it"
    )
    return _because("review", s.due_review, hint)


def budget(s: Situation) -> Answer:
    hint = f"`sykli govern resume {s.loop} --extend` grants as much again"
    return _because("budget", s.spent_budget, hint)


def effect_once(s: Situation) -> Answer:
    hint = f"if in doubt, look, then run `sykli govern resume {s.loop} --effect done` or `retry`"
    return _because("effect-once", s.spent_effect, hint)


def acceptance(s: Situation) -> Answer:
    hint = f"give it with `sykli govern accept {s.loop}`"
    return _because("acceptance", s.awaited_verdict, hint)


def by_rules(situation: Situation, *rules: Callable[[Situation], Answer]) -> list[PolicyRefusal]:
    """What only these rules say, for a check that comes before any move is chosen."""
    return [refusal for rule in rules if (refusal := rule(situation))]


def by_all(situation: Situation, plugins: "Plugins") -> list[PolicyRefusal]:
    """What every installed policy says of a move."""
    rank = {name: place for place, name in enumerate(STANDARD_POLICIES)}
    refusals = []
    for each in sorted(plugins.all(GovernorPolicy), key=lambda p: rank.get(p.name, len(rank))):
        try:
            answer = each.load()(situation)
            if not isinstance(answer, PolicyRefusal | None):
                raise TypeError("a policy returns a PolicyRefusal or None")
        except (Exception, SystemExit) as error:
            message = f"the policy '{each.name}' crashed: {type(error).__name__}: {error}"
            answer = PolicyRefusal(each.name, message, "repair or uninstall its plugin")
        if answer:
            refusals.append(answer)
    return refusals

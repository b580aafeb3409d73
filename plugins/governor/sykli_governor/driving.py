"""Drive mode: the governor runs the strategies itself."""

from collections.abc import Callable
from typing import NamedTuple

from sykli_core import PolicyRefusal

from . import children, clock, duties, policies, waiting
from .activation import Activation
from .deciding import Step, fallback_of, time_left
from .definition import REACH, Effects, Strategy
from .feedback import feedback
from .ledger import refuse
from .record import ENDED
from .turns import is_still_proven

TRY_LATER = 75
#: What `sh` exits with when it cannot find or start a program.
_CANNOT_START = (126, 127)


class Orders(NamedTuple):
    #: Given the strategy's output as it comes; an empty chunk marks its end.
    watch: Callable[[bytes], None]
    allowed_effects: Effects = "release"
    #: Whether to begin by going up to the next fallback.
    fallback: bool = False


def drive(activation: Activation, orders: Orders) -> None:
    record = activation.record
    if record.state in ENDED:
        refuse_if_outdated(activation)
    wants_fallback = orders.fallback
    while step := activation.next_step():
        if step.kind == "stack":
            if refusals := activation.judge(step):
                activation.hold(refusals)
            else:
                children.open_children(activation, record.loop.workstreams)
            return
        if wants_fallback and step.strategy == record.current and (other := fallback_of(record)):
            step = Step("act", "up", other)
        wants_fallback = False
        assert step.strategy
        if refusals := activation.judge(step):
            activation.hold(refusals)
            return
        effects = record.loop.effects_of(step.strategy)
        if REACH.index(effects) > REACH.index(orders.allowed_effects):
            message = f"'{step.strategy.id}' has {effects} effects, which this activation may not"
            refuse([PolicyRefusal("freeze", message, "run it without --effects")])
        if step.strategy in record.loop.repairs and waiting.is_paced(activation.ledger):
            waiting.rest(activation.ledger)
            return
        if not _attempt(activation, step, step.strategy, orders):
            return


def refuse_if_outdated(activation: Activation) -> None:
    """A loop that completed on other code must not be taken for a pass on this."""
    record = activation.record
    if record.state == "completed" and not is_still_proven(
        activation.site, activation.store, record
    ):
        activation.remark = "the code has changed since the loop completed"
        refuse(policies.by_rules(activation.situation(), policies.stop))


def _attempt(activation: Activation, step: Step, strategy: Strategy, orders: Orders) -> bool:
    """Run a strategy once. False if the loop has been parked."""
    record, ledger, store = activation.record, activation.ledger, activation.store
    own = clock.seconds(strategy.timeout or record.loop.timeout) or None
    limits = (each for each in (own, time_left(record, clock.now())) if each is not None)
    timeout = min(limits, default=None)
    attempt = activation.claim(step, is_driven=True, seconds=timeout or 0)
    duties.send_notice(ledger, activation.shell)
    text = feedback(record, activation.sensed.failures if activation.sensed else "")
    variables = {
        "SYKLI_FEEDBACK": store.write("feedback.md", text.encode(errors="replace")),
        "SYKLI_ATTEMPT": str(attempt.number),
        "SYKLI_EFFECT_KEY": attempt.effect_key,
    }
    activation.sensed = None
    ran = activation.shell.run(
        strategy.run, record.origin.workdir, timeout, variables, orders.watch
    )
    orders.watch(b"")
    store.write(f"attempts/{record.round}-{attempt.number}.log", ran.log)
    if not ran.ok:
        activation.shell.check_for_stop()
    attempt.ended_at = clock.now()
    is_deferred = ran.exit.code == TRY_LATER
    if attempt.effect_key and is_deferred:
        del record.claims[attempt.effect_key]
    elif attempt.effect_key:
        record.claims[attempt.effect_key].outcome = "done" if ran.ok else "failed"
    summary = f"{ran.ending} after {clock.span(attempt.ended_at - attempt.started_at)}"
    if is_deferred or (ran.exit.code in _CANNOT_START and not attempt.effect_key):
        # Neither says anything about the strategy's worth, so no window is judged.
        record.attempt = None
        ledger.note("result", summary)
        if is_deferred:
            waiting.back_off(ledger)
        else:
            missing = (f"a program that '{strategy.id}' runs (it {ran.complaint})",)
            facts = activation.situation(step, missing_capabilities=missing)
            activation.hold(policies.by_rules(facts, policies.probe))
        return False
    record.deferrals = 0
    ledger.enter("verifying", summary, "result")
    ledger.save()
    return True

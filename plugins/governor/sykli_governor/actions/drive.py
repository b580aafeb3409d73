"""Drive mode: the governor runs the strategies itself."""

from collections.abc import Callable
from typing import NamedTuple

from ..engine import waits
from ..engine.activation import Activation
from ..engine.admission import reconcile
from ..engine.probes import send_notice
from ..model import clock
from ..model.loop import REACH, Effects, Strategy
from ..model.record import ENDED
from ..rules.policies import missing_capability
from ..rules.refusals import refuse
from ..rules.steps import Step, fallback_of, time_left
from ..storage.lookup import Target
from ..storage.pages import feedback
from .children import open_children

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
    """Make attempts until the loop ends or must wait."""
    record, wants_fallback = activation.record, orders.fallback
    activation.require_current_proof()
    while step := activation.next_step():
        if step.kind == "act" and not record.loop.is_driven:
            activation.remark = "no strategy has a command, so an agent must ask for the next move"
            return
        if wants_fallback and step.strategy == record.current and (other := fallback_of(record)):
            step = Step("act", "up", other)
        wants_fallback = False
        if refusals := activation.judge(step):
            activation.hold(refusals)
            return
        if step.strategy is None:
            open_children(activation, record.loop.workstreams)
            return
        effects = record.loop.effects_of(step.strategy)
        if REACH.index(effects) > REACH.index(orders.allowed_effects):
            message = f"'{step.strategy.id}' has {effects} effects, which --effects does not allow"
            refuse("freeze", message, "run it without --effects")
        if step.strategy in record.loop.repairs and waits.is_paced(activation.ledger):
            waits.rest(activation.ledger)
            return
        if not _attempt(activation, step, step.strategy, orders):
            return


def wake(activation: Activation, target: Target, orders: Orders, event: str | None) -> None:
    """Drive the loop on, unless it has ended or spent its budget, or `event` is not awaited."""
    record = activation.record
    causes = [each.rule for each in record.wait.refusals] if record.wait else []
    if record.state in ENDED or "budget" in causes:
        return
    if event and not waits.deliver_event(activation.ledger, event):
        activation.remark = f"event {event} is not awaited, or has come before"
        return
    reconcile(activation, target)
    drive(activation, orders)


def _attempt(activation: Activation, step: Step, strategy: Strategy, orders: Orders) -> bool:
    """Run a strategy once. False if the loop has been parked."""
    record, ledger, store = activation.record, activation.ledger, activation.store
    own = clock.seconds(strategy.timeout or record.loop.timeout) or None
    limits = (each for each in (own, time_left(record, clock.now())) if each is not None)
    timeout = min(limits, default=None)
    attempt = activation.claim(step, is_driven=True, seconds=timeout or 0)
    send_notice(ledger, activation.shell)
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
        ledger.note("strategy", summary)
        if is_deferred:
            waits.back_off(ledger)
        else:
            program = f"a program that '{strategy.id}' runs (it {ran.complaint})"
            activation.hold(missing_capability(record, program))
        return False
    record.deferrals = 0
    ledger.enter("verifying", summary, "strategy")
    ledger.save()
    return True

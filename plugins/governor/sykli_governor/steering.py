"""What only the owner may do to a loop. Names are recorded, not authenticated."""

from typing import Literal, NamedTuple

from sykli_core import PolicyRefusal, SykliError, suggest

from . import admitting, clock, policies, waiting
from .activation import Activation
from .deciding import COMPLETION, doubtful_effects, spent_budget
from .ledger import refuse
from .progress import is_capped
from .record import ENDED, Acceptance, Verdict
from .targets import Offer, Target, load_admitted, offer_of

_KEPT_ANSWERS = 5


class Grants(NamedTuple):
    extend: bool = False
    renew: bool = False
    effect: Literal["done", "retry"] | None = None


def _require_unfinished(activation: Activation) -> None:
    refuse(policies.by_rules(activation.situation(), policies.stop))


def _lift(activation: Activation, why: str, *rules: str) -> None:
    """Record the owner's decision, and end the wait if it was about nothing else."""
    record, wait = activation.record, activation.record.wait
    causes = {each.rule for each in wait.refusals} if wait else set()
    if record.state == "waiting_human" and causes and causes.issubset(rules):
        activation.ledger.enter("active", why)
    else:
        activation.ledger.note("decision", why)
    activation.allowed = True


def answer(activation: Activation, text: str) -> None:
    _require_unfinished(activation)
    record, wait = activation.record, activation.record.wait
    record.answers = [*record.answers, text][-_KEPT_ANSWERS:]
    why = f"{activation.ledger.by} answers: {text}"
    if record.state == "waiting_human" and wait and not wait.refusals:
        _go_on(activation, why)
    else:
        _lift(activation, why)


def _go_on(activation: Activation, why: str) -> None:
    for child in activation.record.children.values():
        if child.status == "open" and clock.now() >= child.expires_at:
            child.status = "closed"
    waiting.wake(activation.ledger, why)
    activation.allowed = True


def accept(
    activation: Activation,
    verdict: Verdict,
    scope: tuple[str, ...],
    rationale: str,
    wrongness_response: str,
    standing: str | None,
) -> None:
    _require_unfinished(activation)
    record, now = activation.record, clock.now()
    known = [COMPLETION, *(each.id for each in record.loop.strategies)]
    for name in set(scope).difference(known):
        raise SykliError("usage", f"there is no strategy '{name}'", suggest(name, known))
    if verdict == "narrowed" and not scope:
        raise SykliError("usage", "a narrowed verdict needs a scope", "give --scope")
    changed = tuple(activation.protection.changes())
    refuse(policies.by_rules(activation.situation(changed_files=changed), policies.protected))
    record.acceptance = Acceptance(
        verdict=verdict,
        by=activation.ledger.by,
        at=now,
        code=activation.read().reading.code,
        scope=scope,
        rationale=rationale,
        wrongness_response=wrongness_response or record.loop.wrongness_response,
        standing_until=clock.moment(standing, now) if standing else None,
    )
    why = f"{activation.ledger.by}'s verdict: {verdict}" + (f" ({rationale})" if rationale else "")
    if rationale:
        record.answers = [*record.answers, why][-_KEPT_ANSWERS:]
    _lift(activation, why, *(["acceptance"] if verdict in ("accepted", "narrowed") else []))


def accept_changes(activation: Activation, target: Target) -> None:
    """Approve the loop file, the contract, the protected files and the capabilities as they are."""
    _require_unfinished(activation)
    record, site = activation.record, activation.site
    offer = offer_of(site, target, record.origin)
    offer = offer or Offer(record.loop, record.origin, load_admitted(site, record.origin))
    refuse(admitting.gaps_in(record.name, offer))
    changed = [*activation.protection.changes(), *record.unreviewed]
    admitting.adopt(activation, offer)
    admitting.size(record, asking=not offer.loop.is_driven)
    activation.protection.pin()
    record.unreviewed, record.probes = [], {}
    why = f"{activation.ledger.by} approves the changes to {', '.join(changed[:20]) or 'nothing'}"
    _lift(activation, why, "protected", "approval", "probe", "sensor")


def pause(activation: Activation, reason: str) -> None:
    _require_unfinished(activation)
    if activation.record.state != "paused":
        activation.ledger.enter("paused", reason)
    activation.allowed = True


def resume(activation: Activation, grants: Grants) -> None:
    record, ledger, now = activation.record, activation.ledger, clock.now()
    if record.state in ENDED and ledger.has_news:
        return  # Its record has just been restored.
    _require_unfinished(activation)
    if record.state in ("paused", "recovering"):
        if wait := record.wait:
            ledger.wait(wait)
        else:
            ledger.enter("active", f"{ledger.by} resumes the loop")
    if grants.extend:
        _extend(activation, now)
    if grants.renew and record.loop.review_horizon:
        record.review_at = clock.moment(record.loop.review_horizon, now)
        if record.review_at <= now:
            hint = "write a later one, then run `sykli govern accept --changes`"
            refuse([PolicyRefusal("review", "review_horizon names a time that has passed", hint)])
        _lift(activation, f"{ledger.by} renews it until {clock.shown(record.review_at)}", "review")
    for key in doubtful_effects(record) if grants.effect else ():
        if grants.effect == "done":
            record.claims[key].outcome = "done"
        else:
            del record.claims[key]
        _lift(activation, f"{ledger.by} settles the effect '{key}': {grants.effect}", "effect-once")
    activation.allowed = True


def _extend(activation: Activation, now: float) -> None:
    """Counts are never lowered; the limits that they have reached are raised."""
    record, granted = activation.record, []
    capped = [each for each in record.loop.strategies if is_capped(record, each)]
    if spent_budget(record, now) or (record.wait and record.wait.cause == "budget") or not capped:
        record.budgets += 1
        granted.append("another budget")
    if record.current in capped:
        record.tally(record.current).allowance += record.loop.cap
        granted.append(f"{record.loop.cap} more windows to '{record.current.id}'")
    why = f"{activation.ledger.by} grants {' and '.join(granted) or 'nothing'}"
    _lift(activation, why, "budget", "trajectory")


def retire(activation: Activation, reason: str, dead_end: str | None) -> None:
    record, ledger = activation.record, activation.ledger
    if dead_end:
        ledger.enter("blocked_terminal", f"a dead end: {dead_end}")
    elif record.state not in ("completed", "superseded"):
        ledger.enter("superseded", reason)
    record.owes_retirement = True
    ledger.save()
    activation.allowed = True

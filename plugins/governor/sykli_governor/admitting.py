"""Turns a definition into an admitted loop, and an edited one into an approved one."""

from msgspec.structs import replace

from sykli_core import PolicyRefusal, Situation, abridge

from . import admission, clock, policies, progress, waiting
from .activation import Activation, describe
from .duties import run_probes
from .ledger import refuse
from .protection import patterns_for
from .record import Record, Window
from .sizing import harness, variety
from .targets import Offer


def gaps_in(name: str, offer: Offer, *, asking: bool = False) -> list[PolicyRefusal]:
    loop, graph = offer.loop, offer.project.graph
    facts = Situation(
        loop=name,
        now=clock.local(clock.now()),
        move="stay",
        sensor_gaps=tuple(admission.sensor_gaps(loop, graph)),
        harness_gaps=tuple(admission.harness_gaps(loop, asking=asking)),
        wait_gaps=tuple(admission.trigger_gaps(loop)),
        child_gaps=tuple(admission.child_gaps(loop.workstreams, loop.permissions, graph)),
    )
    return policies.by_rules(
        facts, policies.sensor, policies.size, policies.waits, policies.children
    )


def draft(name: str, offer: Offer, *, asking: bool = False) -> Record:
    record = Record(name=name, loop=offer.loop, origin=offer.origin)
    size(record, asking=asking)
    return record


def size(record: Record, *, asking: bool) -> None:
    stacked = tuple(child.contract for child in record.children.values())
    loop = replace(record.loop, workstreams=stacked) if stacked else record.loop
    needed, reason = variety(loop, asking=asking)
    record.variety = harness(loop, asking=asking)
    record.variety_reason = reason if record.variety == needed else "the definition asks for it"


def admit(activation: Activation, offer: Offer) -> None:
    """Probe, take the baseline and pin what is protected. Until then nothing is recorded."""
    record, ledger = activation.record, activation.ledger
    adopt(activation, offer)
    if idle := activation.protection.unmatched(offer.loop):
        gaps = tuple(
            f"protect: '{each}' matches no file; write '?{each}' if it may be absent"
            for each in idle
        )
        refuse(policies.by_rules(activation.situation(harness_gaps=gaps), policies.size))
    run_probes(record, activation.shell)
    refuse(policies.by_rules(activation.situation(), policies.probe))
    ledger.note("start", f"loop {record.name}: {record.variety} harness ({record.variety_reason})")
    reading = activation.read().reading
    activation.protection.pin()
    activation.file_reading()
    progress.remember(record, reading)
    record.admitted_at = record.cycle_started_at = clock.now()
    record.window = Window(opened_at=record.admitted_at)
    ledger.enter("active", f"baseline: {describe(reading)}", "baseline")
    waiting.await_trigger(ledger)


def adopt(activation: Activation, offer: Offer) -> None:
    record, loop = activation.record, offer.loop
    if record.review_at is None or loop.review_horizon != record.loop.review_horizon:
        record.review_at = (
            clock.moment(loop.review_horizon, clock.now()) if loop.review_horizon else None
        )
    if loop.progress_metric != record.loop.progress_metric:
        record.best, record.trend = None, []
    record.loop, record.origin = loop, offer.origin
    record.contract_hash, activation.project = offer.project.contract_hash, offer.project
    record.protected_patterns = patterns_for(offer.project, loop, offer.origin)
    for strategy in loop.strategies:
        record.enrol(strategy)
    record.strategy = record.current.id


def reconcile(activation: Activation, offer: Offer, *, is_owners: bool) -> None:
    """Compare the definition on offer with the approved one.

    `is_owners` says that it was typed as this very command, which is as good as approval.
    """
    record, protection = activation.record, activation.protection
    fields = admission.unapproved_fields(record.loop, offer.loop)
    fields += ["location"] if offer.origin != record.origin else []
    source = offer.origin.file or "the command line"
    if fields and not (is_owners and record.origin.file is None):
        activation.unapproved_change = f"{source} changes the loop's {abridge(fields, 8)}"
        return
    # While an attempt is open, an edit to the file may be the strategy's.
    is_harmless = offer.origin.file and not record.attempt
    changed = protection.changes() if fields or is_harmless else []
    if (fields and not changed) or (is_harmless and changed == [offer.origin.file]):
        refuse(gaps_in(record.name, offer))
        adopt(activation, offer)
        protection.pin()
        what = abridge(fields, 8) or "nothing beyond the strategy envelope"
        activation.ledger.note("definition", f"{source} changes {what}")

"""What every command that changes a loop goes through: the lock, the record, and the ending."""

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Literal, NamedTuple

from sykli_core import PolicyRefusal, Site, Situation, SykliError, verify

from . import admitting, clock, duties, policies
from .activation import PROOF, Activation
from .ledger import Ledger, Refused, foreign_holder, refuse
from .record import ENDED, Event, Record, State, digest
from .shell import Interrupted, Shell
from .store import RecordFault, Store
from .targets import Offer, Target, load_admitted, offer_of


class Caller(NamedTuple):
    name: str
    #: `drive` and `ask` may start a loop; `steer` only works on one that is there.
    role: Literal["drive", "ask", "steer"]
    tell: Callable[[Event], None]
    should_stop: Callable[[], bool]
    #: Seconds to wait for the lease.
    patience: float = 0
    activation_id: str | None = None
    #: Stands for all that the activation asks for.
    payload: str = ""
    expected_revision: int | None = None
    #: Whether to end the present round and start another.
    again: bool = False
    #: Whether to replace a damaged record by the last good one.
    restore: bool = False


class Outcome(NamedTuple):
    name: str
    record: Record | None
    state: State
    #: Why the caller was turned away. What parks the loop is in its wait.
    refusals: Sequence[PolicyRefusal] = ()
    allowed: bool | None = None
    remark: str = ""
    #: The failing tasks' output, if a reading was taken.
    failures: str = ""
    folder: str | None = None


def look(site: Site, target: Target) -> Outcome:
    """The loop as it stands. It takes no lock and writes nothing."""
    store = Store(site, target.name)
    try:
        record = store.load()
    except RecordFault as fault:
        return _faulty(store, fault)
    if record:
        return Outcome(store.name, record, record.state, folder=store.folder)
    offer = _required(offer_of(site, target), target)
    gaps = admitting.gaps_in(target.name, offer)
    return Outcome(target.name, admitting.draft(target.name, offer), "designing", gaps)


def take_turn(
    site: Site, target: Target, caller: Caller, action: Callable[[Activation], None]
) -> Outcome:
    with ExitStack() as stack:
        store, offer = Store(site, target.name), None
        if not store.exists:
            offer = _required(offer_of(site, target) if caller.role != "steer" else None, target)
            drafted = admitting.draft(target.name, offer, asking=caller.role == "ask")
            if gaps := admitting.gaps_in(target.name, offer, asking=caller.role == "ask"):
                return Outcome(target.name, drafted, "designing", gaps)
            if drafted.variety == "low":
                store = Store(site, target.name, stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback(store.lock.release)
        try:
            if not store.acquire(caller.patience):
                return _contested(store)
            shell = stack.enter_context(closing(Shell(site, target.name, caller.should_stop)))
            return _Turn(site, store, target, caller, shell).take(offer, action)
        except RecordFault as fault:
            return _faulty(store, fault)


def _required(offer: Offer | None, target: Target) -> Offer:
    if offer is None:
        hint = f"start it with `sykli govern run {target.file or target.name}`"
        raise SykliError("unknown-loop", f"the loop '{target.name}' has not been started", hint)
    return offer


def _faulty(store: Store, fault: RecordFault) -> Outcome:
    return Outcome(store.name, fault.last_good, "recovering", [fault.refusal], folder=store.folder)


def _other_writer(name: str, holder: str) -> list[PolicyRefusal]:
    facts = Situation(loop=name, now=clock.local(clock.now()), move="stay", other_writer=holder)
    return policies.by_rules(facts, policies.one_writer)


def _contested(store: Store) -> Outcome:
    record = store.load()
    holder = record.lease.holder if record and record.lease else "a governor that is starting"
    state = record.state if record else "designing"
    return Outcome(
        store.name, record, state, _other_writer(store.name, holder), folder=store.folder
    )


class _Turn:
    def __init__(self, site: Site, store: Store, target: Target, caller: Caller, shell: Shell):
        self._site, self._store, self._target = site, store, target
        self._caller, self._shell = caller, shell
        self._asking = caller.role == "ask"

    def take(self, offer: Offer | None, action: Callable[[Activation], None]) -> Outcome:
        caller, store = self._caller, self._store
        record, restored = self._load()
        if record is None:
            offer = _required(offer or offer_of(self._site, self._target), self._target)
            record = admitting.draft(store.name, offer, asking=self._asking)
        activation, refusals = self._activate(record), []
        try:
            refuse(_other_writer(store.name, foreign_holder(record, clock.now())))
            if restored is not None:
                self._note_restored(activation, restored)
            if self._is_new(activation):
                if record.state != "designing" and self._wants_new_round(record):
                    offer = self._offer(record)
                    refuse(admitting.gaps_in(store.name, offer, asking=self._asking))
                    activation = self._next_round(activation, offer)
                self._begin(activation, offer)
                action(activation)
        except Refused as refused:
            refusals = refused.refusals
        except Interrupted:
            activation.remark = "interrupted; the same command resumes the loop"
        record = activation.record
        if record.admitted_at is not None:
            self._finish(activation)
        return Outcome(
            store.name,
            record,
            record.state,
            refusals,
            activation.allowed if caller.role != "ask" else bool(activation.allowed),
            activation.remark,
            activation.sensed.failures if activation.sensed else "",
            store.folder if store.is_lasting else None,
        )

    def _load(self) -> tuple[Record | None, str | None]:
        """The record, and what became of a damaged one that the owner asked to have replaced."""
        try:
            return self._store.load(), None
        except RecordFault as fault:
            is_mendable = self._caller.again or (self._caller.restore and fault.last_good)
            if fault.refusal.rule == "schema" or not is_mendable:
                raise
            return fault.last_good, self._store.set_aside()

    def _activate(self, record: Record) -> Activation:
        ledger = Ledger(self._store, record, self._caller.name, self._caller.tell)
        return Activation(self._site, ledger, self._shell)

    def _note_restored(self, activation: Activation, kept_as: str) -> None:
        why = "the record was restored" + (f"; the damaged one is {kept_as}" if kept_as else "")
        if activation.record.state in (*ENDED, "paused", "designing"):
            activation.ledger.note("warning", why)
        else:
            activation.ledger.enter("recovering", why)

    def _is_new(self, activation: Activation) -> bool:
        """Check for a repeat first, and then for a stale revision."""
        caller, ledger = self._caller, activation.ledger
        key = f"activation {caller.activation_id}"
        if caller.activation_id and ledger.is_repeat(key, caller.payload):
            activation.remark = f"{key} has been handled before; nothing was done"
            refuse([PolicyRefusal("repeat", activation.remark)] if self._asking else [])
            return False
        facts = activation.situation(expected_revision=caller.expected_revision)
        refuse(policies.by_rules(facts, policies.freeze))
        if caller.activation_id:
            ledger.activation_id = caller.activation_id
            ledger.remember(key, caller.payload)
        return True

    def _wants_new_round(self, record: Record) -> bool:
        """A command line that is typed again for other code is a new job. A loop file is not."""
        typed = self._target.inline
        if self._caller.again or typed is None:
            return self._caller.again
        if record.state == "completed":
            is_same_goal = typed.criteria == record.loop.criteria
            return not (is_same_goal and is_still_proven(self._site, self._store, record))
        return record.state == "superseded" and not self._asking

    def _offer(self, record: Record) -> Offer:
        offer = offer_of(self._site, self._target, record.origin)
        return offer or Offer(record.loop, record.origin, load_admitted(self._site, record.origin))

    def _next_round(self, old: Activation, offer: Offer) -> Activation:
        before, store = old.record, self._store
        if before.state not in ("completed", "superseded"):
            old.ledger.enter("superseded", f"round {before.round + 1} replaces this one")
        self._finish(old)
        store.write(f"rounds/{before.round}.md", store.read("control.md"))
        record = admitting.draft(store.name, offer, asking=self._asking)
        record.round, record.canonical_revision = before.round + 1, before.canonical_revision
        record.delivered = before.delivered
        activation = self._activate(record)
        activation.ledger.activation_id = old.ledger.activation_id
        activation.approved_digest = before.protected_digest if before.proof else ""
        return activation

    def _begin(self, activation: Activation, offer: Offer | None) -> None:
        record, role = activation.record, self._caller.role
        if record.state == "designing":
            assert offer
            refuse(admitting.gaps_in(record.name, offer, asking=self._asking))
            admitting.admit(activation, offer)
        elif role != "steer":
            target, typed = self._target, self._target.inline
            if target.is_bare and typed and set(typed.criteria) == set(record.loop.criteria):
                target = Target(target.name)
            reconcile(activation, target, is_owners=role == "drive")

    def _finish(self, activation: Activation) -> None:
        ledger, record = activation.ledger, activation.record
        if foreign_holder(record, clock.now()):
            return
        if not self._store.is_lasting and record.state not in ENDED:
            ledger.enter("superseded", "a loop of one attempt keeps no record to resume from")
        with suppress(Interrupted):
            self._shell.check_for_stop()
            duties.send_notice(ledger, self._shell)
            if record.owes_retirement:
                duties.retire(self._site, ledger, self._shell)
        ledger.release()


def reconcile(activation: Activation, target: Target, *, is_owners: bool = False) -> None:
    """Look for edits to the definition, and size the loop again."""
    record = activation.record
    if record.state in ENDED:
        return
    try:
        offer = offer_of(activation.site, target, record.origin)
    except SykliError:
        # A contract or loop file that no longer loads may be a strategy's doing.
        if not activation.protection.changes():
            raise
        return
    if offer:
        admitting.reconcile(activation, offer, is_owners=is_owners and bool(target.inline))
    admitting.size(record, asking=not record.loop.is_driven)


def is_still_proven(site: Site, store: Store, record: Record) -> bool:
    """Whether the receipt that completed the loop verifies on the code that is here now."""
    if digest(store.read(PROOF), 32) != record.proof:
        return False
    try:
        project = load_admitted(site, record.origin)
        return verify(project, os.path.abspath(store.path(PROOF)), record.loop.criteria).verified
    except SykliError:
        return False

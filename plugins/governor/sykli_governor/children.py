"""Child loops: each owns a part of the tree for a while, and only files reports."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sykli_core import PolicyRefusal, abridge, canonical_json, pretty_json

from . import admission, admitting, clock, policies, waiting
from .activation import Activation
from .deciding import Step
from .definition import Workstream
from .ledger import Refused, refuse
from .record import ENDED, Child, Move, digest


class Report(NamedTuple):
    workstream: str
    activation_id: str
    report_id: str
    revision: int
    summary: str
    changed: Sequence[str]
    is_done: bool


def stack(
    activation: Activation, contracts: Sequence[Workstream], parent: str | None = None
) -> None:
    record = activation.record
    above = record.children[parent].contract if parent else None
    permissions = above.permissions if above else record.loop.permissions
    gaps = list(admission.child_gaps(contracts, permissions, activation.project.graph))
    gaps += [] if contracts else ["there are no child contracts; give --children FILE"]
    ids = {each.workstream_id for each in contracts}
    others = {n: c for n, c in record.children.items() if c.status == "open" and n not in ids}
    for sibling in (each.contract for each in others.values() if each.parent == parent):
        gaps += (gap for each in contracts for gap in admission.overlaps([sibling, each]))
    taken = (n for n in ids if n in record.children and record.children[n].parent != parent)
    gaps += (f"there is already a workstream '{name}'" for name in taken)
    if above and not above.delegation:
        gaps.append(f"workstream '{parent}' may not delegate")
    elif above:
        paths = [path for each in contracts for path in each.owned_scope]
        gaps += (f"'{parent}' does not own {p}" for p in paths if not admission.owns(above, p))
    grown = replace(record.loop, workstreams=(*contracts, *(c.contract for c in others.values())))
    too_small = () if gaps else tuple(admission.harness_gaps(grown))
    refuse(activation.judge(Step("stack", "stack"), child_gaps=tuple(gaps), harness_gaps=too_small))
    open_children(activation, contracts, parent)


def open_children(
    activation: Activation, contracts: Sequence[Workstream], parent: str | None = None
) -> None:
    record, ledger = activation.record, activation.ledger
    record.move = "stack"
    ledger.note("move", f"stack: {abridge([each.workstream_id for each in contracts])}")
    for contract in contracts:
        known = record.children.get(contract.workstream_id)
        ends = clock.now() + clock.seconds(contract.budget.elapsed)
        record.children[contract.workstream_id] = Child(
            contract=contract,
            parent=parent,
            revision=record.canonical_revision,
            expires_at=min(ends, record.children[parent].expires_at) if parent else ends,
            attempts=known.attempts if known else 0,
        )
    admitting.size(record, asking=True)
    waiting.await_children(ledger)


def _in_good_standing(activation: Activation, name: str, revision: int | None) -> Child:
    record = activation.record
    child = record.children.get(name)
    if child is None:
        raise Refused([PolicyRefusal("children", f"there is no workstream '{name}'")])
    # Its siblings' reports move the revision on, and do not make it stale.
    if revision is None or not child.revision <= revision <= record.canonical_revision:
        message = f"revision {revision} is stale: '{name}' was opened at {child.revision}"
        hint = "give the revision that `sykli govern status --json` shows for it"
        raise Refused([PolicyRefusal("stale-revision", message, hint)])
    if clock.now() >= child.expires_at:
        gap = f"the lease of '{name}' ended at {clock.shown(child.expires_at)}"
    elif record.state in (*ENDED, "paused"):
        gap = f"the parent loop is {record.state}"
    else:
        gap = "" if child.status == "open" else f"workstream '{name}' is {child.status}"
    refuse(policies.by_rules(activation.situation(child_gaps=(gap,)), policies.children))
    return child


def child_move(
    activation: Activation,
    name: str,
    move: Move,
    revision: int | None,
    contracts: Sequence[Workstream],
) -> None:
    child = _in_good_standing(activation, name, revision)
    if move == "stack":
        stack(activation, contracts, name)
    elif move in ("stay", "down"):
        is_spent = child.attempts >= (child.contract.budget.attempts or 0)
        facts = {
            "spent_budget": f"the budget of '{name}' is spent" if is_spent else "",
            "changed_files": tuple(activation.protection.changes()),
            "effects": "local",
        }
        refuse(activation.judge(Step("act", move), **facts))
        child.attempts += 1
        activation.ledger.note("attempt", f"attempt {child.attempts} of workstream '{name}'")
    else:
        hint = "file a report with `sykli govern report`"
        refuse([PolicyRefusal("children", f"`{move}` is the parent's to decide", hint)])
    activation.allowed = True


def admit_report(activation: Activation, report: Report) -> None:
    ledger = activation.ledger
    key = f"report {report.workstream}/{report.activation_id}/{report.report_id}"
    payload = digest(canonical_json(report))
    # Kept whatever becomes of it: it counts once the parent's own sensor has checked the work.
    activation.store.write(f"reports/{payload}.json", pretty_json(report._asdict()))
    if ledger.is_repeat(key, payload):
        activation.remark, activation.allowed = f"{key} has been admitted before", True
        return
    child = _in_good_standing(activation, report.workstream, report.revision)
    if stray := [path for path in report.changed if not admission.owns(child.contract, path)]:
        ledger.quarantine(f"{key} is about {abridge(stray)}, outside its scope")
    if report.is_done:
        _check_done(activation, child)
        child.status = "done"
    ledger.remember(key, payload)
    ledger.note("report", f"{key}{', done' if report.is_done else ''}: {report.summary[:500]}")
    activation.allowed = True
    if report.is_done and activation.record.state == "waiting_event":
        activation.sensed = None
        activation.next_step()


def _check_done(activation: Activation, child: Child) -> None:
    changed = tuple(activation.protection.changes())
    refuse(policies.by_rules(activation.situation(changed_files=changed), policies.protected))
    results = activation.read().reading.others
    activation.file_reading()
    red = tuple(name for name in child.contract.verifier if results[name] != "pass")
    refuse(
        policies.by_rules(activation.situation(stop_reason="done", red_gates=red), policies.stop)
    )

"""Says why a task must run, from the difference between its fingerprint and its last one."""

from collections.abc import Iterator, Mapping
from itertools import islice

from ..checkout.checkout import Checkout
from ..contract.model import Task
from ..files.filesets import differences
from ..receipt import Reason
from ..text import printable
from .decisions import Decision, Fingerprint, last_fingerprint

REASON_LIMIT = 20
_DECLARE = "add it to the task's `inputs`"
_DECLARE_OR_IGNORE = "add it to a task's `inputs`, or to `ignore` if no task needs it"
_FILE_WORDING = {
    "declared": ("input_changed", "", None),
    "folder": ("input_changed", "", None),
    "unclaimed": ("unclaimed_changed", " (no task declares it)", _DECLARE_OR_IGNORE),
    "outlines": ("unclaimed_changed", " (no task declares it)", _DECLARE_OR_IGNORE),
    "neighbours": ("neighbour_changed", " (near its inputs)", None),
}


def explain(checkout: Checkout, decision: Decision, *, forced: bool = False) -> tuple[Reason, ...]:
    """Why `decision` is not a hit. There is always at least one reason."""
    history = checkout.history(decision.task)
    if forced:
        return (Reason("forced", "--force was given"),)
    if checkout.auditor_of(decision.task):
        return (Reason("audited", "it is being audited"),)
    if not decision.task.reuse:
        return (Reason("not_reusable", "its results are never reused"),)
    if decision.damage == "entry_untrusted":
        return (Reason("stored_result_untrusted", "no trusted key signed its shared result"),)
    if decision.damage:
        return (Reason("stored_result_damaged", "its stored result is damaged", decision.damage),)
    if reasons := what_changed(checkout, decision):
        return reasons
    if not history.fingerprint:
        return (Reason("first_run", "it has not run here before"),)
    if history.outcome not in ("passed", "cached"):
        return (Reason("did_not_pass", "it did not pass last time"),)
    if history.not_stored:
        return (Reason("not_stored", f"its last pass was not stored: {history.not_stored}"),)
    return (Reason("evicted", "its stored result is gone"),)


def what_changed(checkout: Checkout, decision: Decision) -> tuple[Reason, ...]:
    changes = _changes(checkout, decision)
    reasons = list(islice(changes, REASON_LIMIT))
    if more := sum(1 for _ in changes):
        reasons.append(Reason("more", f"{more} more changes"))
    return tuple(reasons)


def _changes(checkout: Checkout, decision: Decision) -> Iterator[Reason]:
    old, new = last_fingerprint(checkout, decision.task), decision.fingerprint
    reads, found, handovers = decision.objections or ((), (), ())
    named = set(reads)
    yield from map(_undeclared_input_changed, reads)
    for path in (printable(path) for path in found if path not in named):
        message = f"{path} was added or removed (it reads others like it without declaring them)"
        yield Reason("undeclared_input_changed", message, path, _DECLARE)
    for path in map(printable, handovers):
        message = f"{path} is not as it left it, and a later task uses it"
        yield Reason("undeclared_output_changed", message, path, "add it to the task's `outputs`")
    if old is None:
        return
    for field in Task.__struct_fields__:
        if getattr(old.task, field) != getattr(new.task, field):
            yield Reason("declaration_changed", f"its `{field}` changed in the contract", field)
    if old.task.inputs == new.task.inputs and old.folder == new.folder:
        yield from _file_changes(checkout, old, new, named)
    for name, _ in _compare(old.variables, new.variables):
        yield Reason("variable_changed", f"{name} changed", name)
    for name, verb in _compare(old.toolchain, new.toolchain):
        if verb == "changed" or (old.task.run, old.task.tools) == (new.task.run, new.task.tools):
            yield Reason("tool_changed", f"{name} changed", name)
    for name, verb in _compare(old.after, new.after):
        if verb == "changed" and new.after[name]:
            yield Reason("dependency_changed", f"the result of {printable(name)} changed", name)
    has_moved = old.folder != new.folder and old.task.workdir == new.task.workdir
    if has_moved or old.format != new.format:
        yield Reason("setup_changed", "sykli's key format or the project's folder changed")


def _file_changes(
    checkout: Checkout, old: Fingerprint, new: Fingerprint, named: set[str]
) -> Iterator[Reason]:
    if old.files.keys() != new.files.keys():
        yield Reason("setup_changed", "the rule for unclaimed files changed")
    manifests, reads = checkout.manifests, set(checkout.reads_of(new.task))
    for kind, (code, remark, hint) in _FILE_WORDING.items():
        before, after = old.files.get(kind), new.files.get(kind)
        if before in (None, after) or after is None:
            continue
        for path, was, now in differences(manifests.get(before or "", {}), manifests[after]):
            if path in named:
                continue
            named.add(path)
            if remark and path in reads:
                yield _undeclared_input_changed(path)
            elif now is None and checkout.snapshot.contents.look(path)[1]:
                # It is still there, but has since been declared elsewhere, ignored or the like.
                yield Reason(code, f"{printable(path)} no longer counts for it", printable(path))
            else:
                verb = "was added" if was is None else "was removed" if now is None else "changed"
                yield Reason(code, f"{printable(path)} {verb}{remark}", printable(path), hint)


def _undeclared_input_changed(path: str) -> Reason:
    message = f"{printable(path)} changed (an undeclared input)"
    return Reason("undeclared_input_changed", message, printable(path), _DECLARE)


def _compare(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            yield name, "changed" if name in old and name in new else "came or went"

"""Probes, notifications and retirement: the commands around a loop's real work."""

import os
import shutil

from sykli_core import Site, printable

from . import clock
from .deciding import NOTIFIER
from .definition import Probe, Retirement
from .ledger import Ledger
from .record import Capability, ProbeResult, Record
from .shell import Ran, Shell

_PROBE_SECONDS = 60


def run_probes(record: Record, shell: Shell) -> None:
    for name, probe in record.loop.requires.items():
        _note(record, name, _capability(probe, record, shell))
    known = record.probes.get(NOTIFIER)
    if record.loop.notification and not (known and known.is_usable):
        _notify(record, shell, "test", f"a test of the notifier of loop {record.name}")
    shell.check_for_stop()


def _capability(probe: Probe, record: Record, shell: Shell) -> Capability:
    ran = shell.run(probe.run, record.origin.workdir, _PROBE_SECONDS)
    if ran.ok:
        return "native"
    if probe.emulate and shell.run(probe.emulate, record.origin.workdir, _PROBE_SECONDS).ok:
        return "emulated"
    return "unknown" if ran.exit.code is None else "unavailable"


def _note(record: Record, name: str, status: Capability) -> None:
    approved = record.probes[name].approved if name in record.probes else None
    if approved is None and status in ("native", "emulated"):
        approved = status
    record.probes[name] = ProbeResult(status=status, at=clock.now(), approved=approved)


def _notify(record: Record, shell: Shell, state: str, message: str) -> Ran:
    variables = {"SYKLI_LOOP_STATE": state, "SYKLI_LOOP_MESSAGE": printable(message)[:4000]}
    ran = shell.run(record.loop.notification, record.origin.workdir, _PROBE_SECONDS, variables)
    _note(record, NOTIFIER, "native" if ran.ok else "unavailable")
    return ran


def send_notice(ledger: Ledger, shell: Shell) -> None:
    record = ledger.record
    if record.owed_notice and record.loop.notification:
        ledger.save()
        ran = _notify(record, shell, record.state, record.owed_notice)
        shell.check_for_stop()
        if not ran.ok:
            ledger.note("warning", f"the notifier {ran.complaint}")
            record.owes_retirement |= record.loop.detached and not record.loop.manual_checkpoint
    record.owed_notice = ""


def retire(site: Site, ledger: Ledger, shell: Shell) -> None:
    """Stop what the loop keeps running. What has been stopped is not stopped again."""
    record, plan = ledger.record, ledger.record.loop.retirement or Retirement()
    for child in record.children.values():
        child.status = "closed" if child.status == "open" else child.status
    if plan.stop or plan.disposable:
        ledger.save()
    leftovers = []
    for command in (each for each in plan.stop if each not in record.stopped):
        ran = shell.run(command, record.origin.workdir)
        shell.check_for_stop()
        if ran.ok:
            record.stopped.append(command)
            ledger.save()
        else:
            leftovers.append(printable(f"`{command}` {ran.complaint}"))
    for path in plan.disposable:
        if fault := _dispose(site, os.path.join(site.root, record.origin.workdir, path)):
            leftovers.append(printable(f"{path} was kept: {fault}"))
    if leftovers != record.leftovers:
        ledger.note("warning", f"left over from retirement: {'; '.join(leftovers) or 'nothing'}")
    record.leftovers, record.owes_retirement = leftovers, False


def _dispose(site: Site, path: str) -> str:
    """Delete a disposable file or folder, or say why not."""
    path = os.path.normpath(path)
    if not os.path.lexists(path):
        return ""
    if os.path.realpath(os.path.dirname(path)) != os.path.dirname(path):
        return "it is behind a link"
    if site.git.paths("--literal-pathspecs", "ls-files", "-z", "--", path):
        return "git tracks it"
    try:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            os.unlink(path)
    except OSError as error:
        return str(error.strerror)
    return ""

"""Stops what a loop keeps running, and deletes what it marks as disposable."""

import os
import shutil

from sykli_core import Site, printable

from ..model.loop import Retirement
from ..sensing.shell import Shell
from ..storage.ledger import Ledger


def retire(site: Site, ledger: Ledger, shell: Shell) -> None:
    """Safe to repeat: a stop command that has succeeded is not run again."""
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
        ledger.note("note", f"left over from retirement: {'; '.join(leftovers) or 'nothing'}")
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

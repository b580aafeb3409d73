"""Drafts a contract from what the ecosystem plugins find, and sets a folder up to use it."""

import os
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from .contract.model import SCHEMA, Contract, Task
from .ecosystems import Layout, Proposal
from .errors import SykliError
from .files.paths import STATE_FOLDER
from .hooks import Detector
from .project import Site


class Draft(Struct, frozen=True):
    contract: Contract
    notes: Sequence[str]


def survey_folder(site: Site) -> Layout:
    """The files below the site's folder that git does not ignore."""
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    paths = set(site.git.paths("-C", site.base, *listing))
    present = (path for path in paths if os.path.lexists(os.path.join(site.base, path)))
    return Layout(
        site.base,
        tuple(sorted(path for path in present if not path.startswith(f"{STATE_FOLDER}/"))),
    )


def draft_contract(site: Site) -> Draft:
    layout = survey_folder(site)
    proposals: dict[str, Proposal] = {}
    for detector in sorted(site.plugins.all(Detector), key=lambda each: each.order):
        if layout.named(*detector.markers):
            proposal = proposals[detector.name] = site.plugins.call(
                detector, detector.load
            ).propose(layout)
            layout = replace(layout, proposed=(*layout.proposed, *proposal.tasks))
    notes = [note for proposal in proposals.values() for note in proposal.notes]
    proposals = {name: proposal for name, proposal in proposals.items() if proposal.tasks}
    if not proposals:
        known = ", ".join(detector.name for detector in site.plugins.all(Detector)) or "none"
        hint = "write sykli.json by hand, or install a plugin for this kind of project"
        raise SykliError(
            "nothing-found", f"found no checks to declare (ecosystems: {known})", hint, notes
        )
    tasks = [
        _among_others(task, name, proposals) if len(proposals) > 1 else task
        for name, proposal in proposals.items()
        for task in proposal.tasks
    ]
    return Draft(Contract(schema=SCHEMA, tasks=tuple(tasks)), notes)


def _among_others(task: Task, ecosystem: str, proposals: dict[str, Proposal]) -> Task:
    """In a mixed repository, names get a prefix and wildcards skip what other tools write."""
    foreign = [
        f"!{p}" for name, each in proposals.items() if name != ecosystem for p in each.generated
    ]
    is_exposed = not task.workdir and "**" in task.inputs
    return replace(
        task,
        name=f"{ecosystem}-{task.name}",
        after=tuple(f"{ecosystem}-{name}" for name in task.after),
        inputs=tuple(dict.fromkeys((*task.inputs, *foreign))) if is_exposed else task.inputs,
    )


def prepare_folder(site: Site) -> None:
    """Make `.sykli/` here and list it in `.gitignore`, keeping that file's line endings."""
    os.makedirs(os.path.join(site.base, STATE_FOLDER), exist_ok=True)
    site.make_state_folder()
    with open(os.path.join(site.base, ".gitignore"), "a+b") as file:
        file.seek(0)
        text = file.read()
        if STATE_FOLDER.encode() not in (line.strip().strip(b"/") for line in text.splitlines()):
            newline = b"\r\n" if b"\r\n" in text else b"\n"
            separator = newline if text and not text.endswith(b"\n") else b""
            file.write(b"%s%s/%s" % (separator, STATE_FOLDER.encode(), newline))

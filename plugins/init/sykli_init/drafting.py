"""Drafts a contract from what the ecosystem plugins find."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sykli_core import Contract, Detector, Site, SykliError, Task, abridge, is_within, join
from sykli_core.ecosystems import Layout, Proposal, alternatives, fixed_prefix, path_from, reachable

#: Where sykli's source keeps the plugin for a manifest, so that `init` can name a missing one.
_PLUGIN_FOR = {
    "Cargo.toml": "plugins/cargo",
    "package.json": "plugins/npm",
    "go.mod": "plugins/go",
    "pyproject.toml": "plugins/python",
    "Makefile": "plugins/make",
    "pom.xml": "contrib/maven",
}


class Draft(Struct, frozen=True):
    contract: Contract
    notes: Sequence[str]


def draft_contract(site: Site) -> Draft:
    layout = Layout.of(site)
    proposals: dict[str, Proposal] = {}
    for detector in sorted(site.plugins.all(Detector), key=lambda each: each.order):
        if layout.named(*detector.markers):
            ecosystem = site.plugins.call(detector, detector.load)
            proposal = site.plugins.call(detector, ecosystem.propose, layout)
            proposals[detector.name] = proposal
            layout = replace(layout, proposed=(*layout.proposed, *proposal.tasks))
    notes = [note for proposal in proposals.values() for note in proposal.notes]
    if outside := sorted({path for each in proposals.values() for path in each.outside}):
        remedy = "run `sykli init` in a folder that holds them"
        notes.append(f"no input covers some local dependencies ({abridge(outside)}); {remedy}")
    notes += _missing_plugins(site, layout)
    proposals = {name: proposal for name, proposal in proposals.items() if proposal.tasks}
    if not proposals:
        known = ", ".join(detector.name for detector in site.plugins.all(Detector)) or "none"
        hint = "write sykli.json by hand, or install a plugin for this kind of project"
        message = f"found no checks to declare (ecosystems: {known})"
        raise SykliError("nothing-found", message, hint, notes)
    if len(proposals) == 1:
        tasks = [task for proposal in proposals.values() for task in proposal.tasks]
    else:
        mixed = [
            _for_mixed_repository(task, name, proposals)
            for name, proposal in proposals.items()
            for task in proposal.tasks
        ]
        tasks = list(_ordered_by_outputs(mixed))
    return Draft(Contract(schema="sykli-contract.v1", tasks=tuple(tasks)), notes)


def _missing_plugins(site: Site, layout: Layout) -> Iterator[str]:
    known = {marker for detector in site.plugins.all(Detector) for marker in detector.markers}
    for manifest, source in _PLUGIN_FOR.items():
        if manifest in known or not (folders := layout.projects(manifest)):
            continue
        name = source.partition("/")[2]
        need = f"{join(folders[0], manifest)} needs the {name} plugin"
        if name in site.plugins.origins:
            yield f"{need}, which is disabled (see SYKLI_DISABLE and .sykli.toml)"
        else:
            yield (
                f"{need}: install it beside sykli, with `pip install ./{source}` in sykli's source "
                f"or `pip install 'git+URL#subdirectory={source}'` with sykli's git URL"
            )


def _for_mixed_repository(task: Task, ecosystem: str, proposals: Mapping[str, Proposal]) -> Task:
    """The task with its ecosystem before each name, and without what other tools write."""
    workdir = task.workdir or ""
    foreign = [
        f"!{pattern if pattern.startswith('**/') else path_from(workdir, pattern)}"
        for name, proposal in proposals.items()
        if name != ecosystem
        for pattern in proposal.generated
        if pattern.startswith("**/") or is_within(pattern, workdir)
    ]
    # After the wide entries, but before those that name files: a task may embed another's build.
    cut = next((i for i, entry in enumerate(task.inputs) if entry[0] == "!"), len(task.inputs))
    cut = max([cut, *(i + 1 for i, entry in enumerate(task.inputs) if "**" in entry)])
    new = [entry for entry in dict.fromkeys(foreign) if task.inputs and entry not in task.inputs]
    return replace(
        task,
        name=f"{ecosystem}-{task.name}",
        after=tuple(f"{ecosystem}-{name}" for name in task.after),
        inputs=(*task.inputs[:cut], *new, *task.inputs[cut:]),
    )


def _ordered_by_outputs(tasks: Sequence[Task]) -> Iterator[Task]:
    """Put each task after those whose outputs it declares, as when Go embeds a web build."""
    makers = {join(t.workdir or "", output): t.name for t in tasks for output in t.outputs}
    after = {task.name: list(task.after) for task in tasks}
    for task in tasks:
        named = [
            fixed_prefix(join(task.workdir or "", pattern))
            for entry in task.inputs
            if entry[0] != "!"
            for pattern in alternatives(entry.removeprefix("?"))
        ]
        for output, maker in makers.items():
            if (
                any(is_within(path, output) for path in named)
                and maker not in reachable(after, [task.name])
                and task.name not in reachable(after, [maker])
            ):
                after[task.name].append(maker)
        yield replace(task, after=tuple(after[task.name]))

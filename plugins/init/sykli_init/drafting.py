"""Drafts a contract from the project's own checks and what the ecosystem plugins find."""

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sykli_core import Contract, Detector, Site, SykliError, Task, abridge, is_within, join
from sykli_core.ecosystems import Layout, Member, Proposal

from .adopting import Adoption
from .declared import ordered_by_outputs, without_foreign_files
from .ecosystems import Ecosystems
from .naming import Entry, named
from .steps import cmake, pre_commit
from .steps.finding import Candidate, Finder
from .steps.model import Script
from .steps.workflows import Workflows

_CHECKS = {"test", "lint", "types", "format"}
_MAKE_TESTS = ("make test", "make tests", "make check")
#: Where sykli's source keeps the plugin for a manifest, so that `init` can name a missing one.
_PLUGIN_FOR = {
    "Cargo.toml": "plugins/cargo",
    "package.json": "plugins/npm",
    "go.mod": "plugins/go",
    "pyproject.toml": "plugins/python",
    "Makefile": "plugins/make",
    "pom.xml": "contrib/maven",
}
#: Builds that no standard plugin knows: their files, and the programs that run them.
_OTHER_BUILDS = {
    "Gradle": (r"(build|settings)\.gradle(\.kts)?", "gradlew?"),
    "CMake": (r"CMakeLists\.txt", "cmake|ctest"),
    "Deno": (r"deno\.jsonc?", "deno"),
    "Ruby": (r"Rakefile|.*\.gemspec", "bundle|rake|rspec|ruby"),
    "Meson": (r"meson\.build", "meson|ninja"),
    "Bazel": (r"(MODULE|WORKSPACE)\.bazel|WORKSPACE", "bazel(isk)?"),
    "Autotools": (r"configure\.ac", "configure"),
    ".NET": (r".*\.(slnx?|csproj|fsproj)", "dotnet"),
    "Composer": (r"composer\.json", "composer|phpunit"),
    "Mix": (r"mix\.exs", "mix"),
    "sbt": (r"build\.sbt", "sbt"),
    "Swift": (r"Package\.swift", "swift"),
    "Zig": (r"build\.zig", "zig"),
    "Dart": (r"pubspec\.yaml", "dart|flutter"),
    "Cabal": (r".*\.cabal", "cabal|stack"),
}


class Draft(Struct, frozen=True):
    contract: Contract
    notes: Sequence[str]
    #: What the project runs and the contract does not, with the reasons.
    omissions: Sequence[str]
    #: The packages of each ecosystem that an `each` names.
    members: Mapping[str, Sequence[Member]]
    ignore_files: Sequence[str]
    settings: Mapping[str, str]


def draft_contract(site: Site) -> Draft:
    layout = Layout.of(site)
    notes: list[str] = []
    ecosystems = Ecosystems(site, layout, notes)
    adoption = _adopt_steps(layout, ecosystems, notes)
    entries, proposals = adoption.entries, dict[str, Proposal]()
    for name, proposal in ecosystems.answers(lambda each: each.propose(adoption.layout)):
        proposals[name] = proposal
        notes += proposal.notes
        for task in proposal.tasks:
            _add(entries, task, name)
    members = {
        name: found
        for name in {entry.task.each for entry in entries if isinstance(entry.task.each, str)}
        for found in ecosystems.answer(name, lambda each: each.members(layout))
    }
    entries = [entry for entry in entries if entry.owner not in ecosystems.skipped]
    for entry in entries:
        entry.task = without_foreign_files(entry.task, entry.owner, proposals)
    if outside := sorted({path for each in proposals.values() for path in each.outside}):
        remedy = "run `sykli init` in a folder that holds them"
        notes.append(f"no task checks some local dependencies ({abridge(outside)}); {remedy}")
    notes += _missing_plugins(site, layout)
    notes += _unknown_builds(site, layout, [entry.task for entry in entries], adoption.reached)
    notes = list(dict.fromkeys(notes))
    if not entries:
        known = ", ".join(each.name for each in site.plugins.all(Detector) if each.markers)
        hint = "write sykli.json by hand, or install a plugin for this kind of project"
        message = f"found no checks to declare (ecosystems: {known or 'none'})"
        left_out = [f"left out {line}" for line in adoption.omissions()]
        raise SykliError("nothing-found", message, hint, notes + left_out)
    generated = {
        f"{entry.task.name}:{member.name}"
        for entry in entries
        for member in members_of(entry.task, members)
    }
    tasks = tuple(ordered_by_outputs(named(entries, generated)))
    contract = Contract(schema="sykli-contract.v1", tasks=tasks)
    ignore_files = [name for each in proposals.values() for name in each.ignore_files]
    settings = {name: text for each in proposals.values() for name, text in each.settings.items()}
    return Draft(contract, notes, adoption.omissions(), members, ignore_files, settings)


def members_of(task: Task, members: Mapping[str, Sequence[Member]]) -> list[Member]:
    """The packages for which an entry with `each` gives a task."""
    return [
        member
        for member in (members.get(task.each, ()) if isinstance(task.each, str) else ())
        if (not member.is_root if task.run else task.name in member.tasks)
        and is_within(member.folder, task.workdir or "")
    ]


def _adopt_steps(layout: Layout, ecosystems: Ecosystems, notes: list[str]) -> Adoption:
    finder, adoption = Finder(layout, ecosystems.scripts_of, notes), Adoption(layout, ecosystems)
    in_ci = [list(finder.candidates(job)) for job in Workflows(layout, notes).jobs()]
    adoption.add(in_ci)
    for job in in_ci:
        if scripts := _only_in_other_entry(job, _CHECKS - adoption.kinds):
            adoption.add([list(finder.candidates(scripts))])
    jobs = []
    answers = ecosystems.answers(lambda each: each.checks(layout))
    checks = [step for _, steps in answers for step in steps]
    if not adoption.entries:
        jobs = list(finder.local_jobs(checks))
    elif pre_commit.has_own_service(layout):
        jobs = [[Script("pre-commit run", pre_commit.CONFIG)]]
    adoption.add([list(finder.candidates(job)) for job in jobs])
    # Other languages' plugins propose their usual tests by themselves.
    if not any(map(layout.holds, _PLUGIN_FOR.keys() - {"Makefile"})):
        tests = [[Script(s.command, s.source)] for s in checks if s.command in _MAKE_TESTS]
        for scripts in (*tests, cmake.usual_steps(layout)):
            if adoption.kinds.isdisjoint(("test", "check")):
                adoption.add([list(finder.candidates(scripts))])
    return adoption


def _only_in_other_entry(job: Sequence[Candidate], kinds: set[str]) -> list[Script]:
    """Projects often lint, or test without coverage, on just one version of their language."""
    steps = [each for each in job if each.script.is_spare]
    if kinds.isdisjoint(each.kind for each in steps):
        return []
    wanted = (each for each in steps if each.kind in kinds or each.is_build)
    return [replace(each.script, obstacle="", is_spare=False) for each in wanted]


def _add(entries: list[Entry], task: Task, owner: str) -> None:
    """A proposal replaces the adopted entry that does the same."""
    for entry in entries:
        if (entry.owner == owner or task.run) and _identity(entry.task) == _identity(task):
            entry.task = task
            return
    entries.append(Entry(task, owner))


def _identity(task: Task) -> object:
    return task.name, task.each, task.commands, task.workdir


def _unknown_builds(
    site: Site, layout: Layout, tasks: Sequence[Task], reached: Sequence[str]
) -> Iterator[str]:
    known = {marker for detector in site.plugins.all(Detector) for marker in detector.markers}
    claimed = set(layout.named(*known))
    commands = " ".join([*reached, *(task.command for task in tasks)])
    top = [path for path in layout.files if "/" not in path]
    for build, (files, programs) in _OTHER_BUILDS.items():
        found = [path for path in top if re.fullmatch(files, path)]
        if found and claimed.isdisjoint(found) and not re.search(rf"\b({programs})\b", commands):
            yield (
                f"no task runs the {build} build of {found[0]}; add its checks by hand, "
                'with "ecosystem": "shell"'
            )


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
            extra = f" {name}" if source.startswith("contrib/") else ""
            yield (
                f"{need}: in sykli's source, run `sh install.sh .{extra}`; or, if pip installed "
                f"sykli, `pip install ./{source}`"
            )

"""The tasks that `init` proposes for Maven."""

import shlex
from collections.abc import Iterator

from sykli_core import Task, is_within, join
from sykli_core.ecosystems import (
    NETWORK_VARIABLES,
    Ecosystem,
    Layout,
    PackageFiles,
    Proposal,
    acyclic,
    braced,
    in_folder,
    path_from,
    reachable,
)

from .reactor import Reactor, find_reactors

#: Mirrors, profiles and properties there apply to every build. Only a digest is kept.
_USER_SETTINGS = (
    "cat ~/.m2/settings.xml ~/.m2/toolchains.xml ~/.mavenrc; echo # the user's Maven config"
)


class Maven(Ecosystem):
    protected = ("**/src/{test,it}", "**/pom.xml", "**/.mvn")

    def propose(self, layout: Layout) -> Proposal:
        reactors = find_reactors(layout)
        folders = [folder for each in reactors for folder in each.modules]
        files = PackageFiles(layout, folders, ())
        tasks = [task for each in reactors for task in _tasks(layout, files, each)]
        return Proposal(tasks, generated=[join(folder, "target") for folder in folders])


def _tasks(layout: Layout, files: PackageFiles, reactor: Reactor) -> Iterator[Task]:
    top, is_single = reactor.folder, len(reactor.modules) == 1
    mvn = "./mvnw" if layout.holds(join(top, "mvnw")) else "mvn"
    with_code = [folder for folder, module in reactor.modules.items() if module.has_code]
    order = acyclic({folder: reactor.needs[folder].intersection(with_code) for folder in with_code})
    # Maven reads every POM, whichever module it builds.
    beside = (path_from(top, join(f, "pom.xml")) for f in reactor.modules if not is_within(f, top))
    shared = [] if is_single else ["**/pom.xml", *beside, "?{.mvn,mvnw}"]
    inner = braced(path_from(top, folder) for folder in reactor.modules if folder != top)
    generated = ["target", *(f"{each}/target" for each in inner)]
    for folder in with_code:
        used = reachable(reactor.needs, [folder]).intersection(with_code)
        # -am builds what the module needs from source; a jar in ~/.m2 could be another branch's.
        selection = "" if is_single else f" -pl {shlex.quote(path_from(top, folder))} -am"
        yield Task(
            _name(folder),
            # Without `clean`, Maven trusts mtimes and keeps resources that have been deleted.
            f"{mvn} -B{selection} clean verify",
            workdir=top or None,
            after=tuple(map(_name, order[folder])),
            inputs=files.inputs(top, used, also=shared, fixtures="src", generated=generated),
            tools=(in_folder(top, f"{mvn} -v"), _USER_SETTINGS),
            inherit=("MAVEN_ARGS", "MAVEN_OPTS", "JAVA_TOOL_OPTIONS"),
            pass_env=("JAVA_HOME", *NETWORK_VARIABLES),
            exclusive=() if is_single else (join(top, "target"),),
        )


def _name(folder: str) -> str:
    return f"verify:{folder}" if folder else "verify"

"""Proposes a task for each Maven module."""

import posixpath
import shlex
from collections.abc import Iterator

from sykli_core import Patterns, Task
from sykli_core.ecosystems import Ecosystem, Layout, Proposal

from .reactor import Module, needs, read_reactor

_NOT_BUILDS = Patterns(["**/{src,target,examples,fixtures,testdata,node_modules}"])
_NOT_CODE = "{target,*.md,LICENSE*,docs,.github,sykli.{json,lock}}"


class Maven(Ecosystem):
    protected = ("**/src/{test,it}", "**/pom.xml", "**/.mvn")

    def propose(self, layout: Layout) -> Proposal:
        tops: list[str] = []
        tasks: list[Task] = []
        generated: list[str] = []
        poms = (path for path in layout.named("pom.xml") if not _NOT_BUILDS.matches(path))
        for folder in sorted(map(posixpath.dirname, poms)):
            if not any(_is_below(folder, top) for top in tops):
                tops.append(folder)
                modules = read_reactor(layout, folder)
                tasks += (_task(layout, each, modules) for each in modules if each.has_code)
                generated += (posixpath.join(each.folder, "target") for each in modules)
        return Proposal(tasks, generated=generated)


def _task(layout: Layout, module: Module, modules: list[Module]) -> Task:
    top, needed = modules[0].folder, needs(module, modules)
    mvn = "./mvnw" if posixpath.join(top, "mvnw") in layout.files else "mvn"
    # -am builds what the module needs from source; a jar left in ~/.m2 could be another branch's.
    selection = f" -pl {shlex.quote(_relative(module.folder, top))} -am" * (len(modules) > 1)
    # Two modules that seem to need each other are a misreading, which must not become a cycle.
    before = (each for each in needed if each.has_code and module not in needs(each, modules))
    return Task(
        _name(module),
        # Without `clean`, Maven trusts mtimes and keeps resources that have been deleted.
        f"{mvn} -B{selection} clean verify",
        workdir=top or None,
        after=tuple(_name(each) for each in before if each.artifact in module.mentions),
        inputs=tuple(_inputs([module, *needed], modules)),
        tools=(f"cd {shlex.quote(top)} && {mvn} -v" if top else f"{mvn} -v",),
        inherit=("MAVEN_ARGS", "MAVEN_OPTS", "JAVA_TOOL_OPTIONS"),
        pass_env=("JAVA_HOME",),
        exclusive=(posixpath.join(top, "target"),) if len(modules) > 1 else (),
    )


def _inputs(wanted: list[Module], modules: list[Module]) -> Iterator[str]:
    top = modules[0].folder
    if len(modules) > 1:  # Maven reads every POM, whichever module it builds.
        yield from ("**/pom.xml", "!**/target/**", "?{.mvn,mvnw}")
    for folder in sorted(each.folder for each in wanted if each.has_code):
        start = "" if folder == top else f"{_relative(folder, top)}/"
        yield from (f"{start}**", f"!{start}{{target,*.md}}" if start else f"!{_NOT_CODE}")
        inner = [each.folder for each in modules if _is_below(each.folder, folder)]
        for path in (_relative(each, top) for each in inner):
            yield from (f"!{path}", f"{path}/pom.xml")


def _name(module: Module) -> str:
    return f"verify-{module.folder}" if module.folder else "verify"


def _is_below(folder: str, outer: str) -> bool:
    return folder != outer and (not outer or folder.startswith(f"{outer}/"))


def _relative(folder: str, top: str) -> str:
    return posixpath.relpath(f"/{folder}", f"/{top}")

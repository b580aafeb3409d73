"""Reads the modules of a Maven build from its POMs, without running Maven."""

import os
from xml.etree import ElementTree

from msgspec import Struct

from sykli_core import SykliError, is_within, join, read_bytes
from sykli_core.ecosystems import Layout

_NOT_BUILDS = frozenset(("src", "target", "examples"))


class Module(Struct):
    artifact: str
    #: False for a module that only lists or configures others.
    has_code: bool
    #: Every artifact that it names: as its parent, a dependency or a plugin, in any profile.
    mentions: set[str]

    def may_need(self, other: "Module") -> bool:
        """An artifact that is named through a property could be any module."""
        return other.artifact in self.mentions or any("${" in name for name in self.mentions)


class Reactor(Struct):
    """One build: a top module and all that it lists. Modules are known by their folders."""

    folder: str
    modules: dict[str, Module]
    #: The modules that Maven builds before each.
    needs: dict[str, set[str]]


def find_reactors(layout: Layout) -> list[Reactor]:
    found: list[Reactor] = []
    for folder in layout.projects("pom.xml"):
        is_inner = any(is_within(folder, each.folder) for each in found)
        if not is_inner and _NOT_BUILDS.isdisjoint(folder.split("/")):
            found.append(_read_reactor(layout, folder))
    # A build can list a module that lies beside it.
    adopted = {folder for each in found for folder in each.modules if folder != each.folder}
    return [each for each in found if each.folder not in adopted]


def _read_reactor(layout: Layout, top: str) -> Reactor:
    folders, modules = [top], {}
    for folder in folders:
        pom = _parse(layout, join(folder, "pom.xml"))
        for listed in _texts(pom, "{*}modules/{*}module") + _texts(pom, "{*}subprojects/*"):
            path = join(folder, listed.removesuffix("pom.xml"))
            if layout.holds(join(path, "pom.xml")) and path not in folders:
                folders.append(path)
        # A managed version is no dependency, and parents often list every module there.
        for managed in pom.findall(".//{*}dependencyManagement/{*}dependencies"):
            managed[:] = [each for each in managed if _texts(each, "{*}scope") == ["import"]]
        artifact = "".join(_texts(pom, "{*}artifactId"))
        has_code = _texts(pom, "{*}packaging") != ["pom"]
        mentions = set(_texts(pom, ".//{*}artifactId")) - {artifact}
        modules[folder] = Module(artifact, has_code, mentions)
    needs = {
        folder: {each for each in modules if each != folder and module.may_need(modules[each])}
        for folder, module in modules.items()
    }
    return Reactor(top, modules, needs)


def _parse(layout: Layout, path: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(read_bytes(os.path.join(layout.folder, path), "manifest"))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        message = f"{path} is not valid XML: {error}"
        raise SykliError(
            "invalid-manifest", message, "correct it; `mvn validate` says more"
        ) from None


def _texts(element: ElementTree.Element, path: str) -> list[str]:
    return [(each.text or "").strip() for each in element.findall(path)]

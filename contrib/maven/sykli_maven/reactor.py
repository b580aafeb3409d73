"""Reads the modules of a Maven build from its POMs, without running Maven."""

import os
import posixpath
from xml.etree import ElementTree

from msgspec import Struct

from sykli_core import SykliError, read_bytes
from sykli_core.ecosystems import Layout


class Module(Struct):
    #: Relative to the contract; empty for its own folder.
    folder: str
    artifact: str
    #: False for one that only lists or configures others.
    has_code: bool
    #: Every artifact that it names: as its parent, a dependency or a plugin, in any profile.
    mentions: set[str]


def read_reactor(layout: Layout, top: str) -> list[Module]:
    """The module in the folder `top`, then all that it lists, however deep."""
    folders, modules, poms = [top], [], set(layout.named("pom.xml"))
    for folder in folders:
        pom = _parse(layout, posixpath.join(folder, "pom.xml"))
        for listed in _texts(pom, "{*}modules/{*}module") + _texts(pom, "{*}subprojects/*"):
            path = posixpath.normpath(posixpath.join(folder, listed.removesuffix("pom.xml")))
            if f"{path}/pom.xml" in poms and path not in folders:
                folders.append(path)
        # A managed version is no dependency, and parents often list every module there.
        for managed in pom.findall(".//{*}dependencyManagement/{*}dependencies"):
            managed[:] = [each for each in managed if _texts(each, "{*}scope") == ["import"]]
        artifact = "".join(_texts(pom, "{*}artifactId"))
        has_code = _texts(pom, "{*}packaging") != ["pom"]
        mentions = set(_texts(pom, ".//{*}artifactId")) - {artifact}
        modules.append(Module(folder, artifact, has_code, mentions))
    return modules


def needs(module: Module, modules: list[Module]) -> list[Module]:
    """The modules that Maven builds before it. One named through a property could be any."""
    found = [module]
    for each in found:
        is_vague = any("${" in name for name in each.mentions)
        found += [
            m for m in modules if (is_vague or m.artifact in each.mentions) and m not in found
        ]
    return found[1:]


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

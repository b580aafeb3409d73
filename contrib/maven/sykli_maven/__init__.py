"""Maven projects, with a task for each module."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sykli_core import Detector, hookimpl

if TYPE_CHECKING:
    from sykli_core.ecosystems import Ecosystem


def _ecosystem() -> "Ecosystem":
    from .ecosystem import Maven

    return Maven()


@hookimpl
def sykli_detectors() -> Iterator[Detector]:
    yield Detector("maven", ("pom.xml",), _ecosystem)

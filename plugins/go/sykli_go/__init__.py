"""Go modules and workspaces."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sykli_core import Detector, hookimpl

if TYPE_CHECKING:
    from sykli_core.ecosystems import Ecosystem


def _ecosystem() -> "Ecosystem":
    from .ecosystem import Go

    return Go()


@hookimpl
def sykli_detectors() -> Iterator[Detector]:
    yield Detector("go", ("go.mod",), _ecosystem, order=30, scratch=("*.coverprofile",))

"""The test kit, for sykli and for plugins. Load it with `pytest -p sykli_core.testing.fixtures`."""

from .scratch import Finished, ScratchProject, needs, wait_until

__all__ = ["Finished", "ScratchProject", "needs", "wait_until"]

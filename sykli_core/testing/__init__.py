"""The test kit, for sykli and for plugins. Load it with `pytest -p sykli_core.testing.fixtures`."""

import pytest

from .scratch import Finished, ScratchProject, code_blocks, needs, wait_until

pytest.register_assert_rewrite(f"{__name__}.caches", f"{__name__}.executors", f"{__name__}.hashers")

__all__ = ["Finished", "ScratchProject", "code_blocks", "needs", "wait_until"]

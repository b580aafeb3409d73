"""`tsc --build` and `eslint --cache` pass over a changed file that has an old time."""

import re
from typing import TYPE_CHECKING

from sykli_core import MtimeGuard, Task

if TYPE_CHECKING:
    from sykli_core import Checkout

_RUNNERS = re.compile(r"(?<![\w-])(?:p?np[mx]|yarn|bunx?|(?:vue-)?tsc|eslint)(?![\w-])")


class NpmGuard(MtimeGuard):
    def trusts_mtimes(self, checkout: "Checkout", task: Task) -> bool:
        return bool(_RUNNERS.search(task.command))

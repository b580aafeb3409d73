"""What a governor policy is given, and what it answers."""

from collections.abc import Callable

Policy = Callable[[object], object]

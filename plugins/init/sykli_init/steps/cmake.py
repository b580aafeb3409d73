"""How a CMake project is tested where none of its own steps can run."""

import re

from sykli_core import join
from sykli_core.ecosystems import Layout

from .model import Script

_LISTS = "CMakeLists.txt"
_HAS_TESTS = re.compile(r"(?im)^\s*(enable_testing\s*\(|include\s*\(\s*CTest\b)")
#: Such as `FOO_BUILD_TESTS`, and not `FOO_TEST_WITH_VALGRIND` or `FOO_NO_TESTS`.
_TEST_OPTION = re.compile(
    r"(?i)\boption\s*\(\s*(\w*(?:BUILD|ENABLE|WITH)_(?:UNIT_)?TEST(?:S|ING)?)\s"
)


def usual_steps(layout: Layout) -> list[Script]:
    """A header-only library may keep its whole build in the folder of its tests."""
    source = next((f for f in ("", "test", "tests") if layout.holds(join(f, _LISTS))), None)
    if source is None or not _HAS_TESTS.search(text := layout.text(path := join(source, _LISTS))):
        return []
    names = [*_TEST_OPTION.findall(text), *re.findall(r"\bBUILD_TESTING\b", text)]
    options = "".join(f" -D{name}=ON" for name in dict.fromkeys(names))
    commands = (
        f"cmake -S {source or '.'} -B build{options}",
        "cmake --build build",
        "ctest --test-dir build --output-on-failure --no-tests=error",
    )
    return [Script(command, path) for command in commands]

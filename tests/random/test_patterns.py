"""Input patterns, compared with a plain reference that goes one path at a time."""

import re
from itertools import product

from hypothesis import HealthCheck, given, settings, strategies as st

from sykli_core import Checkout, Patterns, Task, load

NAMES = ["a", "a.c", ".b", "[a]"]
#: Folders are `d` and `.e`, so that no path is both a file and a folder.
FILES = [
    "/".join((*folders, name))
    for depth in range(3)
    for folders in product(["d", ".e"], repeat=depth)
    for name in NAMES
]
SEGMENTS = ["d", ".e", "*", "**", "*.c", ".*", "*a*", "{d,a}", "{*.c,.e}"]
repeatable = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

patterns = st.builds(
    lambda folders, last: "/".join([*folders, last]),
    st.lists(st.sampled_from([each for each in SEGMENTS if each != "{d,a}"]), max_size=3),
    st.sampled_from(SEGMENTS + NAMES),
)
entry_lists = st.builds(
    lambda first, rest: [f"?{first}", *rest],
    patterns,
    st.lists(st.builds(str.__add__, st.sampled_from("?!"), patterns), max_size=3),
)


def expanded(pattern):
    if braces := re.search("{(.*?)}", pattern):
        options = (pattern.replace(braces[0], each, 1) for each in braces[1].split(","))
        return [plain for option in options for plain in expanded(option)]
    return [pattern]


def matches(segments, parts):
    """Whether the segments match the path, or a folder above it."""
    if not segments:
        return True
    if segments[0] == "**":
        return any(matches(segments[1:], parts[skip:]) for skip in range(len(parts)))
    expression = ".*".join(map(re.escape, segments[0].split("*")))
    return bool(parts and re.fullmatch(expression, parts[0])) and matches(segments[1:], parts[1:])


def is_selected(entries, path):
    selected = False
    for entry in entries:
        for pattern in expanded(entry[1:]):
            if entry[0] == "?" and pattern == path:
                return True
            if matches(pattern.split("/"), path.split("/")):
                selected = entry[0] == "?"
    return selected


@settings(repeatable, max_examples=150)
@given(entry_lists)
def test_names_match_as_in_the_reference(entries):
    selected = filter(Patterns(entries).matches, FILES)
    assert list(selected) == [path for path in FILES if is_selected(entries, path)]


def test_an_exclusion_that_comes_first_narrows_what_follows():
    assert list(filter(Patterns(["!*.c", "*"]).matches, ["a", "a.c"])) == ["a"]


def test_a_walk_finds_what_the_reference_selects(project):
    for path in FILES:
        project.write(path)
    project.task("any", "true")
    with Checkout(load(folder=project.root)) as checkout:

        @settings(repeatable, max_examples=150)
        @given(entry_lists)
        def compare(entries):
            found = checkout.inputs_of(Task("any", "true", inputs=tuple(entries)))
            assert found.keys() - {"sykli.json"} == {p for p in FILES if is_selected(entries, p)}

        compare()

"""The ecosystem kit's reading of command lines."""

import shlex
from random import Random

import pytest

from sykli_core.ecosystems import simple_commands


@pytest.mark.parametrize(
    ("script", "commands"),
    [
        ("a 'b; c' && d|e", [["a", "b; c"], ["d"], ["e"]]),
        ("(cd x; a) # b; it's\nc d#e", [["cd", "x"], ["a"], ["c", "d#e"]]),
        ("a 2>&1 &>log \\\n b &", [["a", "2>&1", "&>log", "b"]]),
        (
            """find -exec a {} \\; ';' "" "x\ny\"""",
            [["find", "-exec", "a", "{}", ";", ";", "", "x\ny"]],
        ),
        ("a; b 'c", [["a"], ["b"]]),
    ],
)
def test_a_script_is_split_as_the_shell_would(script, commands):
    assert simple_commands(script) == commands


def test_any_words_come_back_from_their_quoted_form():
    chance = Random(0)
    for _ in range(500):
        words = ["".join(chance.choices("a $*'\"\\;|#(", k=chance.randrange(5))) for _ in range(3)]
        assert simple_commands(f'{shlex.join(words)} "*.sh" | b') == [[*words, "*.sh"], ["b"]]

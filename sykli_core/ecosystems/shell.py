"""Splits a command line into words, for plugins that need to know roughly what it runs."""

import re
import shlex

# No possessive repeat here: before Python 3.11.5, one around a group can match wrongly.
_TOKEN = re.compile(
    r"""(?P<word>(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[<>]&|>\||&>|[^\s;&|()'"\\#])"""
    r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<=[<>])&|(?<=>)\||[^\s;&|()'"\\])*)"""
    r"""|(?P<end>[;&|()\n])|#[^\n]*|(?P<open>['"])""",
    re.DOTALL,
)


def simple_commands(script: str) -> list[list[str]]:
    """The words of each command, unquoted and unexpanded. A quote left open ends the script."""
    commands: list[list[str]] = [[]]
    for token in _TOKEN.finditer(script.replace("\\\n", "")):
        if token["open"]:
            break
        if token["end"]:
            commands.append([])
        elif token["word"]:
            commands[-1] += shlex.split(token["word"])
    return [words for words in commands if words]

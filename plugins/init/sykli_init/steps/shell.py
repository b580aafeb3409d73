"""Reads shell text with tree-sitter's Bash grammar."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress

import tree_sitter_bash
from msgspec import Struct
from msgspec.structs import replace
from tree_sitter import Language, Node, Parser

from sykli_core import join

from .model import ROOT, Script

_PARSER = Parser(Language(tree_sitter_bash.language()))
_VARIABLES = ("simple_expansion", "expansion")
_COMPUTED = ("command_substitution", "process_substitution", "arithmetic_expansion")
_TEST_WORDS = ("[", "]", "[[", "]]", "test")
_BRANCHES = ("if_statement", "case_statement", "function_definition")
#: With any of these, a plain `sh` may not do what bash does.
_BASH_ONLY = re.compile(
    r"\[\[|[<>]\(|<<<|&>|\|&|\$'|=\(|\w\+=|(?<!\$)\(\(|\{[^{}\s]*(,|\.\.)|\s==\s|\becho +-[nE]*e"
    r"|\$\{(!|\w+([/^,[]|:[^-=?+]))|\$\{?(RANDOM|PIPESTATUS|BASH\w*|OSTYPE|SECONDS)\b"
    r"|\b(source|shopt|declare|pushd|function|let|mapfile|readarray)\s"
)


class Call(Struct, frozen=True):
    """A simple command. A word that only a shell could work out keeps its `$`."""

    words: tuple[str, ...]
    folder: str
    #: Whether it may well not run: it is in a branch or a function, or after `||`.
    is_conditional: bool


class _State(Struct):
    folder: str
    exported: dict[str, str]
    variables: dict[str, str]

    def copy(self) -> "_State":
        return _State(self.folder, dict(self.exported), dict(self.variables))


class _EntangledError(Exception):
    """The statements of a script share more than a folder and literal variables."""


def calls(text: str, folder: str, env: Mapping[str, str]) -> list[Call]:
    """Every command in `text`, at any depth."""
    return list(_calls(_parse(text), _start(folder, env), False))


def functions(text: str) -> set[str]:
    definitions = (n for n in _descendants(_parse(text)) if n.type == "function_definition")
    return {_text(node.child_by_field_name("name")) for node in definitions}


def split(script: Script) -> list[Script]:
    """The statements of a script, each with its folder and variables; else the script whole."""
    root = _parse(script.text)
    script = replace(script, pipefail=script.pipefail or "pipefail" in script.text)
    if root.has_error:
        return [replace(script, obstacle=script.obstacle or "cannot be read as a shell script")]
    try:
        return list(_statements(root, script, _start(script.folder, script.env)))
    except _EntangledError:
        return [_compound(script, root)]


def for_sh(script: Script, *, needs_bash: bool = False) -> str:
    """The text as CI's shell would run it: `sh` neither stops at a failure nor knows bash."""
    kinds = {each.type for each in _descendants(_parse(script.text))}
    pipefail = script.pipefail and ("pipeline" in kinds or "pipefail" in script.text)
    if needs_bash or (not script.words and (pipefail or _BASH_ONLY.search(script.text))):
        return f"bash {'-eo pipefail' if pipefail else '-e'} -c {shlex.quote(script.text)}"
    return f"set -e; {script.text}" if "\n" in script.text or ";" in kinds else script.text


def free_variables(text: str) -> set[str]:
    """The variables that `text` reads, without a default, and does not set."""
    read, written = set(), set()
    for node in _descendants(_parse(text)):
        if node.type == "variable_name" and node.parent and not _text(node).isdigit():
            if node.parent.type not in _VARIABLES:
                written.add(_text(node))
            elif not re.match(r"\$\{\w+:?[-=+]", _text(node.parent)):
                read.add(_text(node))
        elif node.type == "command" and _text(node.child_by_field_name("name")) == "read":
            written.update(map(_text, node.children_by_field_name("argument")))
    return read - written


def _start(folder: str, env: Mapping[str, str]) -> _State:
    return _State(folder, dict(env), {"GITHUB_WORKSPACE": ROOT, "CI": "true", **env})


def _parse(text: str) -> Node:
    return _PARSER.parse(text.replace("\r\n", "\n").encode(errors="replace") + b"\n").root_node


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _descendants(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (each := pending.pop())
        pending += each.children


def _render(node: Node, variables: Mapping[str, str], is_quoted: bool = False) -> str | None:
    """A word's text with its variables filled in; None if only a shell could do that."""
    if node.type in _COMPUTED:
        return None
    if node.type in _VARIABLES:
        # Inside quotes, the grammar counts the spaces before a variable as part of it.
        found = re.fullmatch(r"(\s*)\$(?:(\w+)|\{(\w+)(?::?[-=]([\w./ -]*))?\})", _text(node))
        if not found or (value := variables.get(found[2] or found[3], found[4])) is None:
            return None
        escaped = re.sub(r'(["\\$`])', r"\\\1", value) if is_quoted else shlex.join(value.split())
        return found[1] + escaped
    data, parts, end = node.text or b"", [], 0
    for child in node.named_children:
        if (part := _render(child, variables, is_quoted or node.type == "string")) is None:
            return None
        parts += [data[end : child.start_byte - node.start_byte].decode(errors="replace"), part]
        end = child.end_byte - node.start_byte
    return "".join(parts) + data[end:].decode(errors="replace")


def _words(node: Node, variables: Mapping[str, str]) -> list[str]:
    if (text := _render(node, variables)) is not None:
        with suppress(ValueError):
            return shlex.split(text)
    return [_text(node).replace('"', "")]


def _word_nodes(command: Node) -> list[Node]:
    return [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]


def _assign(node: Node, state: _State, *, export: bool) -> bool:
    """Take in one assignment, and say whether its value is known."""
    name, value = _text(node.child_by_field_name("name")), node.child_by_field_name("value")
    if value and (_render(value, state.variables) is None or "+=" in _text(node)):
        state.variables.pop(name, None)
        # CI adds to PATH the places where it has installed tools.
        return name == "PATH"
    state.variables[name] = " ".join(_words(value, state.variables)) if value else ""
    if export or name in state.exported:
        state.exported[name] = state.variables[name]
    return True


def moved(folder: str, path: str) -> str:
    """The folder after `cd path`."""
    if path.startswith(ROOT):
        return join("", path.removeprefix(ROOT).lstrip("/") or ".")
    return path if path.startswith(("/", "~")) else join(folder, path)


def _calls(node: Node, state: _State, is_conditional: bool) -> Iterator[Call]:
    if node.type in ("subshell", "command_substitution"):
        state = state.copy()
    is_conditional |= node.type in _BRANCHES
    for child in node.children:
        is_conditional |= child.type == "||"
        yield from _calls(child, state, is_conditional)
    if node.type == "variable_assignment":
        _assign(node, state, export=False)
    elif node.type == "command":
        words = tuple(word for each in _word_nodes(node) for word in _words(each, state.variables))
        # A folder that a script works out is nearly always the one that it was started in.
        if len(words) == 2 and words[0] in ("cd", "pushd") and "$" not in words[1]:
            state.folder = moved(state.folder, words[1])
        if words and words[0]:
            yield Call(words, state.folder, is_conditional)


def _statements(node: Node, script: Script, state: _State) -> Iterator[Script]:
    kinds, inner = {child.type for child in node.children}, node.named_children
    if "&" in kinds or node.type in ("function_definition", "unset_command"):
        raise _EntangledError
    if node.type == "list" and "&&" in kinds and (condition := _condition(node)):
        if (is_met := _is_met(condition, state)) is False:
            return
        if is_met is None and _changes_state(node):
            raise _EntangledError
    if node.type in ("program", "subshell") or (node.type == "list" and "&&" in kinds):
        own = state.copy() if node.type == "subshell" else state
        for child in inner:
            yield from _statements(child, script, own)
    elif node.type in ("variable_assignment", "declaration_command"):
        for each in inner if node.type == "declaration_command" else [node]:
            if each.type != "variable_assignment" or not _assign(
                each, state, export="export" in kinds
            ):
                raise _EntangledError
    elif node.type == "command":
        yield from _command(node, script, state)
    elif "||" in kinds and re.fullmatch(r"exit( [1-9]\d*| \$\?)?", _text(inner[-1])):
        yield from _statements(inner[0], script, state)
    elif node.type == "pipeline" and len(inner) == 2 and _text(inner[1]).startswith("tee "):
        yield from _statements(inner[0], script, state.copy())
    elif node.type != "comment":
        yield _placed(script, node, state)


def _condition(node: Node) -> Node | None:
    """The test that a list such as `[ a = b ] && c && d` starts with."""
    while node.type == "list" and node.children[1].type == "&&":
        node = node.children[0]
    return node if node.type == "test_command" or _text(node).startswith("test ") else None


def _is_met(condition: Node, state: _State) -> bool | None:
    """None unless it compares two known strings."""
    match [word for word in _words(condition, state.variables) if word not in _TEST_WORDS]:
        case [left, "=" | "==" | "!=" as sign, right] if not re.search(r"[$*?[⟦]", left + right):
            return (left == right) != (sign == "!=")
    return None


def _command(node: Node, script: Script, state: _State) -> Iterator[Script]:
    parts, own = [_render(each, state.variables) for each in _word_nodes(node)], state.copy()
    text, name = " ".join(filter(None, parts)), _text(node.child_by_field_name("name"))
    prefixes = [each for each in node.children if each.type == "variable_assignment"]
    known = None not in parts and all(_assign(each, own, export=True) for each in prefixes)
    try:
        words = tuple(shlex.split(text))
    except ValueError:
        raise _EntangledError from None
    is_sourced = name in (".", "source") and not text.endswith(("/activate", "/env"))
    if name == "cd" and known and len(words) == 2 and words[1] != "-":
        state.folder = moved(state.folder, words[1])
    elif name in ("cd", "pushd", "popd", "trap", "shopt", "eval") or is_sourced or text == "set +e":
        raise _EntangledError
    elif not known or node.children_by_field_name("redirect"):
        yield _placed(script, node, state)
    elif words:
        yield replace(script, text=text, folder=own.folder, env=own.exported, words=words)


def _placed(script: Script, node: Node, state: _State) -> Script:
    """A compound statement, given the variables that it reads."""
    if _changes_state(node):
        raise _EntangledError
    free = free_variables(_text(node))
    read = {name: value for name, value in state.variables.items() if name in free}
    return _compound(replace(script, folder=state.folder, env=state.exported | read), node)


def _changes_state(node: Node) -> bool:
    """Whether it may leave another folder or variable for the statements after it."""
    if node.type == "command":
        return _text(node.child_by_field_name("name")) in ("cd", "pushd", "popd")
    return node.type == "variable_assignment" or (
        node.type not in ("subshell", *_COMPUTED) and any(map(_changes_state, node.children))
    )


def _compound(script: Script, node: Node) -> Script:
    text, obstacle = _text(node).strip(), ""
    if any(each.type == "&" for each in _descendants(node)):
        obstacle = "starts a process in the background"
    elif re.fullmatch(r".*\|\|\s*(true|:|exit 0|echo\b[^;&]*)", text):
        obstacle = "is allowed to fail"
    return replace(script, text=text, obstacle=script.obstacle or obstacle)

"""Reads a Makefile's rules as text. Asking make would run its `$(shell ...)`, even under -n."""

import platform
import re
from collections.abc import Iterator

from msgspec import Struct

from sykli_core import Patterns, SykliError
from sykli_core.ecosystems import Layout, reachable, simple_commands

_ASSIGNMENT = re.compile(r"(?:(?:export|override)\s+)*([\w.-]+)\s*([+?!]|:{1,3})?=\s*(.*)")
_RULE = re.compile(r"([^:=]+?)&?::?(?![:=])([^;]*)(?:;(.*))?")
_INCLUDE = re.compile(r"[-s]?include\s+(.*)")
_DEFINE = re.compile(r"(?:(?:export|override)\s+)*define\b\s*([\w.-]*)")
_CONDITIONAL = re.compile(r"(ifn?eq|ifn?def|else|endif)\b")
_FOR_OTHER_SYSTEM = re.compile(
    r"(?i)(else\s+)?if(eq\b(?!.*(linux|findstring))|neq\b.*findstring|def\b)"
    r".*\b(win(e|32|dows\w*)|mingw\w*|msys\w*|cygwin\w*|darwin|\w+bsd|sunos|haiku|aix)\b"
)
_REFERENCE = re.compile(r"\$[({]([\w.-]+)[)}]")
_BUILT_IN = {"MAKE": "make", "CC": "cc", "CXX": "g++", "CPP": "cc -E", "RM": "rm -f"} | {
    name.upper(): name for name in ("ar", "as", "ld", "lex", "yacc", "makeinfo")
}
#: Variables may refer to each other without end; past these limits a text stays as it is.
_DEPTH_LIMIT, _LENGTH_LIMIT = 5, 4096


class Rule(Struct):
    prerequisites: list[str] = []
    recipe: list[str] = []


class Makefile:
    """What only make could work out stays unexpanded.

    Both branches of a conditional count, except for variables that are set for another system.
    """

    def __init__(self, layout: Layout, name: str):
        self._layout = layout
        self.variables = dict(_BUILT_IN)
        self.rules: dict[str, Rule] = {}
        #: Whether it includes a file that could not be read, and so may have more rules.
        self.is_partial = False
        self._names = [name]
        for each in self._names:
            self._read(each)
        self.phony = set(self.rules.pop(".PHONY", Rule()).prerequisites)
        self._needs = {name: rule.prerequisites for name, rule in self.rules.items()}

    def reach(self, target: str) -> list[str]:
        """`target`, then all that it needs."""
        return [target, *sorted(reachable(self._needs, [target]) - {target})]

    def own_commands(self, target: str) -> Iterator[list[str]]:
        for line in self.rules.get(target, Rule()).recipe:
            yield from simple_commands(self._expand(line).replace("$@", target).lstrip("@+- \t"))

    def _read(self, name: str) -> None:
        text = self._layout.text(name)
        if "\0" in text:
            message = f"{name} holds NUL bytes, as UTF-16 does, and make cannot read that"
            raise SykliError("invalid-manifest", message, "save it as UTF-8")
        text = re.sub(r"\\\r?\n", " ", text)
        current: list[Rule] = []
        definitions, defined = 0, ""
        #: For each open conditional, whether its present branch is for another system.
        foreign: list[bool] = []
        for raw in text.splitlines():
            line = raw.partition("#")[0].strip()
            is_recipe = raw.startswith(self.variables.get(".RECIPEPREFIX", "")[:1] or "\t")
            if definitions:
                definitions += bool(_DEFINE.match(line)) - (line == "endef")
                self.variables[defined] += f"{raw}\n" if definitions else ""
            elif not is_recipe and (found := _DEFINE.match(line)):
                definitions, defined = 1, found[1]
                self.variables[defined] = ""
            elif is_recipe and current:
                for rule in current:
                    rule.recipe.append(raw[1:].strip())
            elif found := _CONDITIONAL.match(line):
                foreign = foreign[:-1] if found[1] in ("else", "endif") else foreign
                is_foreign = platform.system() == "Linux" and _FOR_OTHER_SYSTEM.match(line)
                foreign += [bool(is_foreign)] * (found[1] != "endif")
            elif line and not (any(foreign) and _ASSIGNMENT.fullmatch(line)):
                current = self._take(line)

    def _take(self, line: str) -> list[Rule]:
        """Take in one statement. Returns the rules that a recipe after it belongs to."""
        if found := _ASSIGNMENT.fullmatch(line):
            name, kind, value = found.groups()
            if kind and kind.startswith(":"):  # Its old value is taken now, as in `A := $(A) -g`.
                value = value.replace(f"$({name})", self.variables.get(name, ""))
            if kind == "?" and name in self.variables:
                return []
            before = self.variables.get(name, "") if kind == "+" else ""
            self.variables[name] = (
                f"$(shell {value})" if kind == "!" else f"{before} {value}".strip()
            )
        elif found := _INCLUDE.fullmatch(line):
            for pattern in self._expand(found[1]).split():
                names = list(filter(Patterns([pattern]).matches, self._layout.files))
                self._names += (name for name in names if name not in self._names)
                self.is_partial |= not names
        elif found := _RULE.fullmatch(self._expand(line)):
            targets, needs, recipe = found.groups()
            if _ASSIGNMENT.fullmatch(needs.strip()):  # A variable for these targets alone.
                return []
            rules = [self.rules.setdefault(target, Rule()) for target in targets.split()]
            for rule in rules:
                rule.prerequisites += needs.replace("|", " ").split()
                rule.recipe += [recipe.strip()] if recipe else []
            return rules
        return []

    def _expand(self, text: str) -> str:
        def value(reference: re.Match[str]) -> str:
            known = self.variables.get(reference[1], reference[0])
            return known if len(known) < _LENGTH_LIMIT else reference[0]

        for _ in range(_DEPTH_LIMIT):
            if "$" in text and len(text) < _LENGTH_LIMIT:
                text = _REFERENCE.sub(value, text)
        return text

"""Reads a command line: what launches it, which tool it runs, and what kind of check that is."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

_KINDS = {
    "test": "pytest py.test unittest nose2 trial doctest green behave stestr",
    "types": "mypy pyright basedpyright ty pyrefly pytype stubtest",
    "format": "black isort yapf autopep8",
    "lint": "ruff flake8 pylint pycodestyle pydocstyle pyflakes bandit vulture",
    "docs": "sphinx sphinx-build mkdocs",
}
_KIND_OF = {tool: kind for kind, tools in _KINDS.items() for tool in tools.split()}
#: Programs whose package has another name.
_PACKAGE_OF = {
    "py.test": "pytest",
    "sphinx-build": "sphinx",
    "lint-imports": "import-linter",
    "trial": "twisted",
    "stubtest": "mypy",
    "django-admin": "django",
}
_TESTS = r"(^|[/_]|run)tests?(\b|_)"
MANAGERS = ("uv", "poetry", "pdm", "pipenv")
_DOWNLOADERS = (["uvx"], ["uv", "tool", "run"], ["pipx", "run"])
#: Options with which a launcher would make or change an environment.
_PROVISIONING = frozenset(
    {"--with", "-w", "--with-editable", "--with-requirements", "--python", "-p", "--from", "--spec"}
    | {"--isolated", "--exact", "--upgrade", "-U", "--resolution", "--reinstall", "--refresh"}
)
_MYPY_INSTALLING = ("--install-types", "--non-interactive")
_WITH_VALUE = frozenset(
    {"--with", "-w", "--with-editable", "--with-requirements", "--python", "-p", "--from", "--spec"}
    | {"--group", "--only-group", "--no-group", "--extra", "--no-extra", "--package", "--project"}
    | {"--directory", "--env-file", "--resolution", "--index", "--exclude-newer", "--prerelease"}
    | {"--color", "--cache-dir", "--link-mode", "--config-file", "--venv", "-C", "-P"}
)


class Command(Struct, frozen=True):
    #: Variables set before it, such words as `uv run --locked`, and the rest.
    variables: Sequence[str]
    launcher: Sequence[str]
    words: Sequence[str]
    #: The packages that its launcher would have fetched.
    fetched: Sequence[str] = ()
    #: Whether nothing of the text was left out.
    is_whole: bool = True

    @classmethod
    def parse(cls, text: str) -> "Command":
        """Leaves out whatever would download. Raises `ValueError` for what is no command."""
        words, variables = shlex.split(text), []
        while words and re.match(r"\w+=", words[0]):
            variables.append(words.pop(0))
        downloader = next((each for each in _DOWNLOADERS if words[: len(each)] == each), [])
        is_managed = words[1:2] == ["run"] and words[0] in MANAGERS
        launcher, fetched = downloader or words[: 2 * is_managed], []
        launcher, words, is_whole = list(launcher), words[len(launcher) :], True
        while launcher and words and words[0].startswith("-") and words[0] != "-m":
            name, has_value, value = (option := words.pop(0)).partition("=")
            values = [words.pop(0)] if name in _WITH_VALUE and words and not has_value else []
            if name in ("--with", "-w"):
                fetched += (value or "".join(values)).split(",")
            if name not in _PROVISIONING or (launcher[0] == "pdm" and name == "-p"):
                launcher += [option, *values]
            else:
                is_whole = False
        if launcher and words[:1] == ["-m"]:  # As in `uv run -m pytest`.
            words.insert(0, "python")
        if not words:
            raise ValueError(text)
        if "--install-types" in words:
            words = [word for word in words if word not in _MYPY_INSTALLING]
            is_whole = False
        if downloader:
            words[0] = re.split(r"[@=<>~\[]", words[0])[0]
            return cls(variables, (), words, [words[0], *fetched], is_whole=False)
        return cls(variables, launcher, words, fetched, is_whole)

    def __str__(self) -> str:
        pairs = (each.partition("=") for each in self.variables)
        variables = (f"{name}={shlex.quote(value)}" for name, _, value in pairs)
        return " ".join((*variables, shlex.join((*self.launcher, *self.words))))

    def without_coverage(self) -> "Command":
        """What `coverage run` would run, if that can be told."""
        starts = (i for i, word in enumerate(self.words) if word == "-m" or word.endswith(".py"))
        start = next(starts, None)
        return self if start is None else replace(self, words=["python", *self.words[start:]])

    def without_options(self, pattern: str, with_value: str) -> "Command":
        """Less the options that match. Those that match `with_value` take the next word too."""
        kept, words = list[str](), list(self.words)
        while words:
            if not re.fullmatch(pattern, word := words.pop(0)):
                kept.append(word)
            elif re.fullmatch(with_value, word) and words and not words[0].startswith("-"):
                del words[0]
        return self if kept == list(self.words) else replace(self, words=kept)

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0])

    @property
    def runs_python(self) -> bool:
        return bool(re.fullmatch(r"(python|pypy)[\d.]*", self.program))

    @property
    def modules(self) -> list[str]:
        """Those after `-m`, as in `python -m coverage run -m pytest`."""
        words, found = list(self.words), []
        is_runner = self.runs_python or self.program == "coverage"
        # After a script's name, `-m` is the script's own option.
        while is_runner and "-m" in [*takewhile(lambda w: not w.endswith(".py"), words[:-1])]:
            words = words[words.index("-m") + 1 :]
            found.append(words[0].partition(".")[0])
            is_runner = words[:2] == ["coverage", "run"]
        return found

    @property
    def tool(self) -> str:
        return self.modules[-1] if self.modules else self.program

    @property
    def package(self) -> str:
        """The package that provides its program."""
        return _PACKAGE_OF.get(self.program, self.program)

    @property
    def kind(self) -> str | None:
        """The usual name of such a task, if its tool is a known one."""
        if self.tool == "ruff" and "format" in self.words:
            return "format"
        return _KIND_OF.get(self.tool) or ("test" if self._names_tests else None)

    @property
    def _names_tests(self) -> bool:
        """As in `python manage.py test`, `python -m a.tests` or `pdm run test`."""
        if self.runs_python or self.program == "coverage":
            if self.modules:
                return any(
                    f"{w}.".startswith(f"{self.tool}.") and ".tests." in f"{w}." for w in self.words
                )
            return "-c" not in self.words and any(re.search(_TESTS, w) for w in self.words[1:])
        return bool(self.launcher) and any(re.fullmatch("tests?", word) for word in self.words[:2])

"""The variables that reach a task, and which of them are secret."""

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from ..contract.model import Task
from ..project import Site
from ..text import printable

WORKTREE_CACHE = "${worktree_cache}"
#: Set for every task, so that a run inside a run of the same checkout cannot wait for itself.
RUNNING_IN = "SYKLI_RUNNING_IN"
_ALWAYS = ["PATH", "HOME", "TMPDIR"]
if os.name == "nt":
    _ALWAYS += [
        "SYSTEMROOT",
        "SYSTEMDRIVE",
        "WINDIR",
        "TEMP",
        "TMP",
        "USERPROFILE",
        "PATHEXT",
        "COMSPEC",
    ]
_SECRET_WORDS = ("TOKEN", "SECRET", "KEY", "PASSWORD", "PASSWD", "CREDENTIAL", "_AUTH")
#: These count only as the last word of a name: `DB_PASS`, but not `BYPASS` or `PATH`.
_SECRET_ENDINGS = ("PASS", "PASSPHRASE", "PAT", "JWT", "COOKIE", "WEBHOOK")
#: Shorter values, such as `1` or `yes`, are switches; masking them would garble every log.
_SHORTEST_SECRET = 4


def is_secret(name: str, value: str) -> bool:
    is_named = any(word in name.upper() for word in _SECRET_WORDS) and name != "SSH_AUTH_SOCK"
    is_named = is_named or name.upper().rpartition("_")[2] in _SECRET_ENDINGS
    return is_named or bool(_url_passwords(value))


def _url_passwords(value: str) -> list[str]:
    return re.findall(r"://[^/:@\s]*:([^/@\s]+)@", value) if "@" in value else []


def secret_values(variables: Mapping[str, str | None]) -> list[bytes]:
    """What to mask in the output of a command that is given these variables."""
    secrets: set[str] = set()
    for name, value in variables.items():
        if value and is_secret(name, ""):
            secrets.update((value, value.strip()))
            secrets.update(line.strip() for line in value.splitlines() if len(line) > 15)
        secrets.update(_url_passwords(value or ""))
    return [os.fsencode(secret) for secret in secrets if len(secret) >= _SHORTEST_SECRET]


def base_environment(outer: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The few variables that every command gets."""
    env = {name: outer[name] for name in _ALWAYS if name in outer}
    # Inside a hook git puts its own folder first on PATH, which must not change any key.
    if (added := outer.get("GIT_EXEC_PATH")) and "PATH" in env:
        env["PATH"] = os.pathsep.join(p for p in env["PATH"].split(os.pathsep) if p != added)
    return env


class Environment:
    def __init__(self, site: Site):
        self._site = site
        self._outer = dict(os.environ)
        self._base = base_environment(self._outer)
        self._matches: dict[tuple[str, ...], dict[str, str | None]] = {}

    def of(self, task: Task) -> Mapping[str, str]:
        if not (task.inherit or task.pass_env or task.env):
            return self._base
        passed = self._matching(task.pass_env + task.inherit)
        cache = os.path.join(self._site.state_folder, "worktree")
        own = {name: value.replace(WORKTREE_CACHE, cache) for name, value in task.env.items()}
        return (
            {name: value for name, value in passed.items() if value is not None} | self._base | own
        )

    def inherited(self, task: Task, salt: str = "") -> dict[str, str]:
        """The digest of each inherited variable. A `salt` keeps secrets from being guessed."""
        digests = {}
        for name, value in self._matching(task.inherit).items():
            if value is None:
                digests[name] = "absent"
            elif name not in task.env and name not in task.pass_env:
                text = salt + value if salt and is_secret(name, value) else value
                digests[printable(name)] = self._site.digests.label(
                    self._site.digests.of_text(text)
                )
        return digests

    def secrets(self, tasks: Iterable[Task]) -> list[bytes]:
        """The values to mask: one task can print what another wrote down."""
        variables: dict[str, str | None] = {}
        for names in {task.inherit + task.pass_env for task in tasks}:
            variables |= self._matching(names)
        return secret_values(variables)

    def _matching(self, names: tuple[str, ...]) -> dict[str, str | None]:
        if names not in self._matches:
            found: dict[str, str | None] = {}
            for pattern in names:
                matches = (
                    [n for n in self._outer if fnmatchcase(n, pattern)]
                    if "*" in pattern
                    else [pattern]
                )
                found |= {name: self._outer.get(name) for name in matches}
            self._matches[names] = dict(sorted(found.items()))
        return self._matches[names]

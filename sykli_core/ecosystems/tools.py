"""Helpers for the commands that an ecosystem plugin proposes or runs."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence

from ..errors import SykliError
from ..text import plain_text

#: For `pass_env`: what a tool needs to fetch dependencies through a proxy or over SSH.
NETWORK_VARIABLES = ("*PROXY", "*_proxy", "SSL_CERT_*", "GIT_SSL_*", "SSH_AUTH_SOCK")
_PROSE_CHECKERS = r"prettier|markdown|remark|spell|dprint|textlint|oxfmt|\b(?:md|typos|vale)\b"


def in_folder(folder: str, command: str) -> str:
    """A `tools` entry that runs in `folder`, where a version manager may pick another toolchain."""
    return f"cd {shlex.quote(f'./{folder}')}; {command}" if folder else command


def checks_prose(script: str) -> bool:
    """Whether a script seems to check Markdown or spelling."""
    return bool(re.search(_PROSE_CHECKERS, script))


def tool_output(command: Sequence[str], folder: str, env: Mapping[str, str] | None = None) -> bytes:
    """What a command prints in `folder`. `env` adds to the environment."""
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError as error:
        message = f"cannot run {command[0]}: {error.strerror}"
        raise SykliError("tool-failed", message, "install it and put it on PATH") from None
    if done.returncode:
        message, lines = f"`{' '.join(command[:2])}` failed", plain_text(done.stderr).splitlines()
        raise SykliError("tool-failed", message, "correct what it reports", lines[-40:])
    return done.stdout

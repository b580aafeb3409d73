"""Gets the contract that a `sykli.rs` prints."""

import os
import subprocess

from sykli_core import SykliError, plain_text

_COMMAND = ("cargo", "run", "--quiet", "--features", "sykli", "--bin", "sykli", "--", "--emit")


def emit(path: str) -> bytes:
    folder, name = os.path.split(path)
    if not os.path.isfile(path):
        raise SykliError("unreadable-contract", f"there is no contract {path}", "check the path")
    try:
        done = subprocess.run(_COMMAND, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        message = f"cannot run cargo for {name}: {error.strerror}"
        raise SykliError("unreadable-contract", message, "install Rust") from None
    if done.returncode:
        message = f"`{' '.join(_COMMAND)}` failed, so {name} gave no contract"
        hint = f"Cargo.toml needs a feature `sykli`, and a binary `sykli` whose path is {name}"
        lines = plain_text(done.stderr).splitlines()
        raise SykliError("invalid-contract", message, hint, lines[-40:])
    return done.stdout

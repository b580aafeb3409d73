"""Runs commands under strace, and tells from its record what they did with which paths."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache

from msgspec import Struct

# -D makes strace a child of the command, so that the job ends when the command does and not when
# its last daemon has. --seccomp-bpf would be quicker, but breaks a daemon that outlives strace.
_OPTIONS = shlex.split(
    "-D -ff -qq -y -s0 -e verbose=none -e signal=none -e trace=%file,%process,fchdir"
)
_CALL = re.compile(r"(\w+)\((.*)\) += (-?\d+)(?:<(.*)>| (E\w+))?")
_PATH = re.compile(r'(?:(AT_FDCWD|\d+)<([^>]*)>, )?"((?:[^"\\]|\\.)*)"')
_WRITING = re.compile("O_WRONLY|O_TRUNC|O_EXCL")
_FORKS = ("clone", "fork", "vfork")
_OPENS = ("open", "exec")
_LOOKS = ("stat", "lstat", "fstatat", "newfstatat", "access", "faccessat", "readlink")
_WRITES = ("creat", "rename", "unlink", "truncate", "mknod")


class Accesses(Struct):
    """Absolute paths, by what was done with them."""

    opened: set[str] = set()
    #: Found by `stat` and its kin, which do not show a file's bytes.
    checked: set[str] = set()
    missing: set[str] = set()
    written: set[str] = set()


def find_strace() -> str | None:
    """The program, if it is installed and may trace here. Many containers forbid that."""
    if program := shutil.which("strace"):
        # Without -D, so that the exit code is strace's own.
        trial = (program, "-qq", "-o", os.devnull, "-e", "trace=%file", "sh", "-c", ":")
        if subprocess.run(trial, capture_output=True).returncode == 0:
            return program
    return None


def traced(command: str, program: str, folder: str) -> str:
    """A command that does the same, and leaves one file for each process in `folder`."""
    return "exec " + shlex.join((program, *_OPTIONS, "-o", f"{folder}/pid", "sh", "-c", command))


def read_traces(folder: str, start: str, accesses: Accesses) -> None:
    """Add what the traces in `folder` show. `start` is where the commands began."""
    inherited: dict[int, str] = {}
    # Parents mostly come first, and hand their working folder down.
    for pid in sorted(int(name.rpartition(".")[2]) for name in os.listdir(folder)):
        with open(f"{folder}/pid.{pid}", encoding="latin-1") as lines:
            _follow(lines, inherited.pop(pid, start), inherited, accesses)


def _follow(lines: Iterable[str], cwd: str, inherited: dict[int, str], accesses: Accesses) -> None:
    for call in filter(None, map(_CALL.match, lines)):
        name, arguments, result, target, error = call.groups()
        if name.startswith(_FORKS):
            inherited[int(result)] = cwd
        elif name == "fchdir" and not error:
            cwd = _unescaped(arguments.partition("<")[2].removesuffix(">"))
        for descriptor, start, text in _PATH.findall(arguments):
            if descriptor == "AT_FDCWD":
                cwd = _unescaped(start)
            if not text:
                continue
            path = os.path.join(_unescaped(start) or cwd, _unescaped(text))
            if error:
                if error == "ENOENT" and name.startswith(_OPENS + _LOOKS):
                    accesses.missing.add(path)
            elif name == "chdir":
                cwd = path
            elif name.startswith(_OPENS):
                is_writing = _WRITING.search(arguments.rpartition('"')[2])
                found = accesses.written if is_writing else accesses.opened
                found.update((path, _unescaped(target)) if target else (path,))
            elif name.startswith(_LOOKS):
                accesses.checked.add(path)
            elif name.startswith(_WRITES):
                accesses.written.add(path)


@cache
def _unescaped(text: str) -> str:
    """strace writes bytes as C does."""
    return os.fsdecode(text.encode("latin-1").decode("unicode_escape").encode("latin-1"))

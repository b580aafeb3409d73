"""The process that starts commands. They inherit its seccomp filter, which is costly to install."""

import _signal  # type: ignore[import-not-found]  # `signal` would import `enum`.
import _socket
import os
import sys

assert sys.platform == "linux"

from . import kernel
from .channel import receive, send
from .syscalls import NOTIFY, TRACE, seccomp_filter

_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE = 4, 8, 32
_IGNORED_BY_PYTHON = _signal.SIGPIPE, _signal.SIGXFSZ


def take_filter(*, notified: bool) -> list[int]:
    """Returns the descriptor that notifications come through, unless calls are ptrace stops."""
    if notified:
        try:
            flags = _SPEC_ALLOW | _NEW_LISTENER | _WAIT_KILLABLE
            return [kernel.install_filter(seccomp_filter(NOTIFY), flags)]
        except OSError:
            pass  # The kernel is old, or something else holds the one listener, as under WSL2.
    kernel.install_filter(seccomp_filter(TRACE), _SPEC_ALLOW)
    return []


def launch_commands(channel: _socket.socket) -> None:
    """Answer each command with its process id and then its exit code, or with a negative errno."""
    while True:
        (program, arguments, folder, env), streams = receive(channel)
        try:
            os.chdir(folder)
            process = kernel.spawn_session(program, arguments, env, streams, _IGNORED_BY_PYTHON)
        except OSError as error:
            process = -(error.errno or 0)
        for descriptor in streams:
            os.close(descriptor)
        send(channel, process)
        if process > 0:
            send(channel, os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]))

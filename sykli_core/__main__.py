"""The `sykli` process: its start and its end."""

import atexit
import gc
import io
import os
import signal
import sys

from .files import headstart


def main() -> None:
    # Few of a run's many objects form cycles, so collect rarely, and free nothing at exit.
    gc.set_threshold(500_000)
    if sys.platform != "win32":
        # A parent can leave this ignored, and Python then takes every child's exit code for 0.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if sys.argv[1:2] in (["run"], ["plan"], ["verify"]):
        headstart.start()
    from .cli import CANNOT_EVALUATE
    from .cli.main import dispatch

    # Names and output may hold what the locale's encoding cannot, as in a pipe on Windows.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    code = dispatch(sys.argv[1:])
    headstart.finish()
    atexit._run_exitfuncs()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:
        code = code or CANNOT_EVALUATE
    os._exit(code)


if __name__ == "__main__":
    main()

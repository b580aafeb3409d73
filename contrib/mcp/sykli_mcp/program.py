"""Calls sykli as a program of its own, so that no task can reach the server's streams."""

import subprocess
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

import anyio
import msgspec
from anyio.abc import Process
from mcp.server.mcpserver.exceptions import ToolError

from sykli_core import plain_text

from .answers import bounded, clipped

T = TypeVar("T")
#: Told each whole line of standard error as it comes.
Listener = Callable[[str], Awaitable[None]]
#: How long a cancelled run has to end its tasks and write its receipt.
_GRACE_SECONDS = 15
_KEPT_BYTES = 8000


class Ended(NamedTuple):
    code: int
    stdout: bytes
    #: The end of standard error.
    stderr: bytes

    def document(self, model: type[T]) -> T:
        """What it printed under `--json`. An error becomes the tool's error."""
        with suppress(msgspec.DecodeError):
            if (error := msgspec.json.decode(self.stdout, type=_Error)).schema != "sykli-error.v1":
                return msgspec.json.decode(self.stdout, type=model)
            lines = [f"{error.code}: {error.message}", *(f"  {each}" for each in error.details)]
            hint = f"\nhint: {clipped(error.hint)}" if error.hint else ""
            raise ToolError(bounded(lines) + hint)
        raise self.failure()

    def failure(self) -> ToolError:
        return ToolError(plain_text(self.stderr).strip() or f"sykli exited with code {self.code}")


class _Error(msgspec.Struct):
    schema: str
    code: object = None
    message: str = ""
    hint: str = ""
    details: list[str] = []


async def call(folder: str, *arguments: str, listener: Listener | None = None) -> Ended:
    command = [sys.executable, "-P", "-m", "sykli_core", *arguments]
    stdout, stderr = bytearray(), bytearray()
    try:
        process = await anyio.open_process(command, cwd=folder, stdin=subprocess.DEVNULL)
    except (OSError, ValueError) as error:
        raise ToolError(f"cannot start sykli: {error}") from None

    async def read_stderr() -> None:
        assert process.stderr
        unfinished = b""
        async for chunk in process.stderr:
            stderr[:] = (stderr + chunk)[-_KEPT_BYTES:]
            *lines, unfinished = (unfinished[:_KEPT_BYTES] + chunk).split(b"\n")
            for line in lines:
                if listener:
                    await listener(line.decode(errors="replace"))

    try:
        async with anyio.create_task_group() as group:
            group.start_soon(read_stderr)
            assert process.stdout
            async for chunk in process.stdout:
                stdout += chunk
        return Ended(await process.wait(), bytes(stdout), bytes(stderr))
    finally:
        with anyio.move_on_after(_GRACE_SECONDS, shield=True):
            await _end(process)


async def _end(process: Process) -> None:
    # Asked to stop, sykli ends its tasks. Killed, it would leave them running.
    if process.returncode is None:
        with suppress(ProcessLookupError):
            process.terminate()
    await process.aclose()

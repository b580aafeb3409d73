"""Times the MCP server's tools through the SDK's client, beside the same work on the command line.

Usage: mcp.py [SIZE...]      SIZE is small or large; by default, both
"""

import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import anyio
from commands import warm_repository
from timing import RUN, SYKLI, measure, print_header, print_row

# This script's folder goes last, or `mcp` would be this script.
sys.path.append(sys.path.pop(0))
from mcp import Client, StdioServerParameters

RUNS = 9
FAILURES = 3
PLAN = (SYKLI, "plan", "--explain", "--json")
VERIFY = (SYKLI, "verify", "--json", ".sykli/receipt.json")


async def ignore_progress(_done: float, _total: float | None, _message: str | None) -> None:
    """A client that passes this is sent progress, as an agent's is."""


async def compare(
    client: Client, root: Path, tool: str, argv: Sequence[str], verdict: str
) -> tuple[float, float, str]:
    """The two take turns, so that noise hits both alike. The answer must hold `verdict`."""
    calls, commands = [], []
    for _ in range(RUNS):
        start = time.perf_counter()
        answer = await client.call_tool(tool, {}, progress_callback=ignore_progress)
        calls.append((time.perf_counter() - start) * 1000)
        text = answer.content[0].text
        if answer.is_error or verdict not in text:
            sys.exit(text)
        commands.append(measure(argv, root).ms)
    call, command = statistics.median(calls), statistics.median(commands)
    return call, command, f"{call / command:.2f}"


def add_failures(root: Path) -> None:
    contract = json.loads((root / "sykli.json").read_text())
    failing = {"run": "seq 100; false", "inputs": ["package.json"]}
    contract["tasks"] += [{"name": f"fails{n}", **failing} for n in range(FAILURES)]
    (root / "sykli.json").write_text(json.dumps(contract))
    measure(RUN, root)


async def time_tools(size: str, root: Path) -> None:
    server = StdioServerParameters(command=SYKLI, args=["mcp"], env=dict(os.environ), cwd=root)
    start = time.perf_counter()
    async with Client(server) as client:
        print_row(size, "start of the server", (time.perf_counter() - start) * 1000, "", "")
        print_row(size, "plan", *await compare(client, root, "plan", PLAN, " 0 would run"))
        print_row(size, "no-op run", *await compare(client, root, "run", RUN, "passed: "))
        print_row(size, "verify", *await compare(client, root, "verify", VERIFY, "passing"))
        add_failures(root)
        failed = await compare(client, root, "run", RUN, "100| 100")
        print_row(size, f"run with {FAILURES} failures", *failed)


def main(*sizes: str) -> None:
    if not set(sizes) <= {"small", "large"}:
        sys.exit(__doc__)
    print_header("size", "call", "MCP ms", "command line ms", "ratio")
    for size in sizes or ("small", "large"):
        with tempfile.TemporaryDirectory() as scratch:
            anyio.run(time_tools, size, warm_repository(Path(scratch), size))


if __name__ == "__main__":
    main(*sys.argv[1:])

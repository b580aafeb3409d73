"""Reproduces every figure in docs/speed.md, with the sykli beside this Python.

Usage: run.py [PART...]
"""

import subprocess
import sys
from pathlib import Path

from timing import SYKLI

HERE = Path(__file__).parent
RACES = {size: ["race.py", size, "--sykli", SYKLI] for size in ("small", "medium", "large")}
HELPERS = {"monorepo", "race", "run", "timing"}
PARTS = RACES | {
    path.stem: [path.name] for path in sorted(HERE.glob("*.py")) if path.stem not in HELPERS
}


def main(*names: str) -> None:
    if not PARTS.keys() >= set(names):
        sys.exit(f"{__doc__}\nParts: {', '.join(PARTS)}")
    for name in names or PARTS:
        print(f"\n## {name}\n", flush=True)
        script, *arguments = PARTS[name]
        subprocess.run([sys.executable, HERE / script, *arguments], check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

#!/usr/bin/env python3
"""Write one seeded Git monorepo whose task graph is declared for sykli and for each peer.

Usage: monorepo.py DIR SIZE [SEED]      SIZE is small, medium, large or huge

Each package has a `build` (writes dist/out.txt, after its dependencies' builds) and a `test`.
The commands are trivial, so a timing shows the runner's own cost.
"""

import json
import random
import subprocess
import sys
from pathlib import Path

SIZES = {"small": (5, 40), "medium": (100, 100), "large": (500, 100), "huge": (5000, 100)}
BUILD = "mkdir -p dist && cat src/d0/* > dist/out.txt"
TEST = "test -s dist/out.txt"
IGNORED = "dist node_modules .sykli .turbo .nx .moon/cache .task .wireit .doit.db* __pycache__"

Graph = dict[str, list[str]]


def write(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))


def write_packages(root: Path, packages: int, files: int, rng: random.Random) -> Graph:
    names = [f"p{index:04}" for index in range(packages)]
    graph = {
        name: sorted(rng.sample(names[:index], min(index, rng.randint(0, 3))))
        for index, name in enumerate(names)
    }
    for name, dependencies in graph.items():
        folder = root / "packages" / name
        for number in range(files):
            size = min(int(rng.lognormvariate(7.3, 1.0)), 100_000)
            write(folder / f"src/d{number % 10}/f{number}.js", f"// {rng.randbytes(size).hex()}\n")
        write(
            folder / "package.json",
            {
                "name": name,
                "version": "1.0.0",
                "scripts": {"build": BUILD, "test": TEST},
                "dependencies": dict.fromkeys(dependencies, "*"),
            },
        )
    return graph


def declare_sykli(root: Path, graph: Graph) -> None:
    tasks = []
    for name, dependencies in graph.items():
        shared = {"workdir": f"packages/{name}", "inputs": ["src/**", "package.json"]}
        after = [f"{dependency}:build" for dependency in dependencies]
        tasks += [
            {
                "name": f"{name}:build",
                "run": BUILD,
                **shared,
                "outputs": ["dist/out.txt"],
                "after": after,
            },
            {"name": f"{name}:test", "run": TEST, **shared, "after": [f"{name}:build"]},
        ]
    write(root / "sykli.json", {"schema": "sykli-contract.v1", "tasks": tasks})


def declare_npm_workspace(root: Path, graph: Graph) -> None:
    manifest = {"name": "root", "workspaces": ["packages/*"]}
    write(root / "package.json", {**manifest, "private": True, "packageManager": "npm@11.0.0"})
    locked: dict[str, object] = {"": manifest}
    for name, dependencies in graph.items():
        locked[f"node_modules/{name}"] = {"resolved": f"packages/{name}", "link": True}
        locked[f"packages/{name}"] = {
            "version": "1.0.0",
            "dependencies": dict.fromkeys(dependencies, "*"),
        }
    write(root / "package-lock.json", {"name": "root", "lockfileVersion": 3, "packages": locked})


def declare_turbo_and_nx(root: Path) -> None:
    def targets(prefix: str, **extra: object) -> dict[str, object]:
        shared = {"inputs": [f"{prefix}src/**", f"{prefix}package.json"], **extra}
        return {
            "build": {"dependsOn": ["^build"], "outputs": [f"{prefix}dist/out.txt"], **shared},
            "test": {"dependsOn": ["build"], **shared},
        }

    write(root / "turbo.json", {"tasks": targets("")})
    write(
        root / "nx.json",
        {"neverConnectToCloud": True, "targetDefaults": targets("{projectRoot}/", cache=True)},
    )


def declare_moon(root: Path, graph: Graph) -> None:
    write(
        root / ".moon/workspace.yml",
        {"projects": ["packages/*"], "telemetry": False, "vcs": {"defaultBranch": "main"}},
    )
    shared = {"inputs": ["src/**/*", "package.json"], "toolchains": "system"}
    for name, dependencies in graph.items():
        tasks = {
            "build": {
                "script": BUILD,
                "deps": [f"{d}:build" for d in dependencies],
                "outputs": ["dist/out.txt"],
                **shared,
            },
            "test": {"script": TEST, "deps": ["build"], **shared},
        }
        write(root / "packages" / name / "moon.yml", {"tasks": tasks})


def declare_go_task(root: Path, graph: Graph) -> None:
    tasks: dict[str, object] = {"default": {"deps": [f"{name}-test" for name in graph]}}
    for name, dependencies in graph.items():
        shared = {"dir": f"packages/{name}", "sources": ["src/**/*", "package.json"]}
        after = [f"{dependency}-build" for dependency in dependencies]
        tasks[f"{name}-build"] = {
            "cmds": [BUILD],
            "deps": after,
            "generates": ["dist/out.txt"],
            **shared,
        }
        tasks[f"{name}-test"] = {"cmds": [TEST], "deps": [f"{name}-build"], **shared}
    write(root / "Taskfile.yml", {"version": "3", "run": "once", "tasks": tasks})


def main(folder: str, size: str, seed: str = "1") -> None:
    root = Path(folder)
    root.mkdir(parents=True)
    graph = write_packages(root, *SIZES[size], random.Random(int(seed)))
    declare_sykli(root, graph)
    declare_npm_workspace(root, graph)
    declare_turbo_and_nx(root)
    declare_moon(root, graph)
    declare_go_task(root, graph)
    write(root / ".gitignore", "\n".join(IGNORED.split()) + "\n")
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    for arguments in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "Add packages"]):
        subprocess.run(git + arguments, cwd=root, check=True)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4) or sys.argv[2] not in SIZES:
        sys.exit(__doc__)
    main(*sys.argv[1:])

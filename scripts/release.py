#!/usr/bin/env python3
"""Build every package of a release into a new folder, with install.sh and SHA256SUMS.

It needs hatchling, which `python3 scripts/dev.py setup` installs in .venv.
"""

import argparse
import hashlib
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).resolve().parent.parent


def projects() -> list[Path]:
    manifests = (*ROOT.glob("plugins/*/pyproject.toml"), *ROOT.glob("contrib/*/pyproject.toml"))
    return [ROOT, ROOT / "sykli_core", *sorted(manifest.parent for manifest in manifests)]


def require_version(tag: str) -> None:
    for project in projects():
        manifest = project / "pyproject.toml"
        version = tomllib.loads(manifest.read_text(encoding="utf-8"))["project"]["version"]
        if f"v{version.removesuffix('+core')}" != tag:
            sys.exit(f"error: the tag is {tag}, but {manifest} has version {version}")


def build(folder: Path) -> None:
    builders = [SdistBuilder(str(ROOT)), *(WheelBuilder(str(each)) for each in projects())]
    for builder in builders:
        for artifact in builder.build(directory=str(folder), versions=["standard"]):
            print(Path(artifact).name)
    shutil.copy(ROOT / "install.sh", folder)
    sums = [
        f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n"
        for file in sorted(folder.iterdir())
    ]
    (folder / "SHA256SUMS").write_bytes("".join(sums).encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tag", help="refuse unless every package has this version, as v1.2.3")
    options = parser.parse_args()
    if options.folder.exists():
        sys.exit(f"error: {options.folder} exists; name a new folder")
    if options.tag is not None:
        require_version(options.tag)
    # Built elsewhere, so that a failure leaves no half of a release.
    with tempfile.TemporaryDirectory() as staging:
        build(Path(staging))
        shutil.copytree(staging, options.folder)


if __name__ == "__main__":
    main()

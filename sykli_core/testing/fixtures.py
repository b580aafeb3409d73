"""The pytest plugin of the test kit."""

import os
from pathlib import Path

import pytest

from .scratch import ScratchProject

_SET_IN_GIT_HOOKS = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


@pytest.fixture
def project(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> ScratchProject:
    """An empty Git repository, out of reach of the caller's sykli, git and CI settings."""
    for name in list(os.environ):
        if name.startswith(("SYKLI_", "GITHUB_")) or name in _SET_IN_GIT_HOOKS:
            monkeypatch.delenv(name)
    config = tmp_path / "gitconfig"
    config.write_text("[user]\nname = test\nemail = test@example.com\n[gc]\nauto = 0\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return ScratchProject.create(tmp_path / "project")

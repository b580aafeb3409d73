import os

import pytest

from sykli_core import Site, SykliError
from sykli_core.testing import ScratchProject
from sykli_production.contract.model import SourceTree
from sykli_production.engine.sources import Sources
from sykli_production.storage.blobs import Artifact, Blobs


def files(project, *paths):
    return Sources(Site(project.root), str(project / "store")).files(paths)


def test_a_folder_takes_new_files_but_no_untracked_secrets_or_build_folders(project):
    for path in ("src/target/mod.rs", "static/.well-known/a", "deleted"):
        project.write(path)
    project.write(".gitignore", "*.log\n")
    project.commit()
    (project / "deleted").unlink()
    for path in ("new.rs", "src/target/new.rs", ".cargo/config.toml"):
        project.write(path)
    for path in (".env", "src/.key", "a.log", "target/x", "web/node_modules/x", "store/x"):
        project.write(path)
    ScratchProject.create(project / "nested").write("x")
    assert files(project, ".") == [
        ".cargo/config.toml",
        ".gitignore",
        "new.rs",
        "src/target/mod.rs",
        "src/target/new.rs",
        "static/.well-known/a",
    ]


def test_ignored_files_count_when_they_or_their_ignored_folder_are_named(project):
    project.write(".gitignore", "dist/\n*.lock\n")
    for path in ("dist/a/b.js", "Cargo.lock"):
        project.write(path)
    assert files(project, "dist", "Cargo.lock") == ["Cargo.lock", "dist/a/b.js"]


def test_a_submodule_counts(project):
    library = ScratchProject.create(project / "library")
    library.write("code")
    library.commit()
    project.commit()
    assert files(project, ".") == files(project, "library/code") == ["library/code"]


@pytest.mark.parametrize("path", [".env", "vendor/x", "link", "behind/x", "nested/x"])
def test_some_paths_cannot_be_named(project, path):
    for each in (".env", "vendor/x", "real/x"):
        project.write(each)
    (project / "link").symlink_to("real/x")
    (project / "behind").symlink_to("real")
    ScratchProject.create(project / "nested").write("x")
    with pytest.raises(SykliError, match=path) as refusal:
        files(project, path)
    assert refusal.value.code == "invalid-source"


def test_a_tree_keeps_bytes_modes_and_inner_links(project, tmp_path):
    project.write("bin/run é", "text", executable=True)
    project.write("private", "secret").chmod(0o600)
    (project / "link").symlink_to("bin")
    blobs = Blobs(str(tmp_path / "blobs"))
    tree = Artifact(blobs.put_tree(str(project.root), files(project, ".")), SourceTree())
    blobs.copy_out(tree, str(tmp_path / "copy"))
    assert (tmp_path / "copy/link/run é").read_text() == "text"
    assert os.access(tmp_path / "copy/bin/run é", os.X_OK)
    assert os.stat(blobs.path(blobs.entries(tree)["private"].content)).st_mode & 0o777 == 0o400


@pytest.mark.parametrize("text", ["..", "/", "../project/a", "{root}/a", "here/.."])
def test_a_link_that_leaves_its_tree_is_refused(project, tmp_path, text):
    project.write("a")
    (project / "here").symlink_to(".")
    (project / "link").symlink_to(text.format(root=project.root))
    with pytest.raises(SykliError, match="link is a link"):
        Blobs(str(tmp_path / "blobs")).put_tree(str(project.root), files(project, "."))

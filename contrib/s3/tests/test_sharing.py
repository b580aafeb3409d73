import io
import random
import re
import shutil
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from sykli_core import CacheBackend, Site
from sykli_core.store.entries import pack_listing, read_result, write_entry
from sykli_core.testing import code_blocks
from sykli_s3.compression import BadObject, compress, decompress


@pytest.fixture
def built(project):
    project.write(".gitignore", "out\n")
    project.write("source", "honest bytes")
    build = "mkdir out && cp source out/copy && echo built"
    project.task("build", build, inputs=["source"], outputs=["out"])
    return project


def objects(folder):
    return sorted(folder.glob("v1/*.zst"))


def test_a_fresh_clone_gets_every_hit_and_keeps_them(built, seaweed, clone):
    built.task("test", "test -s out/copy", inputs=["source"], after=["build"])
    first = built.run()
    assert (first.executed, "s3 cache" in first.stderr) == (["build", "test"], False)
    other = clone()
    plan = other.sykli("plan", "--explain", "--json").json
    assert plan["explanations"][0]["cache"]["status"] == "available"
    assert not (other / ".sykli").exists()
    run = other.run()
    assert (run.cached, other.read("out/copy")) == (["build", "test"], "honest bytes")
    assert other.verify(run).code == 0
    shutil.rmtree(other / "out")
    assert other.run(env={"SYKLI_S3_URL": ""}).cached == ["build", "test"]
    assert "built" in other.sykli("log", "build", env={"SYKLI_S3_URL": ""}).stdout


def test_the_documented_commands_work(built, seaweed, tmp_path):
    sharing, trying = code_blocks(Path(__file__).parents[3] / "docs/shared-cache.md", "sh")
    master = f"{seaweed['master.port']}.{seaweed['master.port.grpc']}"
    trying = trying.replace("8333", str(seaweed["s3.port"])).replace("9333", master)
    # The server is running already, and the plugin is installed.
    script = re.sub(r"(?m)^(weed server|pip install).*|sleep 20 &&", "", trying + sharing)
    script = script.replace("my-bucket", "cache").replace("sykli run", "sykli run; rm -r .sykli")
    done = built.shell(script, env={"HOME": str(tmp_path), "SYKLI_S3_WRITE": ""})
    assert (done.code, "s3 cache" in done.stderr) == (0, False)
    assert re.findall(r"(\w+): build", done.stdout) == ["running", "passed"] * 2 + ["cached"]


def test_it_is_read_only_unless_told_to_write(built, folder):
    folder.mkdir()
    run = built.run(env={"SYKLI_S3_WRITE": ""})
    assert (run.executed, list(folder.iterdir())) == (["build"], [])
    assert "s3 cache" not in run.stderr


def test_objects_are_compressed(project, folder):
    project.write(".gitignore", "out\n")
    project.task("zeros", "head -c 5000000 /dev/zero > out", outputs=["out"])
    project.run()
    assert [each.stat().st_size < 5000 for each in objects(folder)] == [True]


@pytest.mark.parametrize(
    "command",
    ["pwd > out", 'ln -s "$PWD/sykli.json" out', "(head -c 1048570 /dev/zero; pwd) > out"],
)
def test_a_result_that_mentions_the_checkout_stays_local(project, folder, command):
    project.write(".gitignore", "out\n")
    project.task("build", command, outputs=["out"])
    assert (project.run().executed, objects(folder)) == (["build"], [])
    assert project.run().cached == ["build"]


def test_a_pass_that_is_contradicted_is_withdrawn(project, folder, tmp_path):
    project.task("check", f"test ! -e {tmp_path}/broken")
    project.run()
    assert len(objects(folder)) == 1
    (tmp_path / "broken").touch()
    assert (project.run("--force").code, objects(folder)) == (1, [])


def repacked(change):
    return lambda data: b"".join(compress([change(b"".join(decompress([data])))]))


DAMAGE = {
    "empty": lambda data: b"",
    "cut object": lambda data: data[:-1],
    "not compressed": lambda data: b"<html>Sign in</html>",
    "cut entry": repacked(lambda entry: entry[:-1]),
    "other output": repacked(lambda entry: entry.replace(b"honest", b"poison")),
    "other header": repacked(lambda entry: entry.replace(b"out/copy", b"out/evil")),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_entry_is_never_used_and_a_writer_mends_it(built, folder, clone, kind):
    built.run()
    (stored,) = objects(folder)
    stored.write_bytes(DAMAGE[kind](stored.read_bytes()))
    other = clone()
    run = other.run()
    assert (run.executed, other.read("out/copy")) == (["build"], "honest bytes")
    assert run.why("build") == "its stored result is damaged"
    assert clone("third").run().cached == ["build"]


def test_an_entry_under_another_key_is_never_used(built, folder, clone):
    built.run()
    (old,) = objects(folder)
    built.write("source", "newer bytes")
    built.run()
    (new,) = set(objects(folder)) - {old}
    shutil.copy(old, new)
    other = clone()
    assert (other.run().executed, other.read("out/copy")) == (["build"], "newer bytes")


@pytest.mark.parametrize(
    "places",
    [
        {"planted": "FILE"},
        {"out/../planted": "FILE"},
        {"out/..": "folder", "out/../planted": "FILE"},
        {"out/link": "->..", "out/link/planted": "FILE"},
    ],
)
def test_a_well_formed_entry_can_write_only_declared_outputs(built, folder, clone, places):
    built.run()
    (stored,) = objects(folder)
    digests = Site(built.root).digests
    entry = io.BytesIO(b"".join(decompress([stored.read_bytes()])))
    result = read_result(entry, stored.stem, digests)
    listing = {p: kind.replace("FILE", digests.of(b"honest bytes")) for p, kind in places.items()}
    result = replace(result, outputs=pack_listing({"out": "folder", **listing}))
    forged = write_entry(result, b"built\n", [str(built / "source")], digests)
    stored.write_bytes(b"".join(compress(forged)))
    other = clone()
    assert (other.run().executed, (other / "planted").exists()) == (["build"], False)


def test_decompression_is_streamed_and_stops_at_the_limit(project, folder, monkeypatch):
    (folder / "v1").mkdir(parents=True)
    for name, mebibytes in (("within", 50), ("beyond", 200)):
        (folder / f"v1/{name}.zst").write_bytes(b"".join(compress([bytes(1 << 20)] * mebibytes)))
    monkeypatch.setenv("SYKLI_S3_MAX_ENTRY_BYTES", str(50 << 20))
    site = Site(project.root)
    tracemalloc.start()
    try:
        with closing(site.plugins.get(CacheBackend, "s3").open(site)) as cache:
            with cache.get("within") as within, cache.get("beyond") as beyond:
                assert (within.seek(0, 2), beyond.seek(0, 2)) == (50 << 20, 0)
            assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()


def test_no_cut_or_flipped_object_gives_other_bytes():
    data = random.Random(1).randbytes(200) * 3
    whole = b"".join(compress([data]))
    for place in range(len(whole)):
        with pytest.raises(BadObject):
            list(decompress([whole[:place]]))
        flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        try:
            assert b"".join(decompress([flipped[:7], flipped[7:]])) == data
        except BadObject:
            continue


def test_a_result_over_the_limit_stays_local(built, folder):
    run = built.run(env={"SYKLI_S3_MAX_ENTRY_BYTES": "100"})
    assert (run.code, objects(folder)) == (0, [])
    assert "raise `max_entry_bytes`" in run.stderr


def test_a_run_that_needs_no_bucket_does_not_import_obstore(built, folder):
    built.run()
    for url in ("", str(folder)):
        run = built.run(env={"SYKLI_S3_URL": url, "PYTHONPROFILEIMPORTTIME": "1"})
        assert (run.cached, "obstore" in run.stderr) == (["build"], False)
        assert ("sykli_s3.cache" in run.stderr) == bool(url)


@pytest.mark.parametrize("url", ["ftp://127.0.0.1/cache", "s3:/cache"])
def test_an_unknown_kind_of_url_or_a_folder_in_the_checkout_is_refused(built, url):
    run = built.run(env={"SYKLI_S3_URL": url})
    assert (run.code, run.json["code"]) == (2, "invalid-settings")

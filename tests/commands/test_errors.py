"""How errors are reported, and what a faulty plugin can and cannot spoil."""

import pytest

HEAD = "from sykli_core import *\n"


@pytest.fixture
def install(project, tmp_path, monkeypatch):
    """Installs a plugin named `odd` with this source."""

    def install(source):
        project.write("../site/odd.py", HEAD + source)
        project.write("../site/odd-1.dist-info/entry_points.txt", "[sykli.plugins]\nodd = odd\n")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=":")

    return install


@pytest.mark.parametrize(
    ("arguments", "code", "word"),
    [
        ("run cpy", "unknown-task", "did you mean 'copy'"),
        ("run --jobs 0", "usage", "--jobs"),
        ("run --reporter nope", "missing-plugin", "nope"),
        ("run gone.json", "unreadable-contract", "gone.json"),
        ("plan --base HEAD", "usage", "--affected"),
        ("rnu", "usage", "did you mean 'run'"),
        ("verify gone", "unreadable-receipt", "gone"),
        ("verify .", "unreadable-receipt", "directory"),
        ("verify sykli.json", "invalid-receipt", "schema"),
    ],
)
def test_under_json_an_error_is_one_document(copying, arguments, code, word):
    failed = copying.sykli(*arguments.split(), "--json")
    assert (failed.code, failed.json["schema"], failed.json["code"]) == (2, "sykli-error.v1", code)
    assert word in failed.stderr
    assert not (copying / "out").exists()


def test_no_contract_says_how_to_get_one(project):
    assert "sykli init" in project.sykli("run").stderr


@pytest.mark.parametrize("text", ["job = 2", "jobs = 'many'", "jobs =", "cache = 1"])
def test_bad_settings_are_refused(copying, text):
    copying.write(".sykli.toml", text)
    assert copying.run().json["code"] == "invalid-settings"


def test_a_task_s_name_cannot_drive_the_terminal(project):
    project.task("a\x1b[2J\nb", "printf '\\033[2J'; false")
    for command in (["run"], ["plan"], ["plan", "--explain"]):
        shown = project.sykli(*command)
        assert "\x1b" not in shown.stdout + shown.stderr


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("import no_such_module", "broken-plugin"),
        ("@hookimpl\ndef sykli_executor(): pass", "broken-plugin"),
        ("@hookimpl\ndef sykli_executors(): yield 1", "broken-plugin"),
        (
            "@hookimpl\ndef sykli_executors(): yield ExecutorProvider('shell', id)",
            "ambiguous-plugin",
        ),
        ("@hookimpl\ndef sykli_commands(): yield Command('run', '', id)", "ambiguous-plugin"),
        (
            "def fail(path): import no_such_module\n"
            "@hookimpl\ndef sykli_reporters(): yield ReporterProvider('far', fail)",
            "broken-plugin",
        ),
    ],
)
def test_a_faulty_plugin_is_named_and_can_be_disabled(copying, install, source, code):
    install(source)
    failed = copying.run(*(["--reporter", "far"] if "'far'" in source else []))
    assert (failed.code, failed.json["code"]) == (2, code)
    assert "'odd'" in failed.json["message"]
    assert copying.run(env={"SYKLI_DISABLE": "odd"}).code == 0


@pytest.mark.parametrize("event", ["run_started", "task_finished", "run_finished", "close"])
def test_a_reporter_that_crashes_loses_neither_the_run_nor_its_receipt(copying, install, event):
    install(f"""
class Odd(Reporter):
    def {event}(self, *_):
        print("noise")
        raise RuntimeError("oops")
@hookimpl
def sykli_reporters():
    yield ReporterProvider("odd", lambda path: Odd())
""")
    run = copying.run("--reporter", "odd")
    assert (run.code, copying.verify(run).code) == (0, 0)
    assert "oops" in run.stderr


FAULTY_CACHE = """
import io, os
def maybe_fail(place):
    if os.environ.get("FAIL_IN") == place:
        raise KeyError("oops")
class Stream(io.FileIO):
    def __getattribute__(self, name):
        maybe_fail("stream." + name)
        return super().__getattribute__(name)
    def __del__(self):  # Since 3.13, Python itself prints what a file's finalizer raises.
        io.FileIO.close(self)
class Odd(Cache):
    def __init__(self, site):
        maybe_fail("open")
        self.folder = os.path.dirname(__file__)
    def __getattribute__(self, name):
        maybe_fail(name)
        return super().__getattribute__(name)
    def get(self, key):
        path = os.path.join(self.folder, key)
        return Stream(path) if os.path.exists(path) else None
    def put(self, key, content):
        with open(os.path.join(self.folder, key), "wb") as file:
            file.writelines(content)
@hookimpl
def sykli_cache_backends():
    yield CacheBackend("odd", Odd)
"""


@pytest.mark.parametrize(
    "place",
    [
        *("open", "shared", "writable", "get", "put", "discard", "used", "close"),
        *(f"stream.{name}" for name in ("readline", "read", "seek", "tell", "close")),
    ],
)
def test_a_cache_that_crashes_loses_neither_the_run_nor_its_receipt(copying, install, place):
    install(FAULTY_CACHE)
    copying.write(".sykli.toml", "caches = ['odd']")
    copying.task("copy", "cat a > out; $BREAK", inputs=["a"], outputs=["out"], pass_env=["BREAK"])
    assert copying.run().code == 0
    (copying / "out").unlink()
    faulty = {"FAIL_IN": place}
    restored = copying.run(env=faulty)
    assert (restored.code, copying.verify(restored).code, copying.read("out")) == (0, 0, "one")
    stored = copying.run("--force", env=faulty)
    contradicted = copying.run("--force", env=faulty | {"BREAK": "false"})
    assert (stored.code, contradicted.code) == (0, 1)
    warnings = restored.stderr + stored.stderr + contradicted.stderr
    assert "the odd cache is not working, so tasks may run again: KeyError: 'oops'" in warnings

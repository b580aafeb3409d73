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
            "def fail(site): import no_such_module\n"
            "@hookimpl\ndef sykli_cache_backends(): yield CacheBackend('far', fail)",
            "broken-plugin",
        ),
    ],
)
def test_a_faulty_plugin_is_named_and_can_be_disabled(copying, install, source, code):
    install(source)
    failed = copying.run()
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

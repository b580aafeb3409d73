"""The docs' links lead somewhere, and their reference tables and examples match the product."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sykli_core import Task
from sykli_core.settings import CoreSettings

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")])


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", text_of(page))


def anchors_of(page):
    titles = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", text_of("README.md")))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}


def test_every_field_and_setting_is_documented():
    for page, model in (("docs/contract.md", Task), ("docs/settings.md", CoreSettings)):
        assert [name for name in model.__struct_fields__ if f"`{name}`" not in text_of(page)] == []


@pytest.fixture
def documented(project):
    project.write("sykli.json", blocks("docs/contract.md", "json")[0])
    project.write("src/a.txt", "one")
    return project


def test_the_example_contract_and_settings_work(documented, tmp_path):
    documented.write(".sykli.toml", blocks("docs/settings.md", "toml")[0])
    assert documented.sykli("run", env={"HOME": str(tmp_path)}).code == 0
    assert json.loads(documented.read(".sykli/receipt.json"))["outcome"] == "passed"
    assert len(list(tmp_path.glob(".cache/sykli/*.entry"))) == 2


def test_the_example_of_receipts_works(documented):
    script = f'sykli() {{ "{sys.executable}" -m sykli_core "$@"; }}\n'
    script += blocks("docs/receipts.md", "sh")[0]
    (documented / ".sykli").mkdir()
    done = subprocess.run(["sh", "-ec", script], cwd=documented.root, capture_output=True)
    assert b"verified" in done.stdout


def test_the_example_of_the_api_works(documented):
    command = [sys.executable, "-c", blocks("docs/python-api.md", "python")[0]]
    done = subprocess.run(command, cwd=documented.root, capture_output=True, check=True)
    assert b"build missing" in done.stdout
    assert b"True []" in done.stdout


def test_this_repositorys_own_contract_is_pinned(project):
    assert ", pinned)" in project.sykli("validate", str(ROOT / "sykli.json")).stdout


@pytest.mark.parametrize("command", ["verify --trust", "plan --target", "init --production"])
def test_the_help_that_a_command_points_to_is_there(project, command):
    assert f"sykli {command} --help" in " ".join(
        project.sykli(command.split()[0], "-h").stdout.split()
    )
    shown = project.sykli(*command.split(), "--help")
    assert (shown.code, command.split()[1] in shown.stdout) == (0, True)

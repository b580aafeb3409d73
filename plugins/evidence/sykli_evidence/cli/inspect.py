"""`sykli inspect`."""

import os
from contextlib import suppress

import click

from sykli_core import SykliError, pretty_json, write_atomically
from sykli_core.cli import current_site, json_option, print_json, say

from ..assessment import evaluate
from ..bundle import publish
from ..collecting import Collector
from ..drafting import Draft, draft
from ..inspection import describe
from ..requirements import read_requirements
from .assess import conclude
from .showing import show_assessment, show_observations

_DEFAULT_STORE = os.path.join(".sykli", "evidence")


@click.command()
@click.option("--repo", metavar="OWNER/NAME", required=True, help="A repository on github.com.")
@click.option(
    "--pr", type=click.IntRange(min=1), metavar="N", required=True, help="The pull request."
)
@click.option("--requirements", "path", metavar="FILE", help="Also judge it against FILE.")
@click.option(
    "--draft", "draft_path", metavar="FILE", help="Write requirements from what is seen to FILE."
)
@click.option("--store", metavar="DIR", help=f"Where bundles are kept. Default: {_DEFAULT_STORE}.")
@json_option
def inspect(
    repo: str, pr: int, path: str | None, draft_path: str | None, store: str | None, as_json: bool
) -> None:
    """Save a pull request's workflow runs and reviews as a bundle. It only reads, through gh.

    Exits 0 once the bundle is saved, even with gaps, and 2 on an error. With --requirements it
    exits as `sykli assess` does.
    """
    collector = Collector(current_site(), repo, pr)
    if draft_path is not None:
        _require_room_for_draft(draft_path, path)
    requirements = None if path is None else read_requirements(path)
    bundle, seen = collector.collect(requirements)
    drafted = draft(seen) if draft_path else None
    if not store:
        _hide_default_store()
    folder = publish(bundle, collector.diagnostics, store or _DEFAULT_STORE)
    assessment = evaluate(bundle, seen, requirements) if requirements else None
    if as_json:
        print_json(describe(folder, bundle, seen, assessment))
    else:
        if assessment:
            show_assessment(assessment)
        else:
            show_observations(seen)
        say(f"bundle: {folder}")
    if drafted and draft_path:
        _write_draft(drafted, draft_path, to_stderr=as_json)
    if requirements and assessment:
        conclude(folder, requirements, assessment)


def _require_room_for_draft(draft_path: str, requirements_path: str | None) -> None:
    if requirements_path is not None:
        raise SykliError("usage", "--draft excludes --requirements", "give one of them")
    if os.path.lexists(draft_path):
        raise SykliError("usage", f"{draft_path} already exists", "name a new file for --draft")
    folder, name = os.path.split(draft_path)
    if not name or not os.access(os.path.join(folder or ".", "."), os.W_OK):
        message = f"cannot write a draft to '{draft_path}'"
        raise SykliError("usage", message, "name a file in a folder that exists")


def _hide_default_store() -> None:
    """Keep a private repository's reviews out of the next `git add`."""
    with suppress(OSError):  # Publishing reports a folder that cannot be written.
        os.makedirs(_DEFAULT_STORE, exist_ok=True)
        with open(os.path.join(_DEFAULT_STORE, os.pardir, ".gitignore"), "xb") as file:
            file.write(b"*\n")


def _write_draft(drafted: Draft, path: str, *, to_stderr: bool) -> None:
    write_atomically(path, pretty_json(drafted.requirements))
    say(f"drafted: {path}", err=to_stderr)
    for line in drafted.legend:
        say(f"  {line}", err=to_stderr)
    say(f"next: review it, then run again with --requirements {path}", err=to_stderr)

"""`sykli assess`."""

import sys
from typing import NoReturn

import click

from sykli_core import SykliError, suggest
from sykli_core.cli import json_option, print_json, say

from ..assessment import EXIT_CODES, Assessment, Why, evaluate, save_assessment
from ..bundle import damaged, read_bundle
from ..observations import observe
from ..requirements import Requirements, read_requirements
from ..transcript import Transcript, UnusableError
from .showing import mermaid, show_assessment, show_why


@click.command()
@click.argument("folder", metavar="BUNDLE")
@click.option("--requirements", "path", metavar="FILE", required=True, help="What must hold.")
@click.option(
    "--at", metavar="TIME", help="Judge as of YYYY-MM-DDTHH:MM:SSZ. Default: the collection's end."
)
@click.option("--why", metavar="NAME", help="Show all the evidence behind one requirement.")
@click.option("--graph", type=click.Choice(["mermaid"]), help="Print the assessment as a graph.")
@json_option
def assess(
    folder: str, path: str, at: str | None, why: str | None, graph: str | None, as_json: bool
) -> None:
    """Judge a bundle that `sykli inspect` saved. It needs neither gh nor a network.

    Exits 0 if the requirements are established, 1 if one is refuted, 2 on an error, 3 if one is
    unproven, and 4 if the evidence contradicts itself.
    """
    if graph and (as_json or why is not None):
        raise SykliError("usage", "--graph excludes --json and --why", "choose one view")
    requirements = read_requirements(path)
    if why is not None and why not in requirements.requirements:
        hint = suggest(why, requirements.requirements)
        raise SykliError("unknown-obligation", f"there is no requirement '{why}'", hint)
    bundle = read_bundle(folder)
    manifest = bundle.manifest
    try:
        transcript = Transcript(manifest.responses, bundle.objects, manifest.terminations)
        seen = observe(transcript, manifest.pull_request)
    except UnusableError as error:
        raise damaged(folder, str(error)) from None
    assessment = evaluate(bundle, seen, requirements, at)
    if graph:
        for line in mermaid(assessment):
            say(line)
    elif as_json:
        print_json(assessment if why is None else _why_document(assessment, why))
    elif why is None:
        show_assessment(assessment)
    else:
        show_why(assessment, why)
    conclude(folder, requirements, assessment)


def conclude(folder: str, requirements: Requirements, assessment: Assessment) -> NoReturn:
    """Save the assessment in its bundle, if possible, and exit with its result's code."""
    try:
        save_assessment(folder, requirements, assessment)
    except OSError as error:
        say(f"note: cannot save the assessment in {folder}: {error.strerror}", err=True)
    sys.exit(EXIT_CODES[assessment.result])


def _why_document(assessment: Assessment, name: str) -> Why:
    finding = assessment.obligations[name]
    return Why(
        obligation=name, result=finding, gaps=assessment.gaps, assessment=assessment.identity
    )

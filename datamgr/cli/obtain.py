"""Commands that bring a dataset into the catalog, or into the record."""

from pathlib import Path
from typing import Any

import click

from datamgr.cli.consent import ask_for_acceptance
from datamgr.cli.face import Face, command
from datamgr.cli.parameters import (
    connections_option,
    dataset_names,
    jobs_option,
    journal_options,
    name_argument,
    names_argument,
)

_source = click.option("--source", metavar="ID", help="A mirror in place of the official source.")
_include = click.option(
    "--include", multiple=True, metavar="GLOB", help="Only the files that match. Repeatable."
)
_repin = click.option("--repin", metavar="REASON", help="Take what is there as your own pin, on the record.")


@command("add")
@click.argument("name")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option(
    "--terms", required=True, metavar="ID", help="Such as MIT, CC-BY-4.0, unstated or confidential."
)
@click.option(
    "--sha256", multiple=True, metavar="HEX", help="The expected hash: one for each address, in order."
)
@click.option(
    "--parent",
    "parents",
    multiple=True,
    metavar="NAME",
    shell_complete=dataset_names,
    help="A dataset that it derives from, which passes on its terms. Repeatable.",
)
@click.option("--title", help="A title for lists and reports.")
@click.option("--evaluation-only", is_flag=True, help="It is meant for testing, and never for training.")
def add(face: Face, name: str, sources: tuple[str, ...], **details: Any) -> None:
    """Write a recipe to your own catalog. Nothing is fetched.

    SOURCE is a URL, a local folder, hf://datasets/ORG/REPO or physionet://SLUG/VERSION.

    \b
    Example:
      datamgr add our-labels ./labels --terms confidential --parent mimic-iv-note
    """
    from datamgr.cli.views.obtain import render_added
    from datamgr.operations.add import add

    face.report(add(face.workspace, name, sources, **details), render_added)


@command("fetch")
@names_argument
@_source
@_include
@connections_option
@_repin
@click.option(
    "--refresh", is_flag=True, help="Ask the source again, to learn whether files or licence changed."
)
@click.option("--repair", is_flag=True, help="Keep to the source and the part that are held.")
@journal_options
@jobs_option
def fetch(face: Face, names: tuple[str, ...], **options: Any) -> None:
    """Get, check and record datasets, and build their derived tables.

    It resumes what was cut short and restores what was damaged. What is held and intact costs no request.

    \b
    Example:
      datamgr fetch pubmedqa medbullets
      datamgr fetch mimic-iv-note --include 'note/discharge*'
      datamgr fetch jama-clinical-challenge --cookies cookies.txt --limit 10
    """
    from datamgr.cli.views.obtain import report_obtained
    from datamgr.operations.fetch.fetch import fetch
    from datamgr.operations.fetch.options import FetchOptions
    from datamgr.operations.fetch.prerequisites import awaiting_acceptance

    ask_for_acceptance(face, awaiting_acceptance(face.workspace, names))
    with face.progress() as progress:
        report = fetch(face.workspace, names, FetchOptions(**options), progress)
    report_obtained(face, report)


@command("adopt")
@name_argument
@click.argument("path", type=click.Path(path_type=Path))
@_source
@_include
@_repin
@jobs_option
def adopt(face: Face, name: str, path: Path, **options: Any) -> None:
    """Check and record a copy that you already have, where it lies.

    The files are found under wget's nested folders. Nothing in PATH is ever written or deleted.
    For a journal, PATH is a folder of pages saved from a browser, or a jama_raw.json or .csv.

    \b
    Example:
      datamgr adopt mimic-iv-note /data/physionet.org
    """
    from datamgr.cli.views.obtain import report_obtained
    from datamgr.operations.fetch.adopt import adopt
    from datamgr.operations.fetch.options import FetchOptions
    from datamgr.workspace.gate import acceptance_problem

    dataset = face.workspace.dataset(name, newest=True)
    if acceptance_problem(face.workspace, dataset):
        # Nobody should have to affirm a right to automated retrieval in order to adopt.
        ask_for_acceptance(face, [dataset], adopt_only=dataset.recipe.journal is not None)
    with face.progress() as progress:
        report = adopt(face.workspace, name, path, FetchOptions(**options), progress)
    report_obtained(face, report)

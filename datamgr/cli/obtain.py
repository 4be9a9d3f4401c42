"""Commands that bring a dataset into the catalog, or into the record."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from datamgr.operations.add import Added
    from datamgr.operations.fetch.result import FetchReport

_MOST_FINDINGS = 30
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
    from datamgr.operations.add import add

    face.report(add(face.workspace, name, sources, **details), _added_view)


def _added_view(added: "Added") -> Iterator[str]:
    yield f"Wrote {added.recipe}"
    if added.manifest:
        yield f"It is held to the pins in {added.manifest}"
    if len(added.terms) > 1:
        yield f"Besides {added.terms[0]}, it is bound by {', '.join(added.terms[1:])}."
    yield f"Next: datamgr fetch {added.spelled}"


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
    from datamgr.operations.fetch.fetch import fetch
    from datamgr.operations.fetch.options import FetchOptions
    from datamgr.operations.fetch.prerequisites import awaiting_acceptance

    ask_for_acceptance(face, awaiting_acceptance(face.workspace, names))
    with face.progress() as progress:
        report = fetch(face.workspace, names, FetchOptions(**options), progress)
    _report(face, report)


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
    from datamgr.operations.accept import for_adoption_only, unaccepted
    from datamgr.operations.fetch.adopt import adopt
    from datamgr.operations.fetch.options import FetchOptions

    dataset = face.workspace.dataset(name, newest=True)
    if unaccepted(face.workspace, dataset):
        ask_for_acceptance(face, [dataset], adopt_only=for_adoption_only(dataset))
    with face.progress() as progress:
        report = adopt(face.workspace, name, path, FetchOptions(**options), progress)
    _report(face, report)


def _report(face: Face, report: "FetchReport") -> None:
    """What went wrong goes to standard error, with or without `--json`."""
    from datamgr.display.obtained import fetch_view

    face.report(report, fetch_view)
    for dataset in report.datasets:
        face.warn(f"{dataset.name}: {warning}" for warning in dataset.warnings)
        for finding in dataset.findings[:_MOST_FINDINGS]:
            face.note(finding.sentence)
        if more := len(dataset.findings[_MOST_FINDINGS:]):
            face.note(f"{dataset.name}: and {more:,} more, which --json lists.")
        if dataset.findings and dataset.advice:
            face.note(dataset.advice)
        if dataset.failure:
            face.tell(dataset.failure)

"""The `add`, `fetch`, `outdated` and `adopt` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from datamgr.cli.consent import ask_for_acceptance
from datamgr.cli.context import CommandContext, command
from datamgr.cli.parameters import (
    PATH,
    connections_option,
    dataset_option,
    jobs_option,
    journal_options,
    name_argument,
    optional_names_argument,
    suite_option,
)
from datamgr.display.view import print_view
from datamgr.errors import NotAcceptedError

if TYPE_CHECKING:
    from datamgr.fetching.result import FetchReport

_source = click.option("--source", metavar="ID", help="A mirror in place of the official source.")
_include = click.option(
    "--include", multiple=True, metavar="GLOB", help="Only the files that match. Repeatable."
)
_repin = click.option("--repin", metavar="REASON", help="Take what is there as your own pin, on the record.")


@command("add")
@click.argument("name")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option(
    "--terms",
    metavar="ID",
    help="Such as MIT, CC-BY-4.0, unstated or confidential. By default, the source is asked.",
)
@click.option(
    "--sha256", multiple=True, metavar="HEX", help="The expected hash: one for each address, in order."
)
@dataset_option(
    "--parent", "parents", help="A dataset that it derives from, which passes on its terms. Repeatable."
)
@click.option("--title", help="A title for lists and reports.")
@click.option("--evaluation-only", is_flag=True, help="It is meant for testing, and never for training.")
def add(ctx: CommandContext, name: str, sources: tuple[str, ...], **details: Any) -> None:
    """Write a recipe to your own catalog. Nothing is fetched.

    SOURCE is the link or DOI that a paper gives, or a local folder. Zenodo, figshare, GitHub, the Hugging
    CommandContext Hub and PhysioNet state a licence; a plain address, Google Drive and a folder need --terms.

    \b
    Example:
      datamgr add their-questions https://doi.org/10.5281/zenodo.7655130
      datamgr add our-labels ./labels --terms confidential --parent mimic-iv-note
    """
    from datamgr.display.catalog import added_view
    from datamgr.operations.add import add

    with ctx.progress() as progress:
        added = add(ctx.workspace, name, sources, progress=progress, **details)
    ctx.report(added, added_view)


@command("fetch")
@optional_names_argument
@suite_option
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
def fetch(ctx: CommandContext, names: tuple[str, ...], suite: str | None, **options: Any) -> None:
    """Get, check and record datasets, and build their derived tables.

    It resumes what was cut short and restores what was damaged. What is held and intact costs no request.

    \b
    Example:
      datamgr fetch pubmedqa medbullets
      datamgr fetch --suite multimedqa
      datamgr fetch mimic-iv-note --include 'note/discharge*'
      datamgr fetch jama-clinical-challenge --cookies cookies.txt --limit 10
    """
    from datamgr.catalog.suites import read_suite
    from datamgr.fetching.options import FetchOptions
    from datamgr.fetching.prerequisites import awaiting_acceptance
    from datamgr.operations.fetch import fetch, fetch_suite

    if not names and suite is None:
        raise click.UsageError("Missing argument 'NAME...'. Name a dataset, or a suite with --suite.")
    members = None if suite is None else read_suite(suite)
    wanted = [*(members.refs if members else ()), *names]
    ask_for_acceptance(ctx, awaiting_acceptance(ctx.workspace, wanted))

    def run() -> "FetchReport":
        with ctx.progress() as progress:
            if members:
                return fetch_suite(ctx.workspace, members, names, FetchOptions(**options), progress)
            return fetch(ctx.workspace, names, FetchOptions(**options), progress)

    report = run()
    # A source can turn out to be under stricter terms than its recipe says.
    if ctx.interactive and (found := awaiting_acceptance(ctx.workspace, wanted)):
        ctx.note("Its source shows that more terms apply than its recipe says.")
        ask_for_acceptance(ctx, found)
        report = run() if report.exit_status == NotAcceptedError.exit_status else report
    _report(ctx, report)


@command("outdated")
@optional_names_argument
@click.option("--all", "everything", is_flag=True, help="The whole catalog, held or not.")
def outdated(ctx: CommandContext, names: tuple[str, ...], everything: bool) -> None:
    """Ask sources for newer versions, and whether the files are still there.

    With no NAME, it asks about what is held. It downloads no data, and exits 1 if anything is newer, changed
    or gone.

    \b
    Example:
      datamgr outdated --all
    """
    from datamgr.display.fetching import outdated_view
    from datamgr.operations.outdated import outdated

    with ctx.progress() as progress:
        report = outdated(ctx.workspace, names, everything=everything, progress=progress)
    ctx.report(report, outdated_view)


@command("adopt")
@name_argument
@click.argument("path", type=PATH)
@_source
@_include
@_repin
@jobs_option
def adopt(ctx: CommandContext, name: str, path: Path, **options: Any) -> None:
    """Check and record a copy that you already have, where it lies.

    The files are found under wget's nested folders. Nothing in PATH is ever written or deleted.
    For a journal, PATH is a folder of pages saved from a browser, or a jama_raw.json or .csv.

    \b
    Example:
      datamgr adopt mimic-iv-note /data/physionet.org
    """
    from datamgr.fetching.options import FetchOptions
    from datamgr.operations.adopt import adopt
    from datamgr.operations.attest import for_adoption_only
    from datamgr.terms.gate import to_accept

    dataset = ctx.workspace.dataset(name, newest=True)
    ask_for_acceptance(ctx, to_accept(ctx.workspace, [dataset]), adopt_only=for_adoption_only(dataset))
    with ctx.progress() as progress:
        report = adopt(ctx.workspace, name, path, FetchOptions(**options), progress)
    _report(ctx, report)


def _report(ctx: CommandContext, report: "FetchReport") -> None:
    """What went wrong goes to standard error, with or without `--json`."""
    from datamgr.display.fetching import fetch_view, problems_view

    ctx.report(report, fetch_view)
    for dataset in report.datasets:
        print_view(problems_view(dataset), stderr=True)
        if dataset.failure:
            ctx.print_error(dataset.failure)

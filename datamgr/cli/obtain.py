"""Commands that get a dataset: add it, accept its terms, log in, and fetch or adopt it."""

import sys
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from datamgr.cli import parameters
from datamgr.cli.context import CommandContext, command
from datamgr.cli.parameters import PATH, Day, dataset_option, flag, repeatable
from datamgr.display.view import print_view
from datamgr.errors import NotAcceptedError, UsageError

if TYPE_CHECKING:
    from datamgr.dataset import Dataset
    from datamgr.fetching.result import FetchReport
    from datamgr.operations.attest import Accepted


def _services(*_: object) -> list[str]:
    from datamgr.operations.login import SERVICES

    return list(SERVICES)


_SERVICE = click.argument("service", shell_complete=_services)


@command("accept")
@parameters.names_argument
@click.option("--by", metavar="WHO", help="The person who accepts.")
@click.option("--purpose", help="What the data will be used for.")
@click.option("--reference", help="The signed agreement, subscription or approval behind this.")
@click.option("--expires", type=Day(), help="The last day on which it holds.")
@flag("--adopt-only", help="Permit adopting a copy, but no download.")
@repeatable("--account", metavar="USER", help="Record a colleague's own agreement. Repeatable.")
def accept(ctx: CommandContext, names: tuple[str, ...], **answers: Any) -> None:
    """Record that a person accepts a dataset's terms.

    This signs nothing with the publisher. With --by and --purpose it asks nothing. An acceptance for another
    account is never yours: it only lets `access --sync` give that account the copy.

    $ datamgr accept cmexam --by "Lab manager" --purpose "Benchmarking" --expires 2030-06-30
    """
    from datamgr.display.terms import accepted_view

    accepted = _accept(ctx, list(map(ctx.workspace.dataset, names)), **answers)
    ctx.report(accepted, accepted_view)
    if not ctx.as_json:
        ctx.warn(accepted.warnings)


def ask_for_acceptance(
    ctx: CommandContext, datasets: "Sequence[Dataset]", *, adopt_only: bool = False
) -> None:
    """With no terminal this does nothing, and the operation refuses."""
    if not ctx.interactive:
        return
    for dataset in datasets:
        _accept(ctx, [dataset], adopt_only)
        ctx.note(f"{dataset.unambiguous_name}: your acceptance is recorded.")


def _accept(ctx: CommandContext, datasets: "list[Dataset]", adopt_only: bool, **answers: Any) -> "Accepted":
    """`answers` are the options of `accept`. Those that are missing are asked for."""
    from datamgr.display.terms import terms_to_read
    from datamgr.operations.attest import accept, colleagues_named, decline, needs_reference

    by, purpose = answers.get("by"), answers.get("purpose")
    colleague = " and ".join(one.name for one in colleagues_named(answers.get("account")) if one)
    asking = ctx.interactive and (by is None or purpose is None)
    if asking or (by and purpose):
        for dataset in datasets:
            print_view(terms_to_read(dataset.name, dataset.terms, adopt_only), stderr=True)
    question = f"Has {colleague} accepted these terms?" if colleague else "Do you accept these terms?"
    if asking and not ctx.confirm(question):
        if not colleague:
            for dataset in datasets:
                decline(ctx.workspace, dataset)
        name = ", ".join(dataset.unambiguous_name for dataset in datasets)
        raise NotAcceptedError(f"{name}: its terms were not accepted. Nothing was changed.")
    answers["by"] = ctx.require(by, "--by WHO", "Their name" if colleague else "Your name")
    answers["purpose"] = ctx.require(purpose, "--purpose TEXT", "Purpose")
    if asking and answers.get("reference") is None:
        if colleague:
            answers["reference"] = ctx.ask("Reference to their own signed agreement")
        elif any(needs_reference(dataset, adopt_only) for dataset in datasets):
            answers["reference"] = ctx.ask("Your agreement, subscription or permission")
        else:
            answers["reference"] = ctx.ask("Reference, such as an approval number (optional)", default="")
    if asking and answers.get("expires") is None:
        question = "Expires on, as YYYY-MM-DD (optional)"
        answers["expires"] = click.prompt(question, "", value_proc=_day, show_default=False, err=True)
    return accept(ctx.workspace, *(dataset.ref for dataset in datasets), adopt_only=adopt_only, **answers)


def _day(typed: str) -> date | None:
    return Day().convert(typed, None, None) if typed.strip() else None


@command("login")
@_SERVICE
@click.option("--username", help="PhysioNet's user name. The password is never an argument.")
@flag("--token", "with_token", help="Read a token instead of a name and password.")
def login(ctx: CommandContext, service: str, username: str | None, with_token: bool) -> None:
    """Test and keep a credential for physionet, huggingface or github.

    It is read from a hidden prompt or, with no terminal, from standard input: a token on one line, or a user
    name and a password on two. It is kept in a secure keyring or, with none, in the encrypted store.

    $ datamgr login physionet
    """
    from datamgr.display.credentials import login_view
    from datamgr.operations.login import SERVICES, login, service_named

    service = service_named(service)
    with_token = with_token or not SERVICES[service].takes_password
    password = token = None
    if ctx.interactive and with_token:
        token = ctx.ask("Token", hidden=True).strip()
    elif ctx.interactive:
        username, password = username or ctx.ask("User name"), ctx.ask("Password", hidden=True)
    else:
        lines = _lines_on_stdin()
        if with_token or (len(lines) == 1 and not username):
            token = lines[0].strip()
        else:
            username, password = (username or lines[0]).strip(), lines[-1]
    result = login(ctx.workspace, service, username=username, password=password, token=token)
    ctx.report(result, login_view)


def _lines_on_stdin() -> list[str]:
    piped = sys.stdin is not None and not sys.stdin.isatty()
    given = sys.stdin.buffer.read(2**16).decode("utf-8-sig", "replace") if piped else ""
    lines = [line for line in given.replace("\r\n", "\n").split("\n") if line]
    if not 1 <= len(lines) <= 2:
        raise UsageError(
            "There is no terminal to ask at, so give a token on standard input, or a user name and a "
            "password on two lines."
        )
    return lines


@command("logout")
@_SERVICE
def logout(ctx: CommandContext, service: str) -> None:
    """Drop a kept credential.

    $ datamgr logout physionet
    """
    from datamgr.display.credentials import logout_view
    from datamgr.operations.login import logout

    ctx.report(logout(ctx.workspace, service), logout_view)


_source = click.option("--source", metavar="ID", help="A mirror in place of the official source.")
_include = repeatable("--include", metavar="GLOB", help="Only the files that match. Repeatable.")
_repin = click.option("--repin", metavar="REASON", help="Take what is there as your own pin, on the record.")


@command("add")
@click.argument("name")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option(
    "--terms",
    metavar="ID",
    help="Such as MIT, CC-BY-4.0, unstated or confidential. By default, the source is asked.",
)
@repeatable("--sha256", metavar="HEX", help="The expected hash: one for each address, in order.")
@dataset_option(
    "--parent", "parents", help="A dataset that it derives from, which passes on its terms. Repeatable."
)
@click.option("--title", help="A title for lists and reports.")
@flag("--evaluation-only", help="It is meant for testing, and never for training.")
def add(ctx: CommandContext, name: str, sources: tuple[str, ...], **details: Any) -> None:
    """Write a recipe to your own catalog. Nothing is fetched.

    SOURCE is the link or DOI that a paper gives, or a local folder. Zenodo, figshare, GitHub, the Hugging
    Face Hub and PhysioNet state a licence; a plain address, Google Drive and a folder need --terms.

    $ datamgr add their-questions https://doi.org/10.5281/zenodo.7655130
    $ datamgr add our-labels ./labels --terms confidential --parent mimic-iv-note
    """
    from datamgr.display.catalog import added_view
    from datamgr.operations.add import add

    added = add(ctx.workspace, name, sources, progress=ctx.progress(), **details)
    ctx.report(added, added_view)


@command("fetch")
@parameters.optional_names_argument
@parameters.suite_option
@_source
@_include
@parameters.connections_option
@_repin
@flag("--refresh", help="Ask the source again, to learn whether files or licence changed.")
@flag("--repair", help="Keep to the source and the part that are held.")
@parameters.journal_options
@parameters.jobs_option
def fetch(ctx: CommandContext, names: tuple[str, ...], suite: str | None, **options: Any) -> None:
    """Get, check and record datasets, and build their derived tables.

    It resumes what was cut short and restores what was damaged. What is held and intact costs no request.

    $ datamgr fetch pubmedqa medbullets
    $ datamgr fetch --suite multimedqa
    $ datamgr fetch mimic-iv-note --include 'note/discharge*'
    $ datamgr fetch jama-clinical-challenge --cookies cookies.txt --limit 10
    """
    from datamgr.catalog.suites import read_suite
    from datamgr.fetching.options import FetchOptions, awaiting_acceptance
    from datamgr.operations.fetch import fetch, fetch_suite

    if not names and suite is None:
        raise click.UsageError("Missing argument 'NAME...'. Name a dataset, or a suite with --suite.")
    members = None if suite is None else read_suite(suite)
    wanted = [*(members.refs if members else ()), *names]
    ask_for_acceptance(ctx, awaiting_acceptance(ctx.workspace, wanted))

    def run() -> "FetchReport":
        with ctx.bars() as progress:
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
@parameters.optional_names_argument
@flag("--all", "everything", help="The whole catalog, held or not.")
def outdated(ctx: CommandContext, names: tuple[str, ...], everything: bool) -> None:
    """Ask sources for newer versions, and whether the files are still there.

    With no NAME, it asks about what is held. It downloads no data, and exits 1 if anything is newer, changed
    or gone.

    $ datamgr outdated --all
    """
    from datamgr.display.fetching import outdated_view
    from datamgr.operations.outdated import outdated

    report = outdated(ctx.workspace, names, everything=everything, progress=ctx.progress())
    ctx.report(report, outdated_view)


@command("adopt")
@parameters.name_argument
@click.argument("path", type=PATH)
@_source
@_include
@_repin
@parameters.jobs_option
def adopt(ctx: CommandContext, name: str, path: Path, **options: Any) -> None:
    """Check and record a copy that you already have, where it lies.

    The files are found under wget's nested folders. Nothing in PATH is ever written or deleted.
    For a journal, PATH is a folder of pages saved from a browser, or a jama_raw.json or .csv.

    $ datamgr adopt mimic-iv-note /data/physionet.org
    """
    from datamgr.fetching.options import FetchOptions
    from datamgr.operations.attest import for_adoption_only
    from datamgr.operations.fetch import adopt
    from datamgr.terms.gate import to_accept

    dataset = ctx.workspace.dataset(name, newest=True)
    ask_for_acceptance(ctx, to_accept(ctx.workspace, [dataset]), adopt_only=for_adoption_only(dataset))
    report = adopt(ctx.workspace, name, path, FetchOptions(**options), ctx.progress())
    _report(ctx, report)


def _report(ctx: CommandContext, report: "FetchReport") -> None:
    """What went wrong goes to standard error, with or without `--json`."""
    from datamgr.display.fetching import fetch_view, problems_view

    ctx.report(report, fetch_view)
    for dataset in report.datasets:
        print_view(problems_view(dataset), stderr=True)
        if dataset.failure:
            ctx.print_error(dataset.failure)

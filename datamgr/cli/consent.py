"""Commands that accept a dataset's terms, and log in to or out of a source."""

import sys
from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

import click

from datamgr.cli.context import CommandContext, command
from datamgr.cli.parameters import Day, name_argument
from datamgr.display.view import print_view
from datamgr.errors import NotAcceptedError, UsageError

if TYPE_CHECKING:
    from datamgr.dataset import Dataset
    from datamgr.operations.attest import Accepted


def _services(*_: object) -> list[str]:
    from datamgr.operations.login import SERVICES

    return list(SERVICES)


_SERVICE = click.argument("service", shell_complete=_services)


@command("accept")
@name_argument
@click.option("--by", metavar="WHO", help="The person who accepts.")
@click.option("--purpose", help="What the data will be used for.")
@click.option("--reference", help="The signed agreement, subscription or approval behind this.")
@click.option("--expires", type=Day(), help="The last day on which it holds.")
@click.option("--adopt-only", is_flag=True, help="Permit adopting a copy, but no download.")
@click.option("--account", metavar="USER", help="Record a colleague's own agreement, for their account.")
def accept(ctx: CommandContext, name: str, **answers: Any) -> None:
    """Record that a person accepts a dataset's terms.

    This signs nothing with the publisher. With --by and --purpose it asks nothing. An acceptance for another
    account is never yours: it only lets `access --sync` give that account the copy.

    \b
    Example:
      datamgr accept cmexam --by "Lab manager" --purpose "Benchmarking" --expires 2030-06-30
    """
    from datamgr.display.terms import accepted_view

    accepted = _accept(ctx, ctx.workspace.dataset(name), **answers)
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
        _accept(ctx, dataset, adopt_only)
        ctx.note(f"{dataset.unambiguous_name}: your acceptance is recorded.")


def _accept(ctx: CommandContext, dataset: "Dataset", adopt_only: bool, **answers: Any) -> "Accepted":
    """`answers` are the options of `accept`. Those that are missing are asked for."""
    from datamgr.display.terms import terms_to_read
    from datamgr.operations.attest import accept, colleague_named, decline, needs_reference

    by, purpose, colleague = (
        answers.get("by"),
        answers.get("purpose"),
        colleague_named(answers.get("account")),
    )
    asking = ctx.interactive and (by is None or purpose is None)
    if asking or (by and purpose):
        print_view(terms_to_read(dataset.name, dataset.terms, adopt_only), stderr=True)
    question = f"Has {colleague.name} accepted these terms?" if colleague else "Do you accept these terms?"
    if asking and not ctx.confirm(question):
        if not colleague:
            decline(ctx.workspace, dataset)
        name = dataset.unambiguous_name
        raise NotAcceptedError(f"{name}: its terms were not accepted. Nothing was changed.")
    answers["by"] = ctx.require(by, "--by WHO", "Their name" if colleague else "Your name")
    answers["purpose"] = ctx.require(purpose, "--purpose TEXT", "Purpose")
    if asking and answers.get("reference") is None:
        if colleague:
            answers["reference"] = ctx.ask("Reference to their own signed agreement")
        elif needs_reference(dataset, adopt_only):
            answers["reference"] = ctx.ask("Your subscription or permission")
        else:
            answers["reference"] = ctx.ask("Reference, such as an approval number (optional)", default="")
    if asking and answers.get("expires") is None:
        question = "Expires on, as YYYY-MM-DD (optional)"
        answers["expires"] = click.prompt(question, "", value_proc=_day, show_default=False, err=True)
    return accept(ctx.workspace, dataset.ref, adopt_only=adopt_only, **answers)


def _day(typed: str) -> date | None:
    return Day().convert(typed, None, None) if typed.strip() else None


@command("login")
@_SERVICE
@click.option("--username", help="PhysioNet's user name. The password is never an argument.")
@click.option("--token", "with_token", is_flag=True, help="Read a token instead of a name and password.")
def login(ctx: CommandContext, service: str, username: str | None, with_token: bool) -> None:
    """Test and keep a credential for physionet, huggingface or github.

    It is read from a hidden prompt or, with no terminal, from standard input: a token on one line, or a user
    name and a password on two. It is kept in a secure keyring or, with none, in the encrypted store.

    \b
    Example:
      datamgr login physionet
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

    \b
    Example:
      datamgr logout physionet
    """
    from datamgr.display.credentials import logout_view
    from datamgr.operations.login import logout

    ctx.report(logout(ctx.workspace, service), logout_view)

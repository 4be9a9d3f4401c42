"""Commands by which a person takes on terms, and gives or withdraws a credential."""

import sys
from datetime import date
from typing import TYPE_CHECKING

import click

from datamgr.cli.face import Face, command
from datamgr.cli.parameters import Day, name_argument
from datamgr.errors import NotAcceptedError, UsageError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from datamgr.operations.accept import Accepted
    from datamgr.workspace.dataset import Dataset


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
def accept(
    face: Face,
    name: str,
    by: str | None,
    purpose: str | None,
    reference: str | None,
    expires: date | None,
    adopt_only: bool,
) -> None:
    """Record that a person accepts a dataset's terms.

    This signs nothing with the publisher. With --by and --purpose it asks nothing.

    \b
    Example:
      datamgr accept cmexam --by "Lab manager" --purpose "Benchmarking" --expires 2030-06-30
    """
    from datamgr.cli.views.consent import render_accepted

    dataset = face.workspace.dataset(name)
    face.report(_accept(face, dataset, by, purpose, reference, expires, adopt_only), render_accepted)


def ask_for_acceptance(face: Face, datasets: "Sequence[Dataset]", *, adopt_only: bool = False) -> None:
    """With no terminal this does nothing, and the operation refuses."""
    for dataset in datasets if face.interactive else ():
        _accept(face, dataset, None, None, None, None, adopt_only)
        face.note(f"{dataset.name}: your acceptance is recorded.")


def _accept(
    face: Face,
    dataset: "Dataset",
    by: str | None,
    purpose: str | None,
    reference: str | None,
    expires: date | None,
    adopt_only: bool,
) -> "Accepted":
    from datamgr.cli.views.consent import render_terms
    from datamgr.operations.accept import accept, decline, terms_to_accept

    terms = terms_to_accept(dataset)
    asking = face.interactive and (by is None or purpose is None)
    if asking or (by and purpose):
        render_terms(dataset, terms, adopt_only)
    if asking and not face.confirm("Do you accept these terms?"):
        decline(face.workspace, dataset)
        raise NotAcceptedError(f"{dataset.name}: its terms were not accepted. Nothing was changed.")
    by = face.require(by, "--by WHO", "Your name")
    purpose = face.require(purpose, "--purpose TEXT", "Purpose")
    if asking and reference is None:
        needed = any(one.needs_reference for one in terms) and not adopt_only
        question = (
            "Your subscription or permission"
            if needed
            else "Reference, such as an approval number (optional)"
        )
        reference = face.ask(question, default=None if needed else "")
    if asking and expires is None:
        expires = click.prompt(
            "Expires on, as YYYY-MM-DD (optional)", "", value_proc=_day, show_default=False, err=True
        )
    return accept(
        face.workspace,
        dataset.ref,
        by=by,
        purpose=purpose,
        reference=reference,
        expires=expires,
        adopt_only=adopt_only,
    )


def _day(typed: str) -> date | None:
    return Day().convert(typed, None, None) if typed.strip() else None


@command("login")
@_SERVICE
@click.option("--username", help="PhysioNet's user name. The password is never an argument.")
@click.option("--token", "with_token", is_flag=True, help="Read a token instead of a name and password.")
def login(face: Face, service: str, username: str | None, with_token: bool) -> None:
    """Test and keep a credential for physionet or huggingface.

    It is read from a hidden prompt or, with no terminal, from standard input: a token on one line, or a user
    name and a password on two. It is kept in a secure keyring or, with none, in the encrypted store.

    \b
    Example:
      datamgr login physionet
    """
    from datamgr.cli.views.consent import render_login
    from datamgr.operations.login import SERVICES, login, service_named

    service = service_named(service)
    with_token = with_token or not SERVICES[service].takes_password
    password = token = None
    if face.interactive and with_token:
        token = face.ask("Token", hidden=True).strip()
    elif face.interactive:
        username, password = username or face.ask("User name"), face.ask("Password", hidden=True)
    else:
        lines = _lines_given()
        if with_token or (len(lines) == 1 and not username):
            token = lines[0].strip()
        else:
            username, password = (username or lines[0]).strip(), lines[-1]
    face.report(
        login(face.workspace, service, username=username, password=password, token=token), render_login
    )


def _lines_given() -> list[str]:
    given = (
        ""
        if sys.stdin is None or sys.stdin.isatty()
        else sys.stdin.buffer.read(2**16).decode("utf-8-sig", "replace")
    )
    lines = [line for line in given.replace("\r\n", "\n").split("\n") if line]
    if not 1 <= len(lines) <= 2:
        raise UsageError(
            "There is no terminal to ask at, so give a token on standard input, or a user name and a "
            "password on two lines."
        )
    return lines


@command("logout")
@_SERVICE
def logout(face: Face, service: str) -> None:
    """Drop a kept credential.

    \b
    Example:
      datamgr logout physionet
    """
    from datamgr.cli.views.consent import render_logout
    from datamgr.operations.login import logout

    face.report(logout(face.workspace, service), render_logout)

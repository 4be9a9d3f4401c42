"""Commands by which a person takes on terms, and gives or withdraws a credential."""

import sys
from collections.abc import Iterator, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

import click

from datamgr.cli.face import Face, command
from datamgr.cli.parameters import Day, name_argument
from datamgr.errors import NotAcceptedError, UsageError

if TYPE_CHECKING:
    from datamgr.dataset import Dataset
    from datamgr.operations.accept import Accepted
    from datamgr.operations.login import LoggedIn, LoggedOut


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
def accept(face: Face, name: str, **answers: Any) -> None:
    """Record that a person accepts a dataset's terms.

    This signs nothing with the publisher. With --by and --purpose it asks nothing. An acceptance for another
    account is never yours: it only lets `access --sync` give that account the copy.

    \b
    Example:
      datamgr accept cmexam --by "Lab manager" --purpose "Benchmarking" --expires 2030-06-30
    """
    accepted = _accept(face, face.workspace.dataset(name), **answers)
    face.report(accepted, _accepted_view)
    face.warn(() if face.as_json else accepted.warnings)


def _accepted_view(accepted: "Accepted") -> Iterator[str]:
    from datamgr.display.terms import describe_acceptance

    yield f"{accepted.name}: accepted by {describe_acceptance(accepted.acceptance)}"
    if accepted.acceptance.affirmation:
        yield f"Recorded with it: {accepted.acceptance.affirmation}"
    if accepted.acceptance.account and not accepted.warnings:
        yield f"No permission changed. To let them in: datamgr access {accepted.acceptance.dataset} --sync"


def ask_for_acceptance(face: Face, datasets: "Sequence[Dataset]", *, adopt_only: bool = False) -> None:
    """With no terminal this does nothing, and the operation refuses."""
    for dataset in datasets if face.interactive else ():
        _accept(face, dataset, adopt_only)
        face.note(f"{dataset.unambiguous_name}: your acceptance is recorded.")


def _accept(
    face: Face,
    dataset: "Dataset",
    adopt_only: bool,
    by: str | None = None,
    purpose: str | None = None,
    reference: str | None = None,
    expires: date | None = None,
    account: str | None = None,
) -> "Accepted":
    from datamgr.display.kit import say
    from datamgr.display.terms import terms_to_read
    from datamgr.operations.accept import accept, colleague_named, decline, needs_reference, terms_to_accept

    colleague = colleague_named(account)
    asking = face.interactive and (by is None or purpose is None)
    if asking or (by and purpose):
        say(terms_to_read(dataset.name, terms_to_accept(dataset), adopt_only), stderr=True)
    question = f"Has {colleague.name} accepted these terms?" if colleague else "Do you accept these terms?"
    if asking and not face.confirm(question):
        if not colleague:
            decline(face.workspace, dataset)
        raise NotAcceptedError(
            f"{dataset.unambiguous_name}: its terms were not accepted. Nothing was changed."
        )
    by = face.require(by, "--by WHO", "Their name" if colleague else "Your name")
    purpose = face.require(purpose, "--purpose TEXT", "Purpose")
    if asking and reference is None and colleague:
        reference = face.ask("Reference to their own signed agreement")
    elif asking and reference is None and needs_reference(dataset, adopt_only):
        reference = face.ask("Your subscription or permission")
    elif asking and reference is None:
        reference = face.ask("Reference, such as an approval number (optional)", default="")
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
        account=account,
    )


def _day(typed: str) -> date | None:
    return Day().convert(typed, None, None) if typed.strip() else None


@command("login")
@_SERVICE
@click.option("--username", help="PhysioNet's user name. The password is never an argument.")
@click.option("--token", "with_token", is_flag=True, help="Read a token instead of a name and password.")
def login(face: Face, service: str, username: str | None, with_token: bool) -> None:
    """Test and keep a credential for physionet, huggingface or github.

    It is read from a hidden prompt or, with no terminal, from standard input: a token on one line, or a user
    name and a password on two. It is kept in a secure keyring or, with none, in the encrypted store.

    \b
    Example:
      datamgr login physionet
    """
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
    result = login(face.workspace, service, username=username, password=password, token=token)
    face.report(result, _login_view)


def _login_view(result: "LoggedIn") -> Iterator[str]:
    place = "the system keyring" if result.kept_in == "keyring" else "the encrypted store"
    proof = "works" if result.tested else "could not be tested"
    yield f"{result.service}: the credential {proof}, and is kept in {place}."
    if result.standing:
        yield result.standing.sentence
    if result.overridden:
        yield "A credential in the environment comes first for as long as that is set."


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
    from datamgr.operations.login import logout

    face.report(logout(face.workspace, service), _logout_view)


def _logout_view(result: "LoggedOut") -> Iterator[str]:
    if result.still_in_keyring:
        yield (
            f"{result.service}: a credential is still in the system keyring, which is locked or out of reach "
            f"here. This home will not use it again. To delete it, run `datamgr logout {result.service}` at "
            "the desktop, or revoke it at the service."
        )
    else:
        outcome = "the credential is dropped" if result.dropped else "no credential was kept"
        yield f"{result.service}: {outcome}."
    if result.still_in_environment:
        yield "There is still a credential in the environment."

"""Views of logins and of the manifest DB's key slots."""

from typing import TYPE_CHECKING

from datamgr.display.blocks import moment, table
from datamgr.display.view import View

if TYPE_CHECKING:
    from datamgr.operations.keys import KeyReport
    from datamgr.operations.login import LoggedIn, LoggedOut


def login_view(result: "LoggedIn") -> View:
    place = "the system keyring" if result.kept_in == "keyring" else "the encrypted store"
    proof = "works" if result.tested else "could not be tested"
    yield f"{result.service}: the credential {proof}, and is kept in {place}."
    if result.standing:
        yield result.standing.sentence
    if result.overridden:
        yield "A credential in the environment comes first for as long as that is set."


def logout_view(result: "LoggedOut") -> View:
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


def slots_view(report: "KeyReport") -> View:
    yield report.message or None
    rows = [[slot.id, slot.kind, moment(slot.created_at), slot.path or ""] for slot in report.slots]
    yield table(["Slot", "Kind", "Made", "File"], rows, wrap=["File"])

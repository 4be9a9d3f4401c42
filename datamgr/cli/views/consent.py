"""How terms, acceptances and logins look."""

from collections.abc import Sequence

from rich.text import Text

from datamgr.catalog.terms import USES, Terms
from datamgr.cli.views.show import describe_acceptance
from datamgr.display.terminal import coloured, fields, heading, paragraph, say, show, text
from datamgr.operations.accept import Accepted
from datamgr.operations.login import LoggedIn, LoggedOut
from datamgr.workspace.dataset import Dataset


def render_terms(dataset: Dataset, terms: Sequence[Terms], adopt_only: bool) -> None:
    for one in terms:
        heading(f"{dataset.name}: {one.title}", stderr=True)
        for words in [one.summary, *(f"- {duty}" for duty in one.duties)]:
            paragraph(words, stderr=True)
        clauses = [(use, one.clause(use)) for use in USES]
        rows = [(use, Text.assemble(coloured(c.verdict), text(f". {c.reason}"))) for use, c in clauses]
        say(stderr=True)
        show(fields(rows), indent=2, stderr=True)
        say(f"\n  This is our summary. The real text: {one.url}" if one.url else "", stderr=True)
        if one.affirmation and not adopt_only:
            paragraph(text(one.affirmation, "bold"), stderr=True)
    say(stderr=True)


def render_accepted(accepted: Accepted) -> None:
    say(f"{accepted.name}: accepted by {describe_acceptance(accepted.acceptance)}")
    if accepted.acceptance.affirmation:
        say(f"Recorded with it: {accepted.acceptance.affirmation}")
    for warning in accepted.warnings:
        say(text(f"Warning: {warning}", "yellow"), stderr=True)


def render_login(result: LoggedIn) -> None:
    place = "the system keyring" if result.kept_in == "keyring" else "the encrypted store"
    proof = "works" if result.tested else "could not be tested"
    say(f"{result.service}: the credential {proof}, and is kept in {place}.")
    if result.overridden:
        say("A credential in the environment is used in its place for as long as that is set.")


def render_logout(result: LoggedOut) -> None:
    say(
        f"{result.service}: "
        + ("the credential is dropped." if result.dropped else "no credential was kept.")
    )
    if result.still_in_environment:
        say("There is still a credential in the environment.")

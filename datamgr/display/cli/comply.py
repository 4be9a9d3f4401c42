"""How verdicts and citations look."""

import textwrap
from typing import TYPE_CHECKING

from datamgr.catalog.verdicts import Decision
from datamgr.display.kit import View, indented, line, plain
from datamgr.display.terms import decision_view

if TYPE_CHECKING:
    from datamgr.operations.basis import BasisRecorded
    from datamgr.operations.check import CheckReport
    from datamgr.operations.cite import Citations


def answers_view(report: "CheckReport") -> View:
    for answer in report.datasets:
        yield from _decided(
            answer.unambiguous_name + (f", table {answer.table}" if answer.table else ""), answer
        )
        if answer.verdict == "unclear":
            yield indented(
                "Unclear terms are not permission. If you get permission in writing, see `datamgr basis`."
            )
        elif not answer.refused and answer.acceptance not in ("accepted", "not needed"):
            yield indented(
                f"First accept its terms ({answer.acceptance}): datamgr accept {answer.unambiguous_name}"
            )
    yield plain("This is our reading of the terms, not legal advice.", "dim")


def basis_view(recorded: "BasisRecorded") -> View:
    yield f"Recorded {recorded.basis.document}, SHA-256 {recorded.basis.document_sha256}. Keep the document."
    basis = recorded.basis
    yield from _decided(
        recorded.name + (f", at {', '.join(basis.hosts)}" if basis.hosts else ""), recorded.decision
    )
    if basis.use == "online-service" and not basis.hosts:
        yield "It names no host, so `datamgr run` still stops this data. To open a host, give --host."


def _decided(subject: str, decision: Decision) -> View:
    yield from decision_view(line(plain(subject, "bold"), f": {decision.use} is "), decision)
    for url in dict.fromkeys(g.url for g in decision.grounds if g.url and g.verdict == decision.verdict):
        yield plain(f"  {url}", "dim")


def bibtex_view(citations: "Citations") -> View:
    # BibTeX starts an entry at any @, even in a comment.
    statement = citations.statement.replace("@", " at ")
    rows = [row for part in statement.splitlines() for row in textwrap.wrap(part, 98) or [""]]
    yield "\n\n".join(filter(None, [citations.bibtex, "\n".join(f"% {row}".rstrip() for row in rows)]))


def citations_view(citations: "Citations") -> View:
    yield "\n\n".join(filter(None, [citations.text, citations.statement]))

"""Terms in plain words, what they permit, where they come from, and who has accepted them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.text import Text
from rich.tree import Tree

from datamgr.catalog.attestations import Acceptance
from datamgr.catalog.lineage import Link
from datamgr.catalog.terms import USES, Terms, Use
from datamgr.catalog.verdicts import Decision
from datamgr.display.blocks import coloured, heading, indented, line, linked, moment, pairs, styled
from datamgr.display.view import View

if TYPE_CHECKING:
    from datamgr.operations.attest import Accepted, BasisRecorded
    from datamgr.operations.check import CheckReport
    from datamgr.operations.show import Details

_VIA = {
    "source": ", same source",
    "content": ", same bytes",
    "recorded": ", as recorded when obtained",
    "rows": ", same rows",
    "folder": ", by the folder that it lies in",
}
HEADINGS: dict[Use, str] = {
    "redistribute": "Share",
    "commercial": "Comm",
    "train": "Train",
    "online-service": "Online",
}
QUESTIONS: dict[Use, str] = {
    "redistribute": "Share it with others",
    "commercial": "Use it commercially",
    "train": "Train a model on it",
    "online-service": "Send it to an online service",
}
ANSWERS = {"allowed": "yes", "conditional": "if", "unclear": "?", "forbidden": "no"}


def terms_to_read(name: str, terms: Sequence[Terms], adopt_only: bool) -> View:
    for one in terms:
        clauses = {use: one.clause(use) for use in USES}
        yield heading(f"{name}: {one.title}")
        yield indented(one.summary, *_duties(one))
        yield ""
        yield indented(pairs((use, line(coloured(c.verdict), f". {c.reason}")) for use, c in clauses.items()))
        yield linked(f"\n  This is our summary. The real text: {one.url}") if one.url else ""
        if one.affirmation and not adopt_only:
            yield indented(styled(one.affirmation, "bold"))
    yield ""


def terms_view(details: "Details") -> View:
    for terms in {link.terms.id: link.terms for link in details.lineage}.values():
        yield heading(f"Terms: {terms.title} ({terms.id})")
        texts = pairs([("Declared", terms.declared), ("Real text", terms.url and linked(terms.url))])
        yield indented(terms.summary, texts, *_duties(terms))


def _duties(terms: Terms) -> list[str]:
    return [f"- {duty}" for duty in terms.duties]


def decision_view(subject: Text, decision: Decision, indent: int = 2) -> View:
    yield line(subject, coloured(decision.verdict))
    yield indented(*decision.reasons, *conditions(decision.conditions), by=indent)


def conditions(texts: Sequence[str]) -> list[str]:
    return [f"Condition: {text}" for text in texts]


def acceptances_view(details: "Details") -> View:
    if details.acceptance != "not needed":
        yield heading(f"Acceptance: {details.acceptance}")
    yield indented(*map(describe_acceptance, details.acceptances))
    for b in details.bases:
        where = f" at {', '.join(b.hosts)}" if b.hosts else ""
        yield indented(f"Written basis for {b.use}{where} from {b.grantor}, until {b.expires}: {b.document}")
    if details.account_acceptances:
        yield heading("Colleagues' acceptances")
        yield indented(*map(describe_acceptance, details.account_acceptances))


def describe_acceptance(acceptance: Acceptance) -> str:
    whose, revoked = f" (account {acceptance.account})" if acceptance.account else "", acceptance.revoked
    parts = [
        f"{acceptance.by}{whose}, {moment(acceptance.at)}, for: {acceptance.purpose}",
        acceptance.reference and f"reference: {acceptance.reference}",
        f"revoked {moment(revoked.at)}: {revoked.reason}"
        if revoked
        else acceptance.expires and f"expires {acceptance.expires}",
        acceptance.adopt_only and "adoption only",
    ]
    return "; ".join(map(str, filter(None, parts)))


def lineage_tree(lineage: Sequence[Link]) -> Tree:
    def label(link: Link) -> Text:
        return line(link.dataset, styled(f"  {link.terms.id}{_VIA.get(link.via, '')}", "dim"))

    root = Tree(label(lineage[0]))
    nodes = {lineage[0].dataset: root}
    for link in lineage[1:]:
        nodes.setdefault(link.dataset, nodes.get(link.child or "", root).add(label(link)))
    return root


def answer(verdict: str) -> Text:
    return coloured(verdict, ANSWERS[verdict])


def answers_view(report: "CheckReport") -> View:
    for answer in report.datasets:
        name = answer.unambiguous_name
        yield from _decided(f"{name}, table {answer.table}" if answer.table else name, answer)
        if answer.verdict == "unclear":
            yield indented(
                "Unclear terms are not permission. If you get permission in writing, see `datamgr basis`."
            )
        elif not answer.refused and answer.acceptance not in ("accepted", "not needed"):
            yield indented(f"First accept its terms ({answer.acceptance}): datamgr accept {name}")
    yield from report.notes
    yield styled("This is our reading of the terms, not legal advice.", "dim")


def basis_view(recorded: "BasisRecorded") -> View:
    yield f"Recorded {recorded.basis.document}, SHA-256 {recorded.basis.document_sha256}. Keep the document."
    basis = recorded.basis
    where = f", at {', '.join(basis.hosts)}" if basis.hosts else ""
    yield from _decided(recorded.name + where, recorded.decision)
    if basis.use == "online-service" and not basis.hosts:
        yield "It names no host, so `datamgr run` still stops this data. To open a host, give --host."


def _decided(subject: str, decision: Decision) -> View:
    yield from decision_view(line(styled(subject, "bold"), f": {decision.use} is "), decision)
    for url in dict.fromkeys(g.url for g in decision.grounds if g.url and g.verdict == decision.verdict):
        yield styled(f"  {url}", "dim")


def accepted_view(accepted: "Accepted") -> View:
    yield f"{accepted.name}: accepted by {describe_acceptance(accepted.acceptance)}"
    if accepted.acceptance.affirmation:
        yield f"Recorded with it: {accepted.acceptance.affirmation}"
    if accepted.acceptance.account and not accepted.warnings:
        yield f"No permission changed. To let them in: datamgr access {accepted.acceptance.dataset} --sync"

"""Terms in plain words, what they permit, where they come from, and who has accepted them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.text import Text
from rich.tree import Tree

from datamgr.catalog.attestations import Acceptance, Basis
from datamgr.catalog.terms import USES, Link, Terms, Use
from datamgr.catalog.verdicts import Decision
from datamgr.display.blocks import coloured, heading, indented, line, linked, moment, pairs, styled
from datamgr.display.view import View

if TYPE_CHECKING:
    from datamgr.operations.attest import Accepted, BasisRecorded
    from datamgr.operations.check import CheckReport
    from datamgr.operations.revoke import Withdrawn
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
        yield indented(one.summary, pairs(_agreement(one)), *_duties(one))
        yield ""
        yield indented(pairs((use, line(coloured(c.verdict), f". {c.reason}")) for use, c in clauses.items()))
        yield linked(f"\n  This is our summary. The real text: {one.url}") if one.url else ""
        if one.affirmation and not adopt_only:
            yield indented(styled(one.affirmation, "bold"))
    yield ""


def terms_view(details: "Details") -> View:
    for terms in {link.terms.id: link.terms for link in details.lineage}.values():
        yield heading(f"Terms: {terms.title} ({terms.id})")
        texts = [("Declared", terms.declared), ("Real text", terms.url and linked(terms.url))]
        yield indented(terms.summary, pairs([*texts, *_agreement(terms)]), *_duties(terms))


def _agreement(terms: Terms) -> list[tuple[str, str | None]]:
    personnel = None if terms.personnel is None else ", ".join(terms.personnel) or "nobody"
    return [("Protocol", terms.protocol), ("Last day", str(terms.expires or "")), ("Personnel", personnel)]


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
    yield indented(*map(describe_basis, details.bases))
    if details.account_acceptances:
        yield heading("Colleagues' acceptances")
        yield indented(*map(describe_acceptance, details.account_acceptances))


def describe_basis(basis: Basis) -> str:
    where, ended = f" at {', '.join(basis.hosts)}" if basis.hosts else "", basis.withdrawn
    until = f"withdrawn {moment(ended.at)} ({ended.reason})" if ended else f"until {basis.expires}"
    return f"Written basis for {basis.use}{where} from {basis.grantor}, {until}: {basis.document}"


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
            yield "  Unclear terms are not permission. If you get permission in writing, see `datamgr basis`."
        elif not answer.refused and answer.acceptance not in ("accepted", "not needed"):
            yield indented(f"First accept its terms ({answer.acceptance}): datamgr accept {name}")
    yield from report.notes
    yield styled("This is our reading of the terms, not legal advice.", "dim")


def basis_view(recorded: "BasisRecorded") -> View:
    yield f"Recorded {recorded.basis.document}, SHA-256 {recorded.basis.document_sha256}. Keep the document."
    yield from recorded.notes
    basis = recorded.basis
    where = f", at {', '.join(basis.hosts)}" if basis.hosts else ""
    yield from _decided(recorded.name + where, recorded.decision)
    if basis.use == "online-service" and not basis.hosts:
        yield "It names no host, so `datamgr run` still stops this data. To open a host, give --host."


def withdrawn_view(withdrawn: "Withdrawn") -> View:
    yield from map(describe_basis, withdrawn.bases)
    for host, decision in withdrawn.decisions.items():
        yield from _decided(f"{withdrawn.name}, at {host}" if host else withdrawn.name, decision)


def _decided(subject: str, decision: Decision) -> View:
    yield from decision_view(line(styled(subject, "bold"), f": {decision.use} is "), decision)
    for url in dict.fromkeys(g.url for g in decision.grounds if g.url and g.verdict == decision.verdict):
        yield styled(f"  {url}", "dim")


def accepted_view(accepted: "Accepted") -> View:
    given = accepted.acceptances
    for one in given:
        yield f"{one.dataset.partition('@')[0]}: accepted by {describe_acceptance(one)}"
    yield from dict.fromkeys(f"Recorded with it: {one.affirmation}" for one in given if one.affirmation)
    yield from accepted.notes
    if not accepted.warnings:
        for ref in dict.fromkeys(one.dataset for one in given if one.account):
            yield f"No permission changed. To let them in: datamgr access {ref} --sync"

"""Terms in plain words, what they permit, where they come from, and who has accepted them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.text import Text
from rich.tree import Tree

from datamgr.catalog.attestations import Acceptance
from datamgr.catalog.lineage import Link
from datamgr.catalog.terms import USES, Terms
from datamgr.catalog.verdicts import Decision
from datamgr.display.kit import View, heading, indented, line, linked, moment, pairs, plain, toned

if TYPE_CHECKING:
    from datamgr.operations.show import Details

_VIA = {"source": ", same source", "content": ", same bytes", "recorded": ", as recorded when obtained"}


def terms_to_read(name: str, terms: Sequence[Terms], adopt_only: bool) -> View:
    for one in terms:
        clauses = {use: one.clause(use) for use in USES}
        yield heading(f"{name}: {one.title}")
        yield indented(one.summary, *_duties(one))
        yield ""
        yield indented(pairs((use, line(toned(c.verdict), f". {c.reason}")) for use, c in clauses.items()))
        yield linked(f"\n  This is our summary. The real text: {one.url}") if one.url else ""
        if one.affirmation and not adopt_only:
            yield indented(plain(one.affirmation, "bold"))
    yield ""


def terms_view(details: "Details") -> View:
    for terms in {link.terms.id: link.terms for link in details.lineage}.values():
        yield heading(f"Terms: {terms.title} ({terms.id})")
        texts = pairs([("Declared", terms.declared), ("Real text", terms.url and linked(terms.url))])
        yield indented(terms.summary, texts, *_duties(terms))


def _duties(terms: Terms) -> list[str]:
    return [f"- {duty}" for duty in terms.duties]


def decision_view(subject: Text, decision: Decision, indent: int = 2) -> View:
    yield line(subject, toned(decision.verdict))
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
        return line(link.dataset, plain(f"  {link.terms.id}{_VIA.get(link.via, '')}", "dim"))

    root = Tree(label(lineage[0]))
    nodes = {lineage[0].dataset: root}
    for link in lineage[1:]:
        nodes.setdefault(link.dataset, nodes.get(link.child or "", root).add(label(link)))
    return root

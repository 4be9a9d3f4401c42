"""Terms in plain words, and who has accepted them."""

from collections.abc import Sequence

from rich.console import RenderableType

from datamgr.catalog.attestations import Acceptance
from datamgr.catalog.terms import USES, Terms, Use
from datamgr.display.parts import bullets, line, linked, pairs, plain, sections, stack, titled, toned, when
from datamgr.operations.show import Details

QUESTIONS: dict[Use, str] = {
    "redistribute": "Share it with others",
    "commercial": "Use it commercially",
    "train": "Train a model on it",
    "online-service": "Send it to an online service",
}


def terms_tab(details: Details) -> RenderableType:
    answers = [
        _answer(use, decision.verdict, decision.reasons, decision.conditions)
        for use, decision in details.permissions.items()
    ]
    bases = [f"{b.use}: from {b.grantor}, until {b.expires} ({b.document})" for b in details.bases]
    return sections(
        *answers,
        *map(_summary, {link.terms.id: link.terms for link in details.lineage}.values()),
        stack(
            line(plain("Acceptance: ", "bold"), toned(details.acceptance)),
            *map(acceptance_view, reversed(details.acceptances)),
        ),
        titled("Written bases", bullets(bases)),
        plain("This is our reading of the terms, and not legal advice.", "dim"),
    )


def terms_to_read(terms: Sequence[Terms]) -> RenderableType:
    blocks: list[RenderableType | None] = []
    for one in terms:
        clauses = [(use, one.clause(use)) for use in USES]
        blocks += [
            _summary(one),
            *(_answer(use, clause.verdict, [clause.reason], clause.conditions) for use, clause in clauses),
        ]
    return sections(*blocks, plain("This is our summary. Accepting signs nothing with the publisher.", "dim"))


def acceptance_view(acceptance: Acceptance) -> RenderableType | None:
    return pairs(
        [
            ("Accepted", f"{when(acceptance.at)} UTC by {acceptance.by}"),
            ("Purpose", acceptance.purpose),
            ("Reference", acceptance.reference),
            ("Expires", str(acceptance.expires or "never")),
            ("Covers", "adoption only" if acceptance.adopt_only else acceptance.affirmation),
        ]
    )


def _summary(terms: Terms) -> RenderableType | None:
    return titled(
        terms.title,
        terms.summary,
        bullets(terms.duties),
        pairs([("Declared", terms.declared), ("Real text", terms.url and linked(terms.url))]),
    )


def _answer(use: Use, verdict: str, reasons: Sequence[str], conditions: Sequence[str]) -> RenderableType:
    return stack(
        line(plain(f"{QUESTIONS[use]}? ", "bold"), toned(verdict)),
        bullets([*reasons, *(f"Condition: {condition}" for condition in conditions)], " "),
    )

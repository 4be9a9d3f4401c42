"""May I? Pure decisions from terms, lineage, acceptances, use and date. Every way out asks here."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Literal, NamedTuple

from pydantic import Field

from datamgr.catalog.attestations import Acceptance, Basis
from datamgr.catalog.base import Result
from datamgr.catalog.config import Rules
from datamgr.catalog.lineage import Link, Via
from datamgr.catalog.terms import VERDICTS, Use, Verdict, refuses, strictest

_INTENT = "This is the authors' intent, not law: training on a test set spoils every later score."
_HOW: dict[Via, str] = {
    "own": "",
    "parent": "inherited from {dataset}, ",
    "source": "the same source as {dataset}, ",
    "content": "the same bytes as {dataset}, ",
    "recorded": "recorded when obtained, from {dataset}, ",
}


class Part(NamedTuple):
    """One table, where a question is not about the whole dataset."""

    table: str
    file: str = ""
    built: bool = False


class Ground(Result):
    """One reason behind a verdict."""

    verdict: Verdict
    kind: Literal["terms", "intent", "organisation", "basis"]
    clause: str
    dataset: str
    via: Via
    terms: str
    url: str | None = None
    conditions: list[str] = Field(default_factory=list)

    @property
    def sentence(self) -> str:
        origins = {"intent": "evaluation only", "organisation": "your organisation's config"}
        origin = _HOW[self.via].format(dataset=self.dataset) + origins.get(self.kind, self.terms)
        return f"{self.clause} ({origin})"


class Decision(Result):
    use: Use
    verdict: Verdict
    reasons: list[str]  # the grounds that set the verdict, as sentences
    conditions: list[str]
    grounds: list[Ground]  # all of them, strictest first
    basis: Basis | None = None

    @property
    def refused(self) -> bool:
        return refuses(self.verdict)


def is_restricted(lineage: Sequence[Link]) -> bool:
    """By the terms alone: a written basis permits one act, and does not make the data open."""
    return refuses(by_terms_alone(lineage, "redistribute"))


def by_terms_alone(lineage: Sequence[Link], use: Use) -> Verdict:
    return strictest(link.terms.clause(use).verdict for link in lineage)


def decide(
    lineage: Sequence[Link],
    use: Use,
    *,
    today: date,
    part: Part | None = None,
    bases: Sequence[Basis] = (),
    rules: Rules | None = None,
) -> Decision:
    """Across a lineage the strictest verdict wins."""
    grounds = [ground for link in lineage for ground in _grounds(link, use, part)]

    own = lineage[0]
    current = [b for b in bases if (b.dataset, b.use) == (own.dataset, use) and not b.expired(today)]
    basis = current[-1] if current else None
    if basis:
        grounds = [_settled(ground, basis) for ground in grounds]

    if rules and use == "redistribute" and not rules.allow_exports:
        grounds.append(_ground(own, "forbidden", "organisation", "No dataset may be exported."))
    if rules and rules.commercial and use != "commercial":
        commercial = decide(lineage, "commercial", today=today, bases=bases)
        if commercial.refused:
            clause = f"Every use here is commercial, which is {commercial.verdict}: {commercial.reasons[0]}"
            grounds.append(_ground(own, commercial.verdict, "organisation", clause))

    grounds.sort(key=lambda ground: -VERDICTS.index(ground.verdict))
    verdict = strictest(ground.verdict for ground in grounds)
    # A parent under the same terms would only say the same thing again.
    deciding = {g.clause: g for g in reversed(grounds) if g.verdict == verdict}
    return Decision(
        use=use,
        verdict=verdict,
        reasons=[ground.sentence for ground in grounds if deciding.get(ground.clause) is ground],
        conditions=[] if refuses(verdict) else list(dict.fromkeys(c for g in grounds for c in g.conditions)),
        grounds=grounds,
        basis=basis if any(ground.kind == "basis" for ground in grounds) else None,
    )


def evaluation_parts(lineage: Sequence[Link]) -> list[str]:
    """The dataset's own tables (or files, where no table is named) that are for testing only."""
    mine = [link for link in lineage if _describes_own_tables(link, lineage[0].dataset)]
    return list(dict.fromkeys(n for link in mine for n in link.evaluation_tables or link.evaluation_files))


def _describes_own_tables(link: Link, dataset: str) -> bool:
    return link.via == "own" or (link.via != "parent" and link.child == dataset)


def _ground(
    link: Link,
    verdict: Verdict,
    kind: Literal["terms", "intent", "organisation"],
    clause: str,
    conditions: Sequence[str] = (),
    url: str | None = None,
) -> Ground:
    return Ground(
        verdict=verdict,
        kind=kind,
        clause=clause,
        dataset=link.dataset,
        via=link.via,
        terms=link.terms.id,
        url=url,
        conditions=list(conditions),
    )


def _grounds(link: Link, use: Use, part: Part | None) -> Iterator[Ground]:
    clause = link.terms.clause(use)
    url = clause.read_at or link.terms.url
    yield _ground(link, clause.verdict, "terms", clause.reason, clause.conditions, url)

    if (
        use == "redistribute"
        and link.terms.unchanged_only
        and ((part and part.built) or link.via == "parent")
    ):
        text = "Only unchanged copies may be passed on, and this is derived from the original."
        yield _ground(link, "forbidden", "terms", text, url=url)

    if use != "train":
        return
    tested = link.evaluation_tables or link.evaluation_files
    if link.evaluation_only:
        yield _ground(link, "forbidden", "intent", f"The dataset is meant for testing only. {_INTENT}")
    elif part and link.via != "parent":
        if part.table in link.evaluation_tables or part.file in link.evaluation_files:
            yield _ground(link, "forbidden", "intent", f"{part.table} is meant for testing only. {_INTENT}")
    elif tested:
        names = ", ".join(tested)
        text = f"Meant for testing only: {names}. {_INTENT}"
        yield _ground(link, "conditional", "intent", text, [f"do not train on {names}"])


def _settled(ground: Ground, basis: Basis) -> Ground:
    if ground.verdict != "unclear" or ground.terms not in basis.terms:
        return ground
    clause = (
        f"Unclear in the terms, and settled by a written basis from {basis.grantor} until {basis.expires}."
    )
    condition = f"keep within the written basis from {basis.grantor} ({basis.document})"
    return ground.model_copy(
        update={"verdict": "conditional", "kind": "basis", "clause": clause, "conditions": [condition]}
    )


AcceptanceState = Literal["not needed", "accepted", "missing", "expired", "terms changed"]


def acceptance_state(
    lineage: Sequence[Link], acceptances: Sequence[Acceptance], today: date
) -> tuple[AcceptanceState, Acceptance | None]:
    """Judged by the dataset's latest acceptance, which covers its whole lineage.

    With none of its own, terms that it only inherits may have been accepted for the ancestor instead.
    """
    latest = {acceptance.dataset: acceptance for acceptance in acceptances}
    own = latest.get(lineage[0].dataset)
    if own and own.expired(today):
        return "expired", own
    binding = [link for link in lineage if link.terms.needs_acceptance]
    if not binding and not own:
        return "not needed", None
    relied_on = own
    for link in binding:
        acceptance = own or latest.get(link.dataset)
        if acceptance is None:
            return "missing", None
        if acceptance.expired(today):
            return "expired", acceptance
        if acceptance.fingerprints.get(link.terms.id) != link.terms.fingerprint:
            return "terms changed", acceptance
        if relied_on is None or acceptance.adopt_only:
            relied_on = acceptance
    return "accepted", relied_on

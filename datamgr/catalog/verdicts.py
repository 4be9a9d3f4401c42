"""What a lineage's terms say by themselves, and the shape of the gate's answers."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from datamgr.catalog.attestations import Acceptance, Basis
from datamgr.catalog.base import Result
from datamgr.catalog.terms import USES, Link, Use, Verdict, Via, refuses, strictest

AcceptanceState = Literal["not needed", "accepted", "missing", "expired", "revoked", "terms changed"]
_HOW: dict[Via, str] = {
    "own": "",
    "parent": "inherited from {dataset}, ",
    "source": "the same source as {dataset}, ",
    "content": "the same bytes as {dataset}, ",
    "recorded": "recorded when obtained, from {dataset}, ",
    "rows": "rows of {dataset} were found in it, or what a run made of them, ",
    "folder": "by the folder that {dataset} lies in, ",
}


class Part(NamedTuple):
    """One table, where a question is not about the whole dataset."""

    table: str
    file: str = ""
    built: bool = False


class Ground(Result):
    """One reason behind a verdict."""

    verdict: Verdict
    kind: Literal["terms", "intent", "organisation", "basis", "acceptance"]
    clause: str
    dataset: str
    via: Via
    terms: str
    url: str | None = None
    conditions: list[str] = []
    trace: str | None = None

    @property
    def sentence(self) -> str:
        if self.kind == "acceptance":
            return self.clause
        origins = {"intent": "evaluation only", "organisation": "your organisation's config"}
        origin = _HOW[self.via].format(dataset=self.dataset) + origins.get(self.kind, self.terms)
        if self.trace and refuses(self.verdict):
            origin += f"; if that is mistaken, say why: datamgr false-alarm allow {self.trace} --reason TEXT"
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

    @property
    def refusals(self) -> list[Ground]:
        return [ground for ground in self.grounds if refuses(ground.verdict)]


class Entitlement(NamedTuple):
    """Whether one account may read a dataset."""

    state: AcceptanceState
    relied_on: list[Acceptance]  # that account's alone, the soonest to end first
    refusal: str | None  # why it may not be given access


def is_restricted(lineage: Sequence[Link]) -> bool:
    """By the terms alone: a written basis permits one act, and does not make the data open."""
    return refuses(by_terms_alone(lineage, "redistribute"))


def by_terms_alone(lineage: Sequence[Link], use: Use) -> Verdict:
    return strictest(link.terms.clause(use).verdict for link in lineage)


def limits_a_use(lineage: Sequence[Link]) -> bool:
    return any(refuses(link.terms.clause(use).verdict) for link in lineage for use in USES)


def has_test_rows(lineage: Sequence[Link]) -> bool:
    return any(link.evaluation_only for link in lineage) or bool(evaluation_parts(lineage))


def evaluation_parts(lineage: Sequence[Link]) -> list[str]:
    """The dataset's own tables (or files, where no table is named) that are for testing only."""
    mine = [link for link in lineage if _describes_own_tables(link, lineage[0].dataset)]
    return list(dict.fromkeys(n for link in mine for n in link.evaluation_tables or link.evaluation_files))


def _describes_own_tables(link: Link, dataset: str) -> bool:
    return link.via != "parent" and (link.child or link.dataset) == dataset

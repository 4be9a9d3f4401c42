"""`list`: every dataset and its state, without reading its files or their records."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from datamgr.catalog.attestations import EXPIRES_SOON
from datamgr.catalog.base import DatasetResult, Result
from datamgr.catalog.origins import Role
from datamgr.catalog.pins import OverallEvidence
from datamgr.catalog.suites import SuiteStanding, read_suite, suite_standing
from datamgr.catalog.terms import CREDENTIALED, USES, Use, Verdict
from datamgr.catalog.verdicts import AcceptanceState
from datamgr.dataset import Dataset
from datamgr.sharing import has_unaccepted_reader
from datamgr.store.holdings import Upstream
from datamgr.tables.records import distinct_rows
from datamgr.tables.staleness import stale_builds
from datamgr.terms.gate import acceptance, decision
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import licence_changes

State = Literal["changed", "stale", "partial", "verified", "superseded", "not held"]  # the worst first
Access = Literal["open", "accept", "credentialed", "subscription", "local", "by hand"]
UNACCEPTED_READER = "a reader has no acceptance in force"
OPEN_INCIDENT = "an incident is open"


class DatasetSummary(DatasetResult):
    title: str
    held: bool  # all of it, or all of the part that was asked for
    state: State
    removed: bool = False  # not held, and it once was
    access: Access
    evidence: OverallEvidence  # for the recipe's hashes and counts
    about: Annotated[str, Field(exclude=True)] = ""  # more words that a search finds it by
    terms: str
    restricted: bool
    acceptance: AcceptanceState
    verdicts: dict[Use, Verdict]
    rows: int | None = None  # in every table that is not built
    distinct_rows: int | None = None  # with tables that repeat others counted once
    bytes: int | None = None
    extent: str | None = None
    source: str | None = None
    source_role: Role | None = None
    verified_at: datetime | None = None  # by `verify`, reading every byte
    checked_at: datetime | None = None  # by any command
    upstream: Upstream | None = None  # the last answer of `outdated`
    flags: list[str]  # true of the copy, and no fault
    attention: list[str]  # what somebody should see to

    def is_found_by(self, search: str) -> bool:
        """Every word must occur, in any letter case, with or without its hyphens."""
        facts = [self.ref, self.title, self.about, self.state, self.access, self.terms, self.evidence]
        facts += [*self.flags, *self.attention, "attention" if self.attention else ""]
        facts += ["removed"] if self.removed else []
        text = " ".join(facts).casefold().replace("-", "")
        return all(word in text for word in search.casefold().replace("-", "").split())


class Overview(Result):
    datasets: list[DatasetSummary]
    problems: list[str]  # catalog files that could not be read
    search: str | None = None
    suite: SuiteStanding | None = None


def searched(datasets: Iterable[DatasetSummary], search: str) -> list[DatasetSummary]:
    """The dataset of that very name comes first, then those whose names start so."""
    name = search.strip().casefold()
    found = [one for one in datasets if one.is_found_by(search)]
    found.sort(key=lambda one: not one.name.casefold().startswith(name))
    return sorted(found, key=lambda one: name not in (one.name.casefold(), one.ref.casefold()))


def overview(
    workspace: Workspace, *, held_only: bool = False, search: str | None = None, suite: str | None = None
) -> Overview:
    datasets, problems = workspace.everything()
    members = None
    if suite is not None:
        chosen, by_ref = read_suite(suite), {dataset.ref: dataset for dataset in datasets}
        datasets = [by_ref[ref] for ref in chosen.refs if ref in by_ref]
        whole = [d.ref for d in datasets if d.has_usual_part and state_of(workspace, d) != "changed"]
        members = suite_standing(chosen, whole)
    shown = (summary_of(workspace, dataset) for dataset in datasets if dataset.holding or not held_only)
    found = searched(shown, search or "")
    return Overview(datasets=found, problems=problems, search=search, suite=members)


def summary_of(workspace: Workspace, dataset: Dataset) -> DatasetSummary:
    holding, state = dataset.holding, state_of(workspace, dataset)
    accepted, latest = acceptance(workspace, dataset)
    attention: list[str] = [] if state in ("not held", "verified", "superseded") else [state]
    if accepted in ("expired", "revoked", "terms changed") or (holding and accepted == "missing"):
        attention.append(accepted if accepted == "terms changed" else f"acceptance {accepted}")
    elif latest and latest.expires and latest.expires - workspace.today <= EXPIRES_SOON:
        attention.append(f"acceptance expires {latest.expires}")
    if holding and has_unaccepted_reader(workspace, dataset):
        attention.append(UNACCEPTED_READER)
    if holding and licence_changes(workspace, dataset):
        attention.append("licence text changed")
    if any(one.open and one.ref == dataset.ref for one in workspace.store.incidents.all()):
        attention.append(OPEN_INCIDENT)
    upstream = workspace.upstream(dataset)
    flags = {
        "part": holding and holding.include,
        "mirror": holding and holding.source_role != "official",
        "repinned": holding and holding.repins,
        "licence conflict": holding and holding.licence_conflict,
        "in place": holding and holding.folder,
        "newer version": upstream and upstream.status == "newer",
        "changed at source": upstream and upstream.status == "changed",
        "gone from source": upstream and upstream.status == "gone",
    }
    return DatasetSummary(
        **dataset.names,
        title=dataset.recipe.title,
        held=bool(holding and holding.complete),
        state=state,
        removed=not holding and dataset.ref in workspace.store.deletions.datasets(),
        access=_access(dataset),
        evidence=dataset.pins.overall_evidence(dataset.recipe),
        about=dataset.recipe.description,
        terms=dataset.lineage[0].terms.id,
        restricted=dataset.restricted,
        acceptance=accepted,
        verdicts={use: decision(workspace, dataset, use).verdict for use in USES},
        distinct_rows=distinct_rows(workspace, dataset),
        **dataset.held_facts("rows", "bytes", "extent", "source", "source_role", "verified_at"),
        checked_at=holding.checked.at if holding and holding.checked else None,
        upstream=upstream,
        flags=[flag for flag, applies in flags.items() if applies],
        attention=attention,
    )


def state_of(workspace: Workspace, dataset: Dataset) -> State:
    holding = dataset.holding
    if holding is None:
        return "not held"
    if dataset.superseded:
        return "superseded"
    if holding.checked and holding.checked.problems:
        return "changed"
    if not holding.complete or holding.checked is None:
        return "partial"
    return "stale" if stale_builds(workspace, dataset) else "verified"


def _access(dataset: Dataset) -> Access:
    terms = [link.terms for link in dataset.binding]
    if not dataset.recipe.official.downloads:
        return "by hand" if dataset.recipe.official.by_hand else "local"
    if dataset.recipe.journal:
        return "subscription"
    if any(one.id == CREDENTIALED for one in terms):
        return "credentialed"
    return "accept" if any(one.needs_acceptance or one.needs_reference for one in terms) else "open"

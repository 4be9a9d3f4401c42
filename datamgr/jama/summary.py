"""What is known of each article of a journal's dataset, and of how much of it is held. Never its text."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from datamgr.catalog.base import Result
from datamgr.catalog.jama import CASES, CASES_FILE
from datamgr.catalog.tables import Layout
from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError
from datamgr.jama.cases import FIELDS, Flag, State, digest, reader_digest
from datamgr.store.holdings import Repin
from datamgr.store.records import Records
from datamgr.words import counted, first_few
from datamgr.workspace import Workspace

CASE_PREFIX = "case "  # before its id, in a finding's path and in the repin of a withdrawn article
SAVED_PAGE, RAW = "saved page", "jama_raw"


class ArticleRecord(Result):
    id: int | None  # None where the link list no longer has it
    number: int
    link: str
    state: State | Literal["not fetched"] = "not fetched"
    detail: str = ""
    attempts: int = 0
    at: datetime | None = None  # when its page was obtained
    via: str | None = None  # a transport, SAVED_PAGE or RAW
    reference: str | None = None  # the licence that was named when it was obtained
    kept: str | None = None  # the path of its page
    reader: str | None = None  # a digest of the parser and selectors that last read that page
    digest: str | None = None
    line_sha256: str | None = None  # of its line in `cases`
    flags: list[Flag] = Field(default_factory=list)
    has_image: bool | None = None


def article_records(workspace: Workspace) -> Records[ArticleRecord]:
    """Keyed by the publisher's number."""
    return Records(workspace.store.db, "article", ArticleRecord)


def listed_articles(workspace: Workspace, dataset_ref: str) -> list[ArticleRecord]:
    records = (record for record in article_records(workspace).all(dataset_ref) if record.id is not None)
    return sorted(records, key=lambda record: record.id or 0)


def case_digests(workspace: Workspace, dataset_ref: str) -> dict[str, str]:
    """By the list's id. A case has the same digest whether it was fetched or adopted."""
    return {str(r.id): r.digest for r in listed_articles(workspace, dataset_ref) if r.digest}


def is_withdrawal(repin: Repin) -> bool:
    return repin.sha256 is None and repin.path.startswith(CASE_PREFIX)


def withdrawn(workspace: Workspace, dataset_ref: str) -> dict[str, str]:
    """The reason for each id that was acknowledged as withdrawn."""
    repins = (repin for repin in workspace.store.repins.all(dataset_ref) if is_withdrawal(repin))
    return {repin.path.removeprefix(CASE_PREFIX): repin.reason for repin in repins}


def locked_cases(workspace: Workspace, dataset_ref: str) -> dict[str, object]:
    """The keys of a lock file's entry, all empty for any other dataset."""
    return {
        "cases": case_digests(workspace, dataset_ref),
        "withdrawn": dict(sorted(withdrawn(workspace, dataset_ref).items(), key=lambda case: int(case[0]))),
        "from_jama_raw": any(r.digest and r.via == RAW for r in listed_articles(workspace, dataset_ref)),
    }


def case_digests_in(folder: Path) -> dict[str, str]:
    """As `case_digests`, from a journal's data folder alone."""
    from datamgr.formats import read_rows

    file = folder / CASES_FILE
    if not file.is_file():
        return {}
    digests: dict[str, str] = {}
    for number, row in enumerate(read_rows(file, Layout(format="jsonl")), 1):
        case_id = row.get("id")
        if not isinstance(case_id, int) or not all(isinstance(row.get(name), str) for name in FIELDS):
            raise CheckFailedError(f"{file}: row {number} is not a case. Build the table again.")
        if str(case_id) in digests:
            raise CheckFailedError(f"{file}: row {number} repeats case {case_id}. Build the table again.")
        digests[str(case_id)] = digest(row)
    return digests


class Problem(Result):
    """An article that gave no case, or a flagged one."""

    id: int
    link: str
    state: str
    detail: str
    flags: list[Flag]


class JournalSummary(Result):
    listed: int
    obtained: int
    complete: bool  # every article gave a case, or is acknowledged as withdrawn
    extent: str
    states: dict[str, int]
    via: dict[str, int]
    first_retrieved: date | None  # of the fetched cases: when an adopted one was retrieved is not known
    last_retrieved: date | None
    licences: list[str]  # the references in force when the cases were obtained
    with_images: int
    images_left_out: bool = False
    facts: dict[str, str]  # the four, as they are shown
    problems: list[Problem]

    def by_problem(self) -> dict[str, list[int]]:
        cases: dict[str, list[int]] = {}
        for problem in self.problems:
            kinds: Sequence[str] = problem.flags
            for kind in kinds or [problem.state]:
                cases.setdefault(kind, []).append(problem.id)
        return cases


def extent(obtained: int, listed: int) -> str:
    return f"{obtained:,} of {listed:,} cases"


def ids(cases: Sequence[int]) -> str:
    return f"{'cases' if len(cases) > 1 else 'case'} {first_few(cases, 20)}"


def summarise(workspace: Workspace, dataset: Dataset) -> JournalSummary | None:
    """None unless it is a journal's, with its link list held."""
    records = listed_articles(workspace, dataset.ref) if dataset.recipe.journal else []
    if not records:
        return None
    reasons = withdrawn(workspace, dataset.ref)
    cases = [record for record in records if record.state == "ok"]
    problems = [_problem(r, reasons.get(str(r.id))) for r in records if r.state != "ok" or r.flags]
    states = Counter({"ok": len(cases)}) + Counter(p.state for p in problems if p.state != "ok")
    held = extent(len(cases), len(records))
    if states["withdrawn"]:
        held += f", {states['withdrawn']:,} withdrawn"
    fetched = [r.at.date() for r in cases if r.at and r.via not in (SAVED_PAGE, RAW)]
    adopted = [r.at.date() for r in cases if r.at and r.via in (SAVED_PAGE, RAW)]
    dates = [_span(fetched)] if fetched else []
    if adopted:
        dates.append(f"not known for {counted(len(adopted), 'case')} adopted {_span(adopted)}")
    licences = list(dict.fromkeys(record.reference for record in cases if record.reference))
    unlicensed = sum(record.reference is None for record in cases)
    images = Counter(record.has_image for record in cases)
    of_images = _cases_if_any("an image in", images[True]) + _cases_if_any("not known for", images[None])
    return JournalSummary(
        listed=len(records),
        obtained=len(cases),
        complete=bool(cases) and len(cases) + states["withdrawn"] == len(records),
        extent=held,
        states=states,
        via=Counter(str(record.via) for record in cases),
        first_retrieved=min(fetched, default=None),
        last_retrieved=max(fetched, default=None),
        licences=licences,
        with_images=images[True],
        facts={
            "Retrieved": "; ".join(dates) or "nothing yet",
            "Cases": held,
            "Licence": "; ".join([*licences, *_cases_if_any("none named for", unlicensed)]) or "nothing yet",
            "Images": "; ".join(["no case is left out for having one", *of_images]),
        },
        problems=problems,
    )


def stale_cases(workspace: Workspace, dataset: Dataset) -> dict[str, str]:
    """As `stale_builds`, for the table that the pages become."""
    journal, tables = dataset.recipe.journal, workspace.store.tables
    cases = tables.get(dataset.ref, CASES) if journal else None
    if journal is None or cases is None or cases.build is None:
        return {}
    links = tables.get(dataset.ref, journal.links)
    if links is None or links.file_sha256 != cases.build.inputs.get("links"):
        return {CASES: "the link list has changed since it was built"}
    if cases.build.settings.get("reader") != reader_digest(journal):
        return {CASES: "the parser or the recipe's selectors have changed since it was built"}
    return {}


def advice_on_articles(name: str, kinds: Collection[str], adopting: bool) -> str | None:
    """What to do about findings of these kinds."""
    rest = "Adopt more pages when you have them" if adopting else "A later run asks only for the rest"
    lines = {
        "incomplete": f"What is held is kept. {rest}; `datamgr show {name} --json` has the links.",
        "layout-changed": "Pages in a changed layout are kept. Once the selector is mended in a copy of the "
        "recipe, they are read again with no new request.",
        "gone": f"If the journal has withdrawn those that are gone, run: datamgr fetch {name} --repin REASON",
    }
    return "\n".join(line for kind, line in lines.items() if kind in kinds) or None


def _problem(record: ArticleRecord, withdrawal: str | None) -> Problem:
    state, detail = ("withdrawn", withdrawal) if withdrawal is not None else (record.state, record.detail)
    return Problem(id=record.id or 0, link=record.link, state=state, detail=detail, flags=record.flags)


def _span(days: Sequence[date]) -> str:
    return " to ".join(map(str, sorted({min(days), max(days)})))


def _cases_if_any(what: str, count: int) -> list[str]:
    return [f"{what} {counted(count, 'case')}"] if count else []

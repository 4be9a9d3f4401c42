"""What is known of each article of a journal's dataset. Never its text."""

from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from datamgr.catalog.base import Result
from datamgr.catalog.jama import CASES_FILE
from datamgr.catalog.tables import Layout
from datamgr.errors import CheckFailedError
from datamgr.jama.cases import FIELDS, Flag, State, digest
from datamgr.store.holdings import Repin
from datamgr.store.records import Records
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

"""How a fetch or an adoption ended."""

from typing import Any, Self

from pydantic import ConfigDict, Field, computed_field

from datamgr.catalog.base import DatasetResult, Result, WithExitStatus
from datamgr.catalog.origins import Role
from datamgr.catalog.suites import SuiteStanding
from datamgr.errors import CheckFailedError, DatamgrError
from datamgr.jama.summary import JournalSummary
from datamgr.store.holdings import TableRecord
from datamgr.tables.compare.result import UPSTREAM, TableDiff, differences, tally
from datamgr.workspace.findings import Finding


class TableCount(Result):
    name: str
    file: str
    rows: int | None
    blank_rows: int = 0
    oddities: dict[str, list[int]] = {}

    @classmethod
    def of(cls, table: TableRecord) -> Self:
        oddities = table.build.oddities if table.build else {}
        return cls(
            name=table.name, file=table.file, rows=table.rows, blank_rows=table.blank_rows, oddities=oddities
        )


class Obtained(DatasetResult):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    source: str
    source_role: Role = "official"
    held: bool = False
    folder: str | None = None
    in_place: bool = False
    kept_earlier: bool = False  # a copy from another source or folder, which this was to replace
    extent: str | None = None
    files: int = 0
    bytes: int = 0
    downloaded: int = 0
    downloaded_bytes: int = 0
    restored: list[str] = []
    repinned: list[str] = []
    built: list[str] = []
    table_count: int = 0
    tables: list[TableCount] = []
    findings: list[Finding] = []
    warnings: list[str] = []
    changes: list[TableDiff] = []  # met by a refresh; `official` is the held file
    advice: str | None = None  # what to do about the findings
    journal: JournalSummary | None = None
    failure: DatamgrError | None = Field(default=None, exclude=True)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def error(self) -> dict[str, Any] | None:
        return self.failure.describe() if self.failure else None

    @property
    def changed_rows(self) -> list[str]:
        return [
            f"{table.name}: {words}"
            for table in self.changes
            for words in (", ".join(tally([table], UPSTREAM)), *differences(table, UPSTREAM))
        ]

    @property
    def exit_status(self) -> int:
        return self.failure.exit_status if self.failure else int(bool(self.findings))


class FetchReport(WithExitStatus):
    datasets: list[Obtained]
    suite: SuiteStanding | None = None

    @property
    def exit_status(self) -> int:
        return max((dataset.exit_status for dataset in self.datasets), default=0)

    def raise_if_failed(self) -> None:
        if not self.ok:
            worst = max(self.datasets, key=lambda dataset: dataset.exit_status)
            lines = [finding.sentence for finding in worst.findings]
            raise worst.failure or CheckFailedError(
                "\n".join(filter(None, [*lines, *worst.changed_rows, worst.advice]))
            )

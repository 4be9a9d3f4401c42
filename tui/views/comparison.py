"""How a mirror differs from the official copy, in counts and row numbers."""

from rich.console import RenderableType

from datamgr.display.parts import MOST_LINES, bullets, columns, figure, sections, warnings
from datamgr.operations.diff.diff import COUNTS, DiffReport
from datamgr.operations.diff.tables import TableDiff
from datamgr.words import describe_rows

_HEADINGS = ["Table", ">Same", ">Changed", ">Only official", ">Only mirror", ">Blank"]


def comparison_view(report: DiffReport) -> RenderableType:
    rows = [
        [table.name, *(figure(getattr(table, count)) if table.compared else "-" for count in COUNTS)]
        for table in report.tables[:MOST_LINES]
    ]
    absent = [f"{name}: not compared, as this mirror does not have it." for name in report.not_mirrored]
    return sections(
        columns(_HEADINGS, rows),
        bullets([f"{table.name}: {remark}" for table in report.tables for remark in _remarks(table)]),
        warnings(absent + report.notes),
    )


def _remarks(table: TableDiff) -> list[str]:
    numbers = {
        "changed": [official for official, _ in table.rows.changed],
        "only_official": table.rows.only_official,
        "only_mirror": table.rows.only_mirror,
    }
    where = [
        f"{COUNTS[kind]}, {'including ' * (len(rows) < getattr(table, kind))}{describe_rows(rows)}"
        for kind, rows in numbers.items()
        if rows
    ]
    return [*filter(None, [table.problem]), *where, *table.notes]

"""How a mirror differs from the official copy, or one version from another, in counts and row numbers."""

from collections.abc import Sequence

from datamgr.display.blocks import coloured, figure, indented, line, styled, table
from datamgr.display.view import View
from datamgr.operations.diff import DiffReport, VersionsReport
from datamgr.tables.compare.result import MIRROR, Sides, TableDiff, differences, listed


def versions_view(report: VersionsReport) -> View:
    first, second = sides = report.sides
    yield line(styled(first, "bold"), " and ", styled(second, "bold"))
    yield from _tables(report.tables, sides, ("first", "second"))
    yield from (styled(note, "yellow") for note in report.notes)
    yield coloured("ok" if report.ok else "failed", report.summary)


def diff_view(report: DiffReport) -> View:
    mirror = f"{report.address} at {report.revision[:12]}" if report.revision else report.address
    yield line(styled(report.name, "bold"), f" {report.version}: the official copy and {mirror}")
    yield from _tables(report.tables, MIRROR, ("official", "mirror"))
    unlisted = "Not compared: the recipe does not list it among this mirror's tables."
    yield from (styled(f"{name}: {unlisted}", "yellow") for name in report.not_mirrored)
    yield from (styled(note, "yellow") for note in report.notes)
    yield coloured("ok" if report.ok else "failed", report.summary)


def _tables(tables: Sequence[TableDiff], sides: Sides, headings: tuple[str, str]) -> View:
    columns = ["Table", ">Same", ">Changed", *(f">Only {heading}" for heading in headings), ">Blank"]
    counts = [[t.name, *(figure(getattr(t, k)) if t.compared else "-" for k in sides.counts)] for t in tables]
    yield indented(table(columns, counts, wrap=["Table"]))
    for one in tables:
        for words in differences(one, sides):
            yield line(f"{one.name}: ", styled(words, "red"))
        blank = zip(sides, (one.rows.blank_official, one.rows.blank_mirror), strict=True)
        remarks = [listed(f"Blank in {whose}", rows, len(rows)) for whose, rows in blank if rows]
        yield from (styled(f"{one.name}: {words}", "dim") for words in [*remarks, *one.notes])

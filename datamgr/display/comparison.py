"""How a mirror differs from the official copy, in counts and row numbers."""

from collections.abc import Callable, Iterator, Sequence

from datamgr.display.kit import View, figure, indented, line, plain, table, toned
from datamgr.operations.diff.diff import COUNTS, DiffReport
from datamgr.operations.diff.tables import TableDiff

_COLUMNS = ["Table", ">Same", ">Changed", ">Only official", ">Only mirror", ">Blank"]
_MOST_ROWS = 10
Wording = Callable[
    [str, Sequence[object], int], str
]  # of a kind of difference, its first rows, and their number


def _listed(what: str, rows: Sequence[object], count: int) -> str:
    more = ", ..." if count > _MOST_ROWS else ""
    return f"{what}: row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:_MOST_ROWS]))}{more}"


def diff_view(report: DiffReport) -> View:
    yield from comparison_view(report)
    yield toned("ok" if report.ok else "failed", report.summary)


def comparison_view(report: DiffReport, wording: Wording = _listed) -> View:
    revision = f" at {report.revision[:12]}" if report.revision else ""
    yield line(
        plain(report.name, "bold"), f" {report.version}: the official copy and {report.address}{revision}"
    )
    counts = [
        [t.name, *(figure(getattr(t, key)) if t.compared else "-" for key in COUNTS)] for t in report.tables
    ]
    yield indented(table(_COLUMNS, counts, wrap=["Table"]))
    for one in report.tables:
        for words in _differences(one, wording):
            yield line(f"{one.name}: ", plain(words, "red"))
        blank = {"official copy": one.rows.blank_official, "mirror": one.rows.blank_mirror}
        remarks = [_listed(f"Blank in the {whose}", rows, len(rows)) for whose, rows in blank.items() if rows]
        yield from (plain(f"{one.name}: {words}", "dim") for words in [*remarks, *one.notes])
    for name in report.not_mirrored:
        yield plain(
            f"{name}: Not compared: the recipe does not list it among this mirror's tables.", "yellow"
        )
    yield from (plain(note, "yellow") for note in report.notes)


def _differences(one: TableDiff, wording: Wording) -> Iterator[str]:
    if one.problem:
        yield one.problem if one.compared else f"Could not be compared. {one.problem}"
    if one.changed:
        yield wording(
            "Changed", [a if a == b else f"{a} (mirror {b})" for a, b in one.rows.changed], one.changed
        )
    if one.only_official:
        yield wording("Only in the official copy", one.rows.only_official, one.only_official)
    if one.only_mirror:
        yield wording("Only in the mirror", one.rows.only_mirror, one.only_mirror)

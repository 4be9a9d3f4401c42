"""How the end of a `diff` looks."""

from collections.abc import Iterator, Sequence

from datamgr.display.terminal import coloured, number, say, show, table, text
from datamgr.operations.diff.diff import COUNTS, DiffReport
from datamgr.operations.diff.tables import TableDiff

_COLUMNS = ["Same", "Changed", "Only official", "Only mirror", "Blank"]
_MOST_ROWS = 10


def render_diff(report: DiffReport) -> None:
    revision = f" at {report.revision[:12]}" if report.revision else ""
    say(text(report.name, "bold"), f" {report.version}: the official copy and {report.address}{revision}")
    if report.tables:
        rows = [
            [t.name, *(number(getattr(t, key)) if t.compared else "-" for key in COUNTS)]
            for t in report.tables
        ]
        show(table(["Table", *_COLUMNS], rows, right=_COLUMNS, wrap=["Table"]), indent=2)
    for one in report.tables:
        for line in _differences(one):
            say(f"{one.name}: ", text(line, "red"))
        for line in _remarks(one):
            say(text(f"{one.name}: {line}", "dim"))
    for name in report.not_mirrored:
        say(text(f"{name}: Not compared: the recipe does not list it among this mirror's tables.", "yellow"))
    for note in report.notes:
        say(text(note, "yellow"))
    say(coloured("ok" if report.ok else "failed", report.summary))


def _differences(one: TableDiff) -> Iterator[str]:
    if one.problem:
        yield one.problem if one.compared else f"Could not be compared. {one.problem}"
    if one.changed:
        pairs = [
            f"{ours}" if ours == theirs else f"{ours} (mirror {theirs})" for ours, theirs in one.rows.changed
        ]
        yield f"Changed: {_rows(pairs)}"
    if one.only_official:
        yield f"Only in the official copy: {_rows(one.rows.only_official)}"
    if one.only_mirror:
        yield f"Only in the mirror: {_rows(one.rows.only_mirror)}"


def _remarks(one: TableDiff) -> Iterator[str]:
    for whose, rows in (("official copy", one.rows.blank_official), ("mirror", one.rows.blank_mirror)):
        if rows:
            yield f"Blank in the {whose}: {_rows(rows)}"
    yield from one.notes


def _rows(rows: Sequence[object]) -> str:
    more = ", ..." if len(rows) > _MOST_ROWS else ""
    return f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:_MOST_ROWS]))}{more}"

"""Views of `fetch`, `adopt` and `outdated`."""

from collections import Counter
from typing import TYPE_CHECKING

from rich.console import RenderableType

from datamgr.display.blocks import (
    MOST_LINES,
    TextLike,
    coloured,
    figure,
    indented,
    line,
    rendered,
    sections,
    short,
    stack,
    styled,
    table,
    warnings,
)
from datamgr.display.catalog import suite_view
from datamgr.display.details import journal_view
from datamgr.display.failures import failure_view
from datamgr.display.verifying import finding_lines
from datamgr.words import counted, describe_rows, size

if TYPE_CHECKING:
    from datamgr.display.view import View
    from datamgr.fetching.result import FetchReport, Obtained
    from datamgr.operations.outdated import OutdatedReport

_MOST_TABLES = 30


def fetch_view(report: "FetchReport") -> "View":
    for dataset in report.datasets:
        yield from obtained_view(dataset)
    yield from suite_view(report.suite)


def obtained_view(dataset: "Obtained") -> "View":
    name = styled(dataset.unambiguous_name or dataset.name, "bold")
    if dataset.exit_status or not dataset.held:
        yield line(name, ": ", coloured("failed", _shortfall(dataset)))
        yield from _changes(dataset)
        return
    yield line(name, ": ", coloured("ok", "held"), f", {_account(dataset)}")
    yield styled(f"  {dataset.folder}", "dim")
    shown = dataset.tables[:_MOST_TABLES]
    yield indented(table(["Table", ">Rows"], [[t.name, figure(t.rows)] for t in shown]))
    if (more := dataset.table_count - len(shown)) > 0:
        yield f"  and {more:,} more, which `show --json` lists"
    for one in dataset.tables:
        for kind, rows in one.oddities.items():
            yield styled(f"  {one.name}: {kind}: {describe_rows(rows)}", "yellow")
    yield from _changes(dataset)


def _changes(dataset: "Obtained") -> "View":
    if dataset.changes:
        yield "  What arrived, against the copy that was held:"
        yield from (styled(f"    {words}", "yellow") for words in dataset.changed_rows)


def _shortfall(dataset: "Obtained") -> str:
    if not dataset.folder:
        return "not replaced; the copy that was held stays" if dataset.kept_earlier else "not held"
    if dataset.held and not dataset.findings:
        return "still held, but this command failed"
    if dataset.extent:
        return f"incomplete, {dataset.extent}"
    return "not as it should be" if dataset.findings else "incomplete"


def _account(dataset: "Obtained") -> str:
    parts = [f"{dataset.extent or counted(dataset.files, 'file')} ({size(dataset.bytes)})"]
    if dataset.downloaded:
        parts.append(f"downloaded {dataset.downloaded:,}")
    else:
        parts.append("recorded in place" if dataset.in_place else "nothing to download")
    for verb, paths in (("restored", dataset.restored), ("repinned", dataset.repinned)):
        if paths:
            parts.append(f"{verb} {', '.join(paths) if len(paths) <= 3 else counted(len(paths), 'file')}")
    if dataset.source_role != "official":
        parts.append(f"from the {dataset.source_role.replace('-', ' ')} {dataset.source}")
    return "; ".join(parts)


def fetch_headline(report: "FetchReport") -> str:
    if failure := next((one.failure for one in report.datasets if one.failure), None):
        return str(failure).splitlines()[0]
    if findings := sum(len(one.findings) for one in report.datasets):
        return f"{counted(findings, 'finding')}: the copy is not as it should be."
    last = report.datasets[-1]
    restored = f" Restored {counted(len(last.restored), 'file')}." if last.restored else ""
    extent = last.extent or counted(last.files, "file")
    return f"{last.unambiguous_name or last.name} is held: {extent}, {size(last.bytes)}.{restored}"


def fetch_body(report: "FetchReport") -> RenderableType:
    return sections(*map(_obtained, report.datasets))


def _obtained(one: "Obtained") -> RenderableType:
    return sections(
        failure_view(one.failure) if one.failure else None,
        stack(*finding_lines(one.findings, MOST_LINES)) if one.findings else None,
        one.advice if one.findings else None,
        warnings(one.warnings),
        rendered([*obtained_view(one), *journal_view(one.journal)]),
    )


def outdated_view(report: "OutdatedReport") -> "View":
    if not report.datasets:
        yield "Nothing is held, so no source was asked. Name datasets, or give --all."
        return
    rows: list[list[TextLike]] = [
        [
            one.name,
            one.version,
            short(one.latest),
            coloured(one.status),
            styled("; ".join(one.unchecked), "dim"),
        ]
        for one in report.datasets
    ]
    yield table(["Name", "Version", "Latest", "Status", "Limits of the check"], rows, ["Limits of the check"])
    yield ""
    for one in report.datasets:
        if one.detail:
            yield line(styled(one.name, "bold"), ": ", one.detail)
    yield from (styled(problem, "yellow") for problem in report.problems)
    tally = Counter(one.status for one in report.datasets)
    yield ", ".join(f"{count:,} {status}" for status, count in tally.most_common()) + "."

"""Views of `fetch`, `adopt` and `outdated`."""

from collections import Counter
from typing import TYPE_CHECKING

from datamgr.display.blocks import coloured, heading, indented, line, pairs, row_count, styled, table
from datamgr.display.catalog import suite_view
from datamgr.display.failures import failure_view
from datamgr.display.view import View, short_version
from datamgr.jama.summary import JournalSummary, ids
from datamgr.words import and_more, counted, describe_rows, first_lines, size

if TYPE_CHECKING:
    from datamgr.fetching.result import FetchReport, Obtained
    from datamgr.operations.outdated import OutdatedReport

_MOST_LISTED = 30


def fetch_view(report: "FetchReport") -> View:
    for dataset in report.datasets:
        yield from _obtained_view(dataset)
    yield from suite_view(report.suite)


def _obtained_view(dataset: "Obtained") -> View:
    name = styled(dataset.unambiguous_name or dataset.name, "bold")
    if dataset.exit_status or not dataset.held:
        yield line(name, ": ", coloured("failed", _shortfall(dataset)))
        yield from _changes(dataset)
        return
    yield line(name, ": ", coloured("ok", "held"), f", {_what_was_done(dataset)}")
    yield styled(f"  {dataset.folder}", "dim")
    shown = dataset.tables[:_MOST_LISTED]
    yield indented(table(["Table", ">Rows"], [[t.name, row_count(t.rows, t.blank_rows)] for t in shown]))
    yield indented(*and_more(dataset.table_count - len(shown), "`show --json`"))
    for one in dataset.tables:
        for kind, rows in one.oddities.items():
            yield styled(f"  {one.name}: {kind}: {describe_rows(rows)}", "yellow")
    yield from _changes(dataset)


def _changes(dataset: "Obtained") -> View:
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


def _what_was_done(dataset: "Obtained") -> str:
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


def problems_view(dataset: "Obtained") -> View:
    yield from (f"Warning: {dataset.name}: {warning}" for warning in dataset.warnings)
    yield from first_lines([finding.sentence for finding in dataset.findings], _MOST_LISTED, "--json")
    if dataset.findings and dataset.advice:
        yield dataset.advice


def fetch_job_view(report: "FetchReport") -> View:
    """For the terminal UI, which has no standard error to print the problems to."""
    for dataset in report.datasets:
        if dataset.failure:
            yield from (failure_view(dataset.failure), "")
        yield from problems_view(dataset)
        yield from _obtained_view(dataset)
        yield from journal_view(dataset.journal)


def outdated_view(report: "OutdatedReport") -> View:
    if not report.datasets:
        yield "Nothing is held, so no source was asked. Name datasets, or give --all."
        return
    rows = []
    for one in report.datasets:
        limits = styled("; ".join(one.unchecked), "dim")
        rows.append((one.name, one.version, short_version(one.latest), coloured(one.status), limits))
    yield table(["Name", "Version", "Latest", "Status", "Limits of the check"], rows, ["Limits of the check"])
    yield ""
    for one in report.datasets:
        if one.detail:
            yield line(styled(one.name, "bold"), ": ", one.detail)
    yield from (styled(problem, "yellow") for problem in report.problems)
    tally = Counter(one.status for one in report.datasets)
    yield ", ".join(f"{count:,} {status}" for status, count in tally.most_common()) + "."


def journal_view(journal: JournalSummary | None) -> View:
    if journal:
        yield heading("State these with any result")
        problems = [styled(f"{kind}: {ids(cases)}", "yellow") for kind, cases in journal.by_problem().items()]
        yield indented(pairs(journal.facts.items()), *problems)

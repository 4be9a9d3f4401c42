"""How a fetch or an adoption ended."""

from datamgr.display.kit import View, figure, indented, line, plain, table, toned
from datamgr.display.suites import suite_view
from datamgr.fetching.result import FetchReport, Obtained
from datamgr.words import counted, describe_rows, size

_MOST_TABLES = 30


def fetch_view(report: FetchReport) -> View:
    for dataset in report.datasets:
        yield from obtained_view(dataset)
    yield from suite_view(report.suite)


def obtained_view(dataset: Obtained) -> View:
    name = plain(dataset.unambiguous_name or dataset.name, "bold")
    if dataset.exit_status or not dataset.held:
        yield line(name, ": ", toned("failed", _shortfall(dataset)))
        yield from _changes(dataset)
        return
    yield line(name, ": ", toned("ok", "held"), f", {_account(dataset)}")
    yield plain(f"  {dataset.folder}", "dim")
    shown = dataset.tables[:_MOST_TABLES]
    yield indented(table(["Table", ">Rows"], [[t.name, figure(t.rows)] for t in shown]))
    if (more := dataset.table_count - len(shown)) > 0:
        yield f"  and {more:,} more, which `show --json` lists"
    for one in dataset.tables:
        for kind, rows in one.oddities.items():
            yield plain(f"  {one.name}: {kind}: {describe_rows(rows)}", "yellow")
    yield from _changes(dataset)


def _changes(dataset: Obtained) -> View:
    if dataset.changes:
        yield "  What arrived, against the copy that was held:"
        yield from (plain(f"    {words}", "yellow") for words in dataset.changed_rows)


def _shortfall(dataset: Obtained) -> str:
    if not dataset.folder:
        return "not replaced; the copy that was held stays" if dataset.kept_earlier else "not held"
    if dataset.held and not dataset.findings:
        return "still held, but this command failed"
    if dataset.extent:
        return f"incomplete, {dataset.extent}"
    return "not as it should be" if dataset.findings else "incomplete"


def _account(dataset: Obtained) -> str:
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

"""Views of scans, indexes and false alarms. They load no rich, since a git hook waits for them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from datamgr.display.view import StatusLine, View
from datamgr.words import counted, first_lines, one_line, size

if TYPE_CHECKING:
    from datamgr.operations.false_alarms import FalseAlarm, FalseAlarms
    from datamgr.operations.scan import IndexReport
    from datamgr.scanning.hooks import InstalledHook
    from datamgr.scanning.report import Leak, Place, ScanReport, TableRows, TableShare

_MOST_LOCATIONS = 3
_MOST_ROWS = 10
_MOST_SKIPPED_SHOWN = 20
_ALLOWANCE_LIMIT = "An allowance covers at most three records, and never a dataset's own file."


def place(found: "Place") -> str:
    member = f" > {found.member}" if found.member else ""
    return found.path + member + (f" (commit {found.commit[:12]})" if found.commit else "")


def describe_leak(leak: "Leak") -> str:
    more = ["..."] if len(leak.locations) > _MOST_LOCATIONS else []
    where = leak.location if "file" in leak.levels else "; ".join(leak.locations[:_MOST_LOCATIONS] + more)
    return f"{place(leak)}: {where}: {leak.dataset}: {leak.amount}" + "".join(map(_rows, leak.rows))


def _rows(found: "TableRows") -> str:
    shown = [*map(str, found.rows[:_MOST_ROWS]), *(["..."] if len(found.rows) > _MOST_ROWS else [])]
    label = "row" if len(shown) == 1 else "rows"
    return f"; table {found.table}" + (f", {label} {', '.join(shown)}" if shown else "")


def shares(tables: "list[TableShare]") -> list[str]:
    return [f"{table.name}: {table.found:,} of {table.records:,}" for table in tables]


def contamination(report: "ScanReport") -> Iterator[str]:
    for one in report.contamination:
        yield "; ".join([f"{one.dataset}: {counted(one.records, 'record')} in all", *shares(one.tables)])


def _labelled(label: str, text: str, colour: str = "yellow") -> StatusLine:
    return StatusLine(label, colour, f"  {one_line(text)}")


def scan_view(report: "ScanReport") -> View:
    looked_for = list(report.datasets)
    if report.by_hash:
        looked_for.append(f"the known files of {counted(len(report.by_hash), 'dataset')} not held")
    yield f"Looked for: {', '.join(looked_for) or 'nothing'}"
    yield from (_labelled("note", note) for note in report.notes)
    skipped = [f"{place(one)}: {one.reason}" for one in report.skipped]
    if not report.strict:
        skipped = first_lines(skipped, _MOST_SKIPPED_SHOWN, "--strict or --json")
    yield from (_labelled("skipped", text) for text in skipped)
    for leak in report.allowed:
        yield _labelled("allowed", f"{place(leak)}: {leak.dataset}: a reviewed false alarm: {leak.allowance}")
    for leak in report.findings:
        yield _labelled("FOUND", describe_leak(leak), "red")
        if leak.sha256 and leak.may_be_false_alarm:
            yield f"       sha256 {leak.sha256}"
        elif leak.allowance:
            yield f"       Its allowance does not cover this. {_ALLOWANCE_LIMIT}"
    yield from map(one_line, [*contamination(report), report.summary])
    if any(leak.commit for leak in report.findings):
        yield "Deleting a file leaves it in the history, which must be rewritten before it is pushed."
    if any(leak.may_be_false_alarm for leak in report.findings):
        use = " --for train" if report.use == "train" else ""
        yield f"Take it out or, for a false alarm: datamgr false-alarm allow SHA256{use} --reason TEXT"
    for ref in report.unacknowledged:
        yield f"Put its files in a form that can be read, or run: datamgr index {ref} --acknowledge REASON"
    if not report.ok and not (report.findings or report.unacknowledged):
        if report.datasets:
            yield "--strict fails on that."
        else:
            yield "Fetch the datasets first, or give --allow-empty."


def index_view(report: "IndexReport") -> View:
    for one in report.indexes:
        yield f"{one.dataset} {one.version}: {'indexed' if one.built else 'up to date'}, {size(one.bytes)}."
        yield from (_labelled("note", note) for note in one.notes)
    yield from map(one_line, report.notes)
    if not report.indexes and not report.notes:
        yield "Nothing is held, so there is nothing to index."


def hook_view(hook: "InstalledHook") -> View:
    done = "Installed" if hook.changed else "Already installed:"
    yield f"{done} {one_line(hook.path)}. These hooks scan first: {', '.join(hook.hooks)}."
    yield from (_labelled("note", note) for note in hook.notes)


def false_alarms_view(alarms: "FalseAlarms") -> View:
    for alarm in alarms.allowed:
        yield f"{alarm.sha256}  {alarm.at:%Y-%m-%d}  {alarm.use}  {one_line(alarm.reason)}"
    if not alarms.allowed:
        yield "No false alarm has been allowed."


def allowed_view(alarm: "FalseAlarm") -> View:
    yield f"Allowed {alarm.sha256}. Any change to the file ends that.\n{_ALLOWANCE_LIMIT}"


def disallowed_view(alarm: "FalseAlarm") -> View:
    yield f"{alarm.sha256} is no longer allowed."

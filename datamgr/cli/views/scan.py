"""How scans and indexes look. Plain lines, since a hook or CI shows them more often than a terminal does."""

from typing import TYPE_CHECKING

import click

from datamgr.words import counted, size, visible

if TYPE_CHECKING:
    from datamgr.operations.scan.allow import FalseAlarms
    from datamgr.operations.scan.hook import InstalledHook
    from datamgr.operations.scan.index import IndexReport
    from datamgr.operations.scan.report import Leak, Place, ScanReport, TableShare

_MOST_SKIPPED_SHOWN = 20
_MOST_LOCATIONS_SHOWN = 3


def _say(text: str, label: str = "", colour: str = "yellow") -> None:
    click.echo((f"{click.style(label, colour)}  " if label else "") + visible(text).replace("\n", "\\n"))


def render_scan(report: "ScanReport") -> None:
    _say(f"Looked for: {', '.join(report.datasets) or 'nothing'}")
    for note in report.notes:
        _say(note, "note")
    shown = report.skipped if report.strict else report.skipped[:_MOST_SKIPPED_SHOWN]
    for skipped in shown:
        _say(f"{_place(skipped)}: {skipped.reason}", "skipped")
    if more := len(report.skipped) - len(shown):
        _say(f"and {more:,} more, which --strict or --json lists", "skipped")
    for leak in report.allowed:
        _say(f"{_place(leak)}: {leak.dataset}: a reviewed false alarm", "allowed")
    for leak in report.findings:
        _say(f"{_place(leak)}: {_locations(leak)}: {leak.dataset}: {leak.amount}", "FOUND", "red")
        if leak.sha256 and "file" not in leak.levels:
            _say(f"       sha256 {leak.sha256}")
    for found in report.contamination:
        _say(f"{found.dataset}: {counted(found.records, 'record')} in all{_shares(found.tables)}")
    _say(report.summary)
    if report.findings:
        _advise(report)
    elif not report.ok:
        _say(
            "--strict fails on that."
            if report.datasets
            else "Fetch the datasets first, or give --allow-empty."
        )


def _place(place: "Place") -> str:
    member = f" > {place.member}" if place.member else ""
    return place.path + member + (f" (commit {place.commit[:12]})" if place.commit else "")


def _locations(leak: "Leak") -> str:
    if "file" in leak.levels:
        return leak.location
    more = ["..."] if len(leak.locations) > _MOST_LOCATIONS_SHOWN else []
    return "; ".join(leak.locations[:_MOST_LOCATIONS_SHOWN] + more)


def _shares(tables: "list[TableShare]") -> str:
    return "".join(f"; {table.name}: {table.found:,} of {table.records:,}" for table in tables)


def _advise(report: "ScanReport") -> None:
    if any(leak.commit for leak in report.findings):
        _say("Deleting a file leaves it in the history, which must be rewritten before it is pushed.")
    if any("file" not in leak.levels for leak in report.findings):
        use = " --for train" if report.use == "train" else ""
        _say(f"Take it out or, for a false alarm: datamgr false-alarm allow SHA256{use} --reason TEXT")


def render_index(report: "IndexReport") -> None:
    for one in report.indexes:
        _say(f"{one.dataset} {one.version}: {'indexed' if one.built else 'up to date'}, {size(one.bytes)}.")
        for note in one.notes:
            _say(note, "note")
    for note in report.notes:
        _say(note)
    if not report.indexes and not report.notes:
        _say("Nothing is held, so there is nothing to index.")


def render_hook(hook: "InstalledHook") -> None:
    _say(
        f"{'Installed' if hook.changed else 'Already installed:'} {hook.path}. Each commit is scanned first."
    )


def render_false_alarms(alarms: "FalseAlarms") -> None:
    for alarm in alarms.allowed:
        _say(f"{alarm.sha256}  {alarm.at:%Y-%m-%d}  {alarm.use}  {alarm.reason}")
    if not alarms.allowed:
        _say("No false alarm has been allowed.")

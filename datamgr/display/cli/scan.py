"""How scans and indexes look. Plain lines, since a hook or CI shows them more often than a terminal does."""

from typing import TYPE_CHECKING

import click

from datamgr.display.checks import contamination, describe_leak, place
from datamgr.words import counted, one_line, size

if TYPE_CHECKING:
    from datamgr.operations.false_alarms import FalseAlarms
    from datamgr.operations.hook import InstalledHook
    from datamgr.operations.index import IndexReport
    from datamgr.scanning.report import ScanReport

_MOST_SKIPPED_SHOWN = 20
ALLOWANCE_LIMIT = "An allowance covers at most three records, and never a dataset's own file."


def _say(text: str, label: str = "", colour: str = "yellow") -> None:
    click.echo((f"{click.style(label, colour)}  " if label else "") + one_line(text))


def render_scan(report: "ScanReport") -> None:
    known = [f"the known files of {counted(len(report.by_hash), 'dataset')} not held"] * bool(report.by_hash)
    _say(f"Looked for: {', '.join(report.datasets + known) or 'nothing'}")
    for note in report.notes:
        _say(note, "note")
    shown = report.skipped if report.strict else report.skipped[:_MOST_SKIPPED_SHOWN]
    for skipped in shown:
        _say(f"{place(skipped)}: {skipped.reason}", "skipped")
    if more := len(report.skipped) - len(shown):
        _say(f"and {more:,} more, which --strict or --json lists", "skipped")
    for leak in report.allowed:
        _say(f"{place(leak)}: {leak.dataset}: a reviewed false alarm: {leak.allowance}", "allowed")
    for leak in report.findings:
        _say(describe_leak(leak), "FOUND", "red")
        if leak.sha256 and leak.may_be_false_alarm:
            _say(f"       sha256 {leak.sha256}")
        elif leak.allowance:
            _say(f"       Its allowance does not cover this. {ALLOWANCE_LIMIT}")
    for words in contamination(report):
        _say(words)
    _say(report.summary)
    if report.findings:
        _advise(report)
    elif not report.ok:
        _say(
            "--strict fails on that."
            if report.datasets
            else "Fetch the datasets first, or give --allow-empty."
        )


def _advise(report: "ScanReport") -> None:
    if any(leak.commit for leak in report.findings):
        _say("Deleting a file leaves it in the history, which must be rewritten before it is pushed.")
    if any(leak.may_be_false_alarm for leak in report.findings):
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

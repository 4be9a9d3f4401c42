"""How the end of a `lock`, a `rebuild` or a `verify --lock` looks, and what CI is told."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from datamgr.cli.face import Face
from datamgr.paths import expanded
from datamgr.words import counted, one_line, size, visible

if TYPE_CHECKING:
    from datamgr.operations.lock.lock import LockReport
    from datamgr.operations.lock.rebuild import RebuildReport
    from datamgr.operations.lock.verify import LockVerifyReport
    from datamgr.operations.verify import VerifyReport

_MOST_LINES = 100


def render_lock(report: "LockReport") -> None:
    _line(f"Wrote {report.path}" if report.changed else f"{report.path} is up to date")
    for dataset in report.datasets:
        about = "; ".join([counted(dataset.files, "file"), *dataset.notes])
        _line(f"  {dataset.name} {dataset.version}  {about}")
    for what, names in (("recipes", report.recipes), ("terms", report.terms)):
        if names:
            _line(f"It carries your own {what}: {', '.join(names)}")


def render_lock_verification(report: "LockVerifyReport") -> None:
    for dataset in report.datasets:
        facts = [f"{counted(dataset.files, 'file')}, {size(dataset.bytes)}"] if dataset.checked else []
        word = "not checked" if not dataset.checked else "ok" if dataset.ok else "FAILED"
        _dataset(report, word, dataset.ok, dataset.name, dataset.version, [*facts, *dataset.notes])
    checked = sum(dataset.checked for dataset in report.datasets)
    absent = f" Not checked: {len(report.datasets) - checked:,}." if checked < len(report.datasets) else ""
    if report.findings:
        _line(f"{counted(len(report.findings), 'finding')} against {report.lock}. No data was changed.")
    elif checked:
        _line(f"{counted(checked, 'dataset')} as {report.lock} says.{absent}")
    else:
        _line("No dataset was there, so no data was checked.")


def report_rebuilt(face: Face, report: "RebuildReport") -> None:
    face.report(report, _render_rebuilt)
    for obtained in (dataset.obtained for dataset in report.datasets if dataset.obtained):
        for warning in obtained.warnings:
            face.note(f"Warning: {obtained.name}: {warning}")
        if obtained.failure:
            face.tell(obtained.failure)


def _render_rebuilt(report: "RebuildReport") -> None:
    for dataset in report.datasets:
        got = dataset.obtained
        facts = [f"{counted(got.files, 'file')}, {size(got.bytes)}"] if got and got.files else []
        word = "ok" if dataset.ok else "FAILED"
        _dataset(report, word, dataset.ok, dataset.name, dataset.version, [*facts, *dataset.notes])
    same = sum(dataset.ok for dataset in report.datasets)
    _line(f"{same:,} of {counted(len(report.datasets), 'dataset')} as {report.lock} says.")


def _dataset(
    report: "LockVerifyReport | RebuildReport",
    word: str,
    ok: bool,
    name: str,
    version: str,
    notes: Sequence[str],
) -> None:
    colour = "red" if not ok else "green" if word == "ok" else "yellow"
    click.echo(f"{click.style(word, colour)}  {visible(f'{name} {version}  ' + '; '.join(notes)).rstrip()}")
    findings = [f for f in report.findings if (f.dataset, f.version) == (name, version)]
    for finding in findings[:_MOST_LINES]:
        path = finding.path and one_line(finding.path)
        _line(f"  {finding.kind}: {' '.join(filter(None, [path, finding.message]))}".replace("\n", "\n    "))
    if len(findings) > _MOST_LINES:
        _line(f"  and {len(findings) - _MOST_LINES:,} more, which --json lists.")
    for deviation in report.deviations:
        if (deviation.dataset, deviation.version) == (name, version):
            _line(f"  deviation from the catalog: {deviation.sentence}")


def tell_ci(face: Face, report: "VerifyReport", junit: Path | None, lock_file: Path | None) -> None:
    on_github = os.environ.get("GITHUB_ACTIONS") == "true"
    if not (junit or on_github):
        return
    from datamgr.operations.lock.ci import outcomes, write_junit
    from datamgr.reports.annotations import annotations

    if junit:
        write_junit(report, expanded(junit))
    # The runner reads both streams, and with --json standard output is for the one document.
    for line in (
        annotations(outcomes(report), lock_file.as_posix() if lock_file else None) if on_github else ()
    ):
        click.echo(line, err=face.as_json)


def _line(text: str) -> None:
    click.echo(visible(text))

"""How the end of a `lock`, a `rebuild` or a `verify --lock` looks."""

from typing import TYPE_CHECKING

import click

from datamgr.display import checks
from datamgr.display.cli.verify import headline
from datamgr.words import counted, one_line, size, visible

if TYPE_CHECKING:
    from datamgr.operations.lock import LockReport
    from datamgr.operations.rebuild import RebuildReport
    from datamgr.operations.verify_lock import LockVerifyReport

_MOST_LINES = 100


def render_lock(report: "LockReport") -> None:
    _line(f"Wrote {report.path}" if report.changed else f"{report.path} is up to date")
    for dataset in report.datasets:
        kept = ["kept as it was"] * (f"{dataset.name}@{dataset.version}" in report.kept)
        about = "; ".join([counted(dataset.files, "file"), *dataset.notes, *kept])
        _line(f"  {dataset.name} {dataset.version}  {about}")
    for what, names in (("recipes", report.recipes), ("terms", report.terms)):
        if names:
            _line(f"It carries your own {what}: {', '.join(names)}")


def render_lock_verification(report: "LockVerifyReport") -> None:
    for dataset in report.datasets:
        click.echo(headline(dataset.name, dataset.version, checks.outcome(dataset), checks.checked(dataset)))
        _findings(report, dataset.name, dataset.version)
    checked = sum(dataset.checked for dataset in report.datasets)
    absent = f" Not checked: {len(report.datasets) - checked:,}." if checked < len(report.datasets) else ""
    if report.findings:
        _line(f"{counted(len(report.findings), 'finding')} against {report.lock}. No data was changed.")
    elif checked:
        _line(f"{counted(checked, 'dataset')} as {report.lock} says.{absent}")
    else:
        _line("No dataset was there, so no data was checked.")


def render_rebuilt(report: "RebuildReport") -> None:
    for dataset in report.datasets:
        got = dataset.obtained
        facts = [f"{counted(got.files, 'file')}, {size(got.bytes)}"] if got and got.files else []
        verdict = ("ok", "green") if dataset.ok else ("FAILED", "red")
        click.echo(headline(dataset.name, dataset.version, verdict, "; ".join([*facts, *dataset.notes])))
        _findings(report, dataset.name, dataset.version)
    same = sum(dataset.ok for dataset in report.datasets)
    _line(f"{same:,} of {counted(len(report.datasets), 'dataset')} as {report.lock} says.")


def _findings(report: "LockVerifyReport | RebuildReport", name: str, version: str) -> None:
    findings = [f for f in report.findings if (f.dataset, f.version) == (name, version)]
    for finding in findings[:_MOST_LINES]:
        path = finding.path and one_line(finding.path)
        _line(f"  {finding.kind}: {' '.join(filter(None, [path, finding.message]))}".replace("\n", "\n    "))
    if len(findings) > _MOST_LINES:
        _line(f"  and {len(findings) - _MOST_LINES:,} more, which --json lists.")
    for deviation in report.deviations:
        if (deviation.dataset, deviation.version) == (name, version):
            _line(f"  deviation from the catalog: {deviation.sentence}")


def _line(text: str) -> None:
    click.echo(visible(text))

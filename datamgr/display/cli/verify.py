"""How the end of a `verify` looks. Plain lines, since CI reads them more often than a person does."""

import click

from datamgr.display.checks import checked, outcome
from datamgr.operations.verify import VerifyReport
from datamgr.words import counted, one_line, visible


def headline(name: str, version: str, verdict: tuple[str, str], about: str) -> str:
    return f"{click.style(*verdict)}  {visible(f'{name} {version}  {about}'.rstrip())}"


def render_verification(report: VerifyReport) -> None:
    for dataset in report.datasets:
        click.echo(headline(dataset.name, dataset.version, outcome(dataset), checked(dataset)))
        for finding in report.findings:
            if (finding.dataset, finding.version) == (dataset.name, dataset.version):
                path = f"{one_line(finding.path)} " if finding.path else ""
                click.echo(f"  {finding.kind}: {path}{visible(finding.message)}")
    known = {(dataset.name, dataset.version) for dataset in report.datasets}
    for finding in report.findings:
        if (finding.dataset, finding.version) not in known:
            click.echo(f"{click.style('FAILED', 'red')}  {visible(finding.sentence)}")

    if report.grown_from is not None:
        click.echo(
            f"The log has only grown since the bundle, which knew {counted(report.grown_from, 'event')}."
        )
    if report.quick:
        click.echo(
            "This was a quick check of size and time only: no file was read, so a change can hide from it."
        )
    if report.findings:
        click.echo(f"{counted(len(report.findings), 'finding')}. No data was changed.")
    elif not report.quick:
        chain = (
            f", and the log's chain of {counted(report.log.length, 'event')} is whole" if report.log else ""
        )
        click.echo(f"Every byte that was checked is as recorded{chain}.")
    for dataset in report.datasets:
        if dataset.repairable:
            click.echo(f"To repair {dataset.name}: datamgr fetch {dataset.name}@{dataset.version} --repair")

"""How the end of a `verify` looks. Plain lines, since CI reads them more often than a person does."""

import click

from datamgr.operations.verify import VerifyReport
from datamgr.words import counted, one_line, size, visible


def render_verification(report: VerifyReport) -> None:
    for dataset in report.datasets:
        word, colour = ("ok", "green") if dataset.ok else ("FAILED", "red")
        if not dataset.checked:
            word, colour = "not checked", "yellow" if dataset.ok else "red"
        facts = [f"{counted(dataset.files, 'file')}, {size(dataset.bytes)}"] if dataset.checked else []
        about = "; ".join([*facts, *dataset.notes])
        click.echo(
            f"{click.style(word, colour)}  {visible(f'{dataset.name} {dataset.version}  {about}'.rstrip())}"
        )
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

"""Views of `verify`, `lock` and `rebuild`. They load no rich, since CI calls these commands."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from datamgr.display.view import StatusLine, View
from datamgr.words import counted, first_few, first_lines, one_line, size

if TYPE_CHECKING:
    from datamgr.operations.lock import LockReport
    from datamgr.operations.rebuild import RebuildReport, Rebuilt
    from datamgr.operations.verify import Verified, VerifyReport
    from datamgr.operations.verify_lock import LockVerifyReport
    from datamgr.workspace.findings import Finding

_MOST_LINES = 100


def verify_view(report: "VerifyReport") -> View:
    yield from _datasets_view(report.datasets, report.findings, most=len(report.findings))
    if report.grown_from is not None:
        yield f"The log has only grown since the bundle, which knew {counted(report.grown_from, 'event')}."
    if report.quick:
        yield "This was a quick check of size and time only: no file was read, so a change can hide from it."
    if report.findings or report.removed:
        yield verify_headline(report)
    elif not report.quick:
        chain = report.log and f", and the log's chain of {counted(report.log.length, 'event')} is whole"
        yield f"Every byte that was checked is as recorded{chain or ''}."
    for dataset in report.datasets:
        if dataset.repairable:
            yield f"To repair {dataset.name}: datamgr fetch {dataset.name}@{dataset.version} --repair"


def verify_job_view(report: "VerifyReport", most: int) -> View:
    """For the terminal UI: what failed comes first, and the summary is the job's headline."""
    yield from _datasets_view(sorted(report.datasets, key=lambda one: one.ok), report.findings, most)
    if report.log and report.log.broken_at is None:
        yield f"\nThe log's chain of {counted(report.log.length, 'event')} is whole."


def verify_headline(report: "VerifyReport") -> str:
    if report.findings:
        return f"{counted(len(report.findings), 'finding')}. No data was changed."
    if report.removed:
        return (
            f"Nothing is held since the removal of {first_few(report.removed, 5)}. The log is whole, and no "
            "restricted file, copy or model on record remains. No search for others was made."
        )
    return f"Every byte of {counted(sum(one.files for one in report.datasets), 'file')} is as recorded."


def _datasets_view(datasets: Sequence["Verified"], findings: Sequence["Finding"], most: int) -> View:
    """Each dataset with the first `most` of its findings, and then the findings of no dataset."""
    for dataset in datasets:
        yield _verified(dataset)
        yield from _finding_lines(_findings_of(dataset, findings), most)
    known = {(dataset.name, dataset.version) for dataset in datasets}
    for finding in findings:
        if (finding.dataset, finding.version) not in known:
            yield StatusLine("FAILED", "red", f"  {finding.sentence}")


def lock_view(report: "LockReport") -> View:
    yield f"Wrote {report.path}" if report.changed else f"{report.path} is up to date"
    for dataset in report.datasets:
        about = [counted(dataset.files, "file"), *dataset.notes]
        if f"{dataset.name}@{dataset.version}" in report.kept:
            about.append("kept as it was")
        yield f"  {dataset.name} {dataset.version}  {'; '.join(about)}"
        if dataset.command:
            yield f"    publishes the command: {dataset.command}"
            yield f"    and the names and hashes of: {first_few(dataset.code, 20) or 'no file'}"
    for what, names in (("recipes", report.recipes), ("terms", report.terms)):
        if names:
            yield f"It carries your own {what}: {', '.join(names)}"


def verify_lock_view(report: "LockVerifyReport") -> View:
    for dataset in report.datasets:
        yield _verified(dataset)
        yield from _differences(dataset, report)
    checked = sum(dataset.checked for dataset in report.datasets)
    absent = f" Not checked: {len(report.datasets) - checked:,}." if checked < len(report.datasets) else ""
    if report.findings:
        yield f"{counted(len(report.findings), 'finding')} against {report.lock}. No data was changed."
    elif checked:
        yield f"{counted(checked, 'dataset')} as {report.lock} says.{absent}"
    else:
        yield "No dataset was there, so no data was checked."


def rebuild_view(report: "RebuildReport") -> View:
    for dataset in report.datasets:
        got = dataset.obtained
        amount = [f"{counted(got.files, 'file')}, {size(got.bytes)}"] if got and got.files else []
        yield _outcome(dataset, amount)
        if dataset.command:
            yield f"  made by: {dataset.command}"
        yield from _differences(dataset, report)
    same = sum(dataset.ok for dataset in report.datasets)
    yield f"{same:,} of {counted(len(report.datasets), 'dataset')} as {report.lock} says."


def _finding_lines(findings: Sequence["Finding"], most: int) -> View:
    lines = [
        f"{one.kind}: {one_line(one.path)} {one.message}" if one.path else f"{one.kind}: {one.message}"
        for one in findings
    ]
    return ("  " + text.replace("\n", "\n    ") for text in first_lines(lines, most, "--json"))


def _verified(dataset: "Verified") -> StatusLine:
    if dataset.checked:
        return _outcome(dataset, [f"{counted(dataset.files, 'file')}, {size(dataset.bytes)}"])
    # What was not checked is never called ok.
    return _outcome(dataset, [])._replace(word="not checked", colour="yellow" if dataset.ok else "red")


def _outcome(dataset: "Verified | Rebuilt", facts: list[str]) -> StatusLine:
    about = f"  {dataset.name} {dataset.version}  {'; '.join([*facts, *dataset.notes])}".rstrip()
    return StatusLine("ok", "green", about) if dataset.ok else StatusLine("FAILED", "red", about)


def _findings_of(dataset: "Verified | Rebuilt", findings: Sequence["Finding"]) -> list["Finding"]:
    return [one for one in findings if (one.dataset, one.version) == (dataset.name, dataset.version)]


def _differences(dataset: "Verified | Rebuilt", report: "LockVerifyReport | RebuildReport") -> View:
    yield from _finding_lines(_findings_of(dataset, report.findings), _MOST_LINES)
    for deviation in report.deviations:
        if (deviation.dataset, deviation.version) == (dataset.name, dataset.version):
            yield f"  deviation from the catalog: {deviation.sentence}"

"""A verification as CI shows it, to whoever can see the pipeline."""

from pathlib import Path

from datamgr.operations.lock.verify import LockVerifyReport
from datamgr.operations.verify import VerifyReport
from datamgr.reports.junit import Outcome, junit_xml
from datamgr.words import counted
from datamgr.workspace.findings import Finding, by_kind


def outcomes(report: VerifyReport) -> list[Outcome]:
    deviations = report.deviations if isinstance(report, LockVerifyReport) else []
    told = []
    for dataset in report.datasets:
        key = (dataset.name, dataset.version)
        findings = [finding for finding in report.findings if (finding.dataset, finding.version) == key]
        warnings = [
            f"Deviation from the catalog: {d.sentence}" for d in deviations if (d.dataset, d.version) == key
        ]
        told.append(
            Outcome(
                f"{dataset.name}@{dataset.version}",
                _problems(findings, dataset.names_are_sensitive),
                None if dataset.checked or findings else "Not checked: its data is absent.",
                warnings + (["Only sizes and times were compared."] if report.quick else []),
            )
        )
    general = [finding for finding in report.findings if finding.dataset is None]
    return [*told, Outcome("manifest", _problems(general, False))] if general else told


def write_junit(report: VerifyReport, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(junit_xml("datamgr.verify", outcomes(report)))


def _problems(findings: list[Finding], names_are_sensitive: bool) -> list[tuple[str, str]]:
    named = [finding for finding in findings if finding.path and names_are_sensitive]
    shown = [finding for finding in findings if not (finding.path and names_are_sensitive)]
    return [(f.kind, " ".join(filter(None, [f.path, f.message]))) for f in shown] + [
        (kind, f"{counted(count, 'file')}, not named here since a name could identify a patient.")
        for kind, count in by_kind(named).items()
    ]

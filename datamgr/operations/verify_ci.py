"""A verification as CI shows it, to whoever can see the pipeline."""

from contextlib import suppress
from pathlib import Path

from datamgr.catalog.lockfile import read_lock
from datamgr.errors import TransferError, UsageError
from datamgr.operations.verify import VerifyReport
from datamgr.operations.verify_lock import LockVerifyReport
from datamgr.paths import expanded
from datamgr.reports.ci import Outcome, junit_xml
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.destinations import require_free
from datamgr.workspace.findings import Finding, by_kind

_SUITE = "datamgr.verify"


def outcomes(report: VerifyReport) -> list[Outcome]:
    deviations = report.deviations if isinstance(report, LockVerifyReport) else []
    results = []
    for dataset in report.datasets:
        key = (dataset.name, dataset.version)
        findings = [finding for finding in report.findings if (finding.dataset, finding.version) == key]
        warnings = [
            f"Deviation from the catalog: {d.sentence}" for d in deviations if (d.dataset, d.version) == key
        ]
        if report.quick:
            warnings.append("Only sizes and times were compared.")
        results.append(
            Outcome(
                f"{dataset.name}@{dataset.version}",
                _problems(findings, dataset.names_are_sensitive),
                None if dataset.checked or findings else "Not checked: its data is absent.",
                warnings,
            )
        )
    if general := [finding for finding in report.findings if finding.dataset is None]:
        results.append(Outcome("manifest", _problems(general, names_are_sensitive=False)))
    return results


def require_free_for_junit(
    workspace: Workspace, file: Path, lock_file: Path | None, data: Path | None, bundle: Path | None
) -> None:
    """Before the work, which may take hours."""
    read = [(bundle, "the audit bundle")] if bundle else []
    if lock_file:
        read.append((expanded(lock_file), "the lock file"))
    if lock_file and data:
        entries = read_lock(expanded(lock_file)).datasets
        read += [(expanded(data) / e.name / e.version, f"the folder of {e.name}") for e in entries]
    with suppress(UsageError):
        if file.is_file() and file.suffix.lower() != ".xml" and read_lock(file):
            read.append((file, "a lock file"))
    require_free(workspace, file, also=read, signature=_SUITE.encode(), needs_store=lock_file is None)


def write_junit(report: VerifyReport, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        file.write_bytes(junit_xml(_SUITE, outcomes(report)))
    except OSError as error:  # a failed write does not name its file
        raise TransferError(
            f"{file}: {error.strerror}. The check was made, but its report was not written."
        ) from None


def _problems(findings: list[Finding], names_are_sensitive: bool) -> list[tuple[str, str]]:
    hidden = [finding for finding in findings if finding.path and names_are_sensitive]
    shown = [finding for finding in findings if not (finding.path and names_are_sensitive)]
    return [(f.kind, " ".join(filter(None, [f.path, f.message]))) for f in shown] + [
        (kind, f"{counted(count, 'file')}, not named here since a name could identify a patient.")
        for kind, count in by_kind(hidden).items()
    ]

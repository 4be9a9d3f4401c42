"""`audit verify`, which needs no store, and the test that a store's log has only grown since a bundle."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from datamgr.audit.bundle_check import Fault, check_bundle
from datamgr.audit.model import AuditState, LogEntry
from datamgr.audit.signature import ENVELOPE, key_id, read_key_id
from datamgr.catalog.base import Result

if TYPE_CHECKING:
    from datamgr.workspace import Workspace
    from datamgr.workspace.findings import Finding


class BundleReport(Result):
    ok: bool
    path: str
    files: int
    signer: str | None  # the id of the key, where the signature itself is sound
    signer_confirmed: bool
    key_file: str | None = None  # the one that confirmed it
    generated_at: datetime | None = None
    datasets: int | None = None
    log: LogEntry | None = None
    findings: list[Fault]

    @property
    def exit_status(self) -> int:
        return int(not self.ok)


def verify_bundle(bundle: Path, keys: Sequence[Path] = ()) -> BundleReport:
    return examine(bundle, trusted_keys(keys))[0]


def trusted_keys(files: Sequence[Path]) -> dict[str, Path]:
    return {read_key_id(file): file for file in files}


def examine(bundle: Path, trusted: Mapping[str, Path]) -> tuple[BundleReport, AuditState | None]:
    """The audit is given only for a bundle that passes."""
    checked = check_bundle(bundle)
    key_file = trusted.get(checked.signer or "")
    if trusted and checked.signer and not key_file:
        given = ", ".join(map(str, trusted.values()))
        checked.fault("signer", ENVELOPE, f"was made with another key than {given}.")
    audit = None if checked.faults else checked.audit
    report = BundleReport(
        ok=audit is not None,
        path=str(bundle),
        files=checked.files,
        signer=checked.signer,
        signer_confirmed=bool(audit and key_file),
        key_file=str(key_file) if audit and key_file else None,
        generated_at=audit.generated_at if audit else None,
        datasets=len(audit.datasets) if audit else None,
        log=audit.log if audit else None,
        findings=checked.faults,
    )
    return report, audit


def growth_since(workspace: "Workspace", bundle: Path) -> "tuple[LogEntry | None, list[Finding]]":
    """The end of the bundle's log, if today's log continues it. The caller must check the chain too."""
    from datamgr.operations.keys import signing_key
    from datamgr.workspace.findings import Finding

    def failed(kind: str, message: str) -> tuple[None, list[Finding]]:
        return None, [Finding(dataset=None, kind=kind, message=message)]

    report, store = verify_bundle(bundle), workspace.store
    if report.log is None:
        fault = report.findings[0]
        return failed("bundle-damaged", f"{bundle} proves nothing, as {fault.path} {fault.message}")
    # Asking for a key that is not there would make one.
    our_key_id = key_id(signing_key(workspace).public_key()) if store.secret("key:signing") else None
    if report.signer != our_key_id:
        return failed(
            "bundle-foreign",
            f"{bundle} was not signed by this manifest DB: it is another's, or the DB has been replaced or "
            "rolled back to before its first audit.",
        )
    length, _ = store.log.head()
    if length < report.log.length:
        message = f"The log has {length:,} entries, and had {report.log.length:,} when {bundle} was made."
        return failed("log-rolled-back", f"{message} The manifest DB has been rolled back.")
    if store.log.hash_at(report.log.length) != report.log.head:
        message = f"The log's first {report.log.length:,} entries are not those that {bundle} was made from."
        return failed("log-rolled-back", f"{message} The manifest DB has been rolled back or rewritten.")
    return report.log, []

"""`audit verify`, which needs no store, and the test that a store's log has only grown since a bundle."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from datamgr.audit.bundle_check import BundleReport as BundleReport
from datamgr.audit.bundle_check import check_bundle
from datamgr.audit.model import LogEntry
from datamgr.audit.signature import key_id, trusted_keys

if TYPE_CHECKING:
    from datamgr.workspace import Workspace
    from datamgr.workspace.findings import Finding


def verify_bundle(bundle: Path, keys: Sequence[Path] = ()) -> BundleReport:
    return check_bundle(bundle, trusted_keys(keys))[0]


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

"""False alarms that a person has reviewed. Each is one exact content, so any edit is scanned afresh."""

import os

from datamgr.catalog.base import Result, check_sha256
from datamgr.errors import UsageError
from datamgr.paths import expanded
from datamgr.scanning.report import ScanUse
from datamgr.store import events
from datamgr.store.hashing import digest_file
from datamgr.store.holdings import FalseAlarm as FalseAlarm
from datamgr.store.log import now
from datamgr.workspace import Workspace


class FalseAlarms(Result):
    allowed: list[FalseAlarm]


def false_alarms(workspace: Workspace) -> FalseAlarms:
    return FalseAlarms(allowed=workspace.store.false_alarms.all())


def allow(workspace: Workspace, content: str, reason: str, use: ScanUse = "redistribute") -> FalseAlarm:
    """`content` is a SHA-256, or a file to take it from."""
    if not reason.strip():
        raise UsageError("Say in --reason why this is a false alarm. It goes in the log.")
    alarm = FalseAlarm(sha256=_hash_of(content), use=use, reason=reason.strip(), at=now())
    with workspace.store.db.transaction():
        if (copy := workspace.store.copies.get(os.path.realpath(expanded(content)))) and os.path.isfile(
            copy.path
        ):
            status = os.stat(copy.path)  # a copy that is large, or has changed, has no hash on record
            workspace.store.copies.put([copy.seen_again(status)._replace(sha256=alarm.sha256)])
        workspace.store.false_alarms.put("", alarm, f"{use}:{alarm.sha256}")
        workspace.log(events.AlarmDismissed(sha256=alarm.sha256, use=use, reason=alarm.reason))
    return alarm


def revoke(workspace: Workspace, content: str, use: ScanUse = "redistribute") -> FalseAlarm:
    key = f"{use}:{_hash_of(content)}"
    with workspace.store.db.transaction():
        if not (alarm := workspace.store.false_alarms.get("", key)):
            raise UsageError(
                f"That content is not allowed for {use}. `datamgr false-alarm list` shows what is."
            )
        workspace.store.false_alarms.delete("", key)
        workspace.log(events.AlarmRestored(sha256=alarm.sha256, use=use))
    return alarm


def _hash_of(content: str) -> str:
    try:
        return check_sha256(content)
    except ValueError:
        digest = digest_file(expanded(content))
    if digest.problem:
        raise UsageError(f"{content} is neither a SHA-256 nor a file that can be read ({digest.problem}).")
    return digest.sha256

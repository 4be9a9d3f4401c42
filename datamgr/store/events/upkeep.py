"""Events that keep datamgr itself in order."""

from typing import Literal

from datamgr.store.events.base import AuditVisible, Event, NotStored, Outcome
from datamgr.words import counted


class LoggedIn(Event, action="login", title="Store a credential"):
    service: AuditVisible[str] = ""
    kept_in: NotStored[str] = ""
    standing: NotStored[str] = ""

    def tell(self) -> str:
        return f"Kept a credential for {self.service} in the {self.kept_in}. {self.standing}".strip()


class LoggedOut(Event, action="logout", title="Drop a credential"):
    service: NotStored[str] = ""

    def tell(self) -> str:
        return f"Dropped the credential for {self.service}."


class KeysChanged(Event, action="key", title="Manage keys"):
    change: NotStored[Literal["add", "remove", "rotate", "backup", "restore"]]
    kind: NotStored[str] = ""  # of the slot
    slot: NotStored[str] = ""

    def tell(self) -> str:
        return {
            "add": f"Added the {self.kind} slot {self.slot}.",
            "remove": f"Removed the {self.kind} slot {self.slot}.",
            "rotate": "Rotated the master key. Every slot still opens the store.",
            "backup": f"Made the backup {self.slot} of the keys.",
            "restore": f"Restored access from a backup, and added the {self.kind} slot {self.slot}.",
        }[self.change]


class SpoolRefused(Event, action="spool", title="Take in waiting log entries"):
    why: NotStored[str] = ""

    def judge(self) -> Outcome:
        return "finding"

    def tell(self) -> str:
        return f"An entry from a read-only job was not taken into the log: it {self.why}."


class HookInstalled(Event, action="hook", title="Set up automatic scans"):
    summary: NotStored[str] = "Installed a git hook that scans each commit."


class Indexed(Event, action="index", title="Prepare for scans"):
    summary: NotStored[str] = "Indexed for scanning."
    files: int = 0
    tables: int = 0
    open: bool = False


class Audited(Event, action="audit", title="Make an audit"):
    since: AuditVisible[str] = ""
    until: AuditVisible[str] = ""
    log_length: int = 0
    covered: NotStored[int] = 0
    findings: NotStored[int] = 0

    def tell(self) -> str:
        return (
            f"Made an audit of {counted(self.covered, 'dataset')}, with {counted(self.findings, 'finding')}."
        )

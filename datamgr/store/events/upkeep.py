"""Events that keep datamgr itself in order."""

from typing import Literal

from datamgr.store.events.base import Event, Outcome, Shown, Told
from datamgr.words import counted


class LoggedIn(Event, action="login", title="Store a credential"):
    service: Shown[str] = ""
    kept_in: Told[str] = ""
    standing: Told[str] = ""

    def tell(self) -> str:
        return f"Kept a credential for {self.service} in the {self.kept_in}. {self.standing}".strip()


class LoggedOut(Event, action="logout", title="Drop a credential"):
    service: Told[str] = ""

    def tell(self) -> str:
        return f"Dropped the credential for {self.service}."


class KeysChanged(Event, action="key", title="Manage keys"):
    change: Told[Literal["add", "remove", "rotate", "backup", "restore"]]
    kind: Told[str] = ""  # of the slot
    slot: Told[str] = ""

    def tell(self) -> str:
        return {
            "add": f"Added the {self.kind} slot {self.slot}.",
            "remove": f"Removed the {self.kind} slot {self.slot}.",
            "rotate": "Rotated the master key. Every slot still opens the store.",
            "backup": f"Made the backup {self.slot} of the keys.",
            "restore": f"Restored access from a backup, and added the {self.kind} slot {self.slot}.",
        }[self.change]


class SpoolRefused(Event, action="spool", title="Take in waiting log entries"):
    why: Told[str] = ""

    def judge(self) -> Outcome:
        return "finding"

    def tell(self) -> str:
        return f"An entry from a read-only job was not taken into the log: it {self.why}."


class HookInstalled(Event, action="hook", title="Set up automatic scans"):
    summary: Told[str] = "Installed a git hook that scans each commit."


class Indexed(Event, action="index", title="Prepare for scans"):
    summary: Told[str] = "Indexed for scanning."
    files: int = 0
    tables: int = 0
    open: bool = False


class Audited(Event, action="audit", title="Make an audit"):
    since: Shown[str] = ""
    until: Shown[str] = ""
    log_length: int = 0
    covered: Told[int] = 0
    findings: Told[int] = 0

    def tell(self) -> str:
        return (
            f"Made an audit of {counted(self.covered, 'dataset')}, with {counted(self.findings, 'finding')}."
        )

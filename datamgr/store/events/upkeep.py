"""Events of a data steward's, and those that keep datamgr itself in order."""

from collections.abc import Sequence

from datamgr.catalog.terms import Use
from datamgr.store.events.base import USE_PHRASES, AuditVisible, Event, NotStored, UserText


class BasisWithdrawn(Event, action="basis-withdraw", title="Withdraw a permission"):
    use: AuditVisible[Use] = "online-service"
    grantor: AuditVisible[str] = ""
    document_sha256: AuditVisible[str] = ""
    hosts: AuditVisible[Sequence[str]] = ()
    reason: UserText[str] = ""

    def tell(self) -> str:
        where = f" at {', '.join(self.hosts)}" if self.hosts else ""
        return f"Withdrew the written basis from {self.grantor} for {USE_PHRASES[self.use]}{where}."


class IncidentOpened(Event, action="incident-open", title="Open an incident"):
    incident: AuditVisible[str] = ""
    what: UserText[str] = ""

    def tell(self) -> str:
        return f"Opened the incident {self.incident}."


class IncidentNoted(Event, action="incident-note", title="Add to an incident"):
    incident: AuditVisible[str] = ""
    text: UserText[str] = ""

    def tell(self) -> str:
        return f"Added a note to the incident {self.incident}."


class IncidentClosed(Event, action="incident-close", title="Close an incident"):
    incident: AuditVisible[str] = ""
    reason: UserText[str] = ""

    def tell(self) -> str:
        return f"Closed the incident {self.incident}."


class LoggedIn(Event, action="login", title="Store a credential"):
    service: AuditVisible[str] = ""


class LoggedOut(Event, action="logout", title="Drop a credential"):
    pass


class KeysChanged(Event, action="key", title="Manage keys"):
    pass


class SpoolRefused(Event, action="spool", title="Take in waiting log entries"):
    pass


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

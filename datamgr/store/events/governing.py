"""Events of a data steward's: ending a written permission, and handling an incident."""

from collections.abc import Sequence

from datamgr.catalog.terms import Use
from datamgr.store.events.base import USE_PHRASES, AuditVisible, Event, UserText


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

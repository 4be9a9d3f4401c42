"""Events that keep datamgr itself in order."""

from datamgr.store.events.base import AuditVisible, Event, NotStored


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

"""The log as an audit may show it. Each event says what that is."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from datamgr.audit.model import EventEntry, Scope
from datamgr.reports.text import scrubbed
from datamgr.store.log import Log
from datamgr.store.migrations.log_entries import corrected_summary


def audit_events(
    log: Log, scope: Scope, *, action: str | None = None, outcome: str | None = None, last: int | None = None
) -> Iterator[EventEntry]:
    """With `last`, entries that other commands have added since that one are left out."""
    chosen = None if scope.datasets is None else set(scope.datasets)
    for entry in log.events(action=action, outcome=outcome, since=scope.since, until=scope.until):
        if last is not None and entry.seq > last:
            return
        event = entry.event()
        about = [ref for ref in event.datasets if chosen is None or ref in chosen]
        if chosen is None or about or entry.dataset in chosen:
            detail = _scrubbed(event.shown() | ({"datasets": about} if about else {}))
            shown = replace(entry, detail=detail, summary=corrected_summary(entry))
            yield EventEntry.model_validate(shown, from_attributes=True)


def _scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _scrubbed(one) for key, one in value.items()}
    if isinstance(value, list):
        return list(map(_scrubbed, value))
    return scrubbed(value) if isinstance(value, str) else value

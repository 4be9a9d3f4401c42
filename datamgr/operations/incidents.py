"""`incident`: a disclosure, and what was done about it. Only a person closes one."""

import secrets

from datamgr.catalog.attestations import Incident, Note, stated
from datamgr.catalog.base import Result
from datamgr.catalog.catalog import matching
from datamgr.catalog.terms import Link
from datamgr.errors import UsageError
from datamgr.store import events, log
from datamgr.workspace import Workspace


class Incidents(Result):
    incidents: list[Incident]  # oldest first


def incidents(workspace: Workspace) -> Incidents:
    return Incidents(incidents=workspace.store.incidents.all())


def open_incident(workspace: Workspace, name: str, *, what: str) -> Incident:
    ref, binding = _subject(workspace, name)
    dataset, _, version = ref.partition("@")
    incident = Incident(
        id=secrets.token_hex(4),
        dataset=dataset,
        version=version,
        at=log.now(),
        by=log.account(),
        what=stated(what, "--what"),
        duties={link.terms.id: link.terms.duties for link in binding},
    )
    return _record(workspace, incident, events.IncidentOpened(incident=incident.id, what=incident.what))


def note_incident(workspace: Workspace, incident_id: str, *, text: str) -> Incident:
    """A closed one takes notes too, such as a late answer."""
    note = Note(at=log.now(), by=log.account(), text=stated(text, "--text"))
    with workspace.store.db.transaction():
        incident = _find(workspace, incident_id)
        noted = incident.model_copy(update={"notes": [*incident.notes, note]})
        return _record(workspace, noted, events.IncidentNoted(incident=incident.id, text=note.text))


def close_incident(workspace: Workspace, incident_id: str, *, reason: str) -> Incident:
    note = Note(at=log.now(), by=log.account(), text=stated(reason, "--reason"))
    with workspace.store.db.transaction():
        incident = _find(workspace, incident_id)
        if incident.closed:
            raise UsageError(f"{incident.id} was closed on {incident.closed.at.date()}. Nothing was changed.")
        closed = incident.model_copy(update={"closed": note})
        return _record(workspace, closed, events.IncidentClosed(incident=incident.id, reason=note.text))


def _subject(workspace: Workspace, name: str) -> tuple[str, list[Link]]:
    """A disclosure may come to light after the data was removed, and its recipe with it."""
    store = workspace.store
    removed = matching(name, store.deletions.datasets())
    if removed and not matching(name, store.holdings.datasets()):
        return removed[-1], workspace.deletions(removed[-1])[-1].lineage
    dataset = workspace.dataset(name)
    return dataset.ref, dataset.binding


def _find(workspace: Workspace, incident_id: str) -> Incident:
    for incident in workspace.store.incidents.all():
        if incident.id == incident_id.strip().lower():
            return incident
    raise UsageError(
        f"There is no incident {incident_id!r}: see `datamgr incident list`. Nothing was changed."
    )


def _record(workspace: Workspace, incident: Incident, event: events.Event) -> Incident:
    with workspace.store.db.transaction():
        workspace.store.incidents.put("", incident, incident.id)
        workspace.store.log.record(event, incident.ref)
    return incident

"""Views of incidents."""

from datamgr.catalog.attestations import Incident
from datamgr.display.blocks import coloured, heading, indented, line, moment, pairs, styled
from datamgr.display.view import View
from datamgr.operations.incidents import Incidents


def incident_view(incident: Incident) -> View:
    state = coloured("finding", "open") if incident.open else coloured("ok", "closed")
    yield line(styled(f"Incident {incident.id}", "bold"), f" of {incident.ref}: ", state)
    steps = [(incident.at, f"{incident.by} opened it: {incident.what}")]
    steps += [(note.at, f"{note.by} noted: {note.text}") for note in incident.notes]
    if closed := incident.closed:
        steps.append((closed.at, f"{closed.by} closed it: {closed.text}"))
    yield indented(pairs((moment(at), text) for at, text in sorted(steps, key=lambda step: step[0])))


def opened_view(incident: Incident) -> View:
    yield from incident_view(incident)
    for terms, duties in incident.duties.items():
        if duties:
            yield heading(f"Duties under {terms}")
            yield indented(*(f"- {duty}" for duty in duties))
    if not any(incident.duties.values()):
        yield "\nIts terms list no duties."
    yield "\nThe agreement itself, the law or your institution may ask more, and set a deadline: ask now."
    yield f"Record who was told: datamgr incident note {incident.id} --text TEXT"


def incidents_view(report: Incidents) -> View:
    for incident in report.incidents:
        yield from incident_view(incident)
    if not report.incidents:
        yield "No incident has been recorded in this home."

"""The data statement of a run, from its record: it holds even after the data has been removed."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime

from datamgr.catalog.attestations import Basis
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.store.runs import Read, Run, Sent, TableRead
from datamgr.terms.gate import ONLINE
from datamgr.words import counted
from datamgr.workspace import Workspace


def with_earlier_steps(runs: list[Run], run_id: str) -> list[Run]:
    """The run, then those that made what it read, and so on."""
    steps = [run for run in runs if run.id == run_id.lower()]
    if not steps:
        raise UsageError(f"No run has the id {run_id!r}. `datamgr runs` lists them.")
    makers = {ref: run for run in runs for ref in run.outputs}
    for step in steps:  # which grows
        steps += [makers[ref] for ref in step.datasets if ref in makers and makers[ref] not in steps]
    return steps


def run_statement(workspace: Workspace, run: Run, known: Mapping[str, Dataset]) -> str:
    commit = f" at commit {run.commit[:12]}" if run.commit else ""
    made = f" to make {', '.join(map(_in_words, run.outputs))}" if run.outputs else ""
    sentences = [f"On {run.started_at.date()} we ran {run.command}{commit}{made}."]
    if run.base_models:
        sentences.append(f"Base model: {', '.join(m.replace('@', ', revision ') for m in run.base_models)}.")
    for read in run.reads:
        sentences += _data(workspace, run, read, known.get(read.dataset))
    if not run.reads:
        sentences.append("It was not seen to read any dataset.")
    sentences += _services(workspace, run)
    if not run.watched:
        sentences.append("The run was not watched, so what native code read or sent is not known.")
    if not run.finished:
        sentences.append("Its record is unfinished, so it may have read and sent more.")
    return " ".join(sentences)


def _data(workspace: Workspace, run: Run, read: Read, dataset: Dataset | None) -> Iterator[str]:
    subject = _in_words(read.dataset, dataset.recipe.title if dataset else None)
    if read.tables:
        yield f"It read from {subject}: {'; '.join(map(_table, read.tables))}."
        if not read.only_tables:
            yield "It may have read other parts of it too."
    else:
        yield (
            f"It used {subject}, but which tables is not known. The sorted sha256sum listing of the files "
            f"held has SHA-256 {read.listing_sha256}."
        )
    if dataset and dataset.holding and dataset.holding.repins:
        yield "This copy deviates from the reference hashes or counts."
    yield f"Terms: {'; '.join(t.title for t in dataset.terms) if dataset else 'no longer in the catalog'}."
    for ref in (read.dataset, *read.ancestors):
        # The one in force then, and not a renewal.
        given = [one for one in workspace.store.acceptances.all(ref) if one.at <= (run.ended_at or one.at)]
        if given and given[-1].reference:
            yield f"Agreement reference for {ref.partition('@')[0]}: {given[-1].reference}."


def _table(table: TableRead) -> str:
    facts = [
        "rows not counted" if table.rows is None else counted(table.rows, "row"),
        table.builder and f"made by datamgr's {table.builder}",
        f"SHA-256 {table.sha256}",
    ]
    return f"{table.name or 'a table'} ({', '.join(filter(None, facts))})"


def _services(workspace: Workspace, run: Run) -> Iterator[str]:
    sent = [one for one in run.sent if one.passage != "refused"]
    for one in sent:
        yield f"{one.host} received data of {_in_words(one.dataset)}, {_permission(workspace, one)}."
    called = [host for host in run.hosts if host.passed]
    if inside := [host.host for host in called if host.internal]:
        yield f"It called {', '.join(inside)}, taken as internal and not checked."
    # Open data is not looked for, so nothing is claimed of it.
    if outside := [h.host for h in called if not h.internal and h.host not in {one.host for one in sent}]:
        yield f"It called {', '.join(outside)}, which may have received data that is not guarded."
    if unchecked := [host for host in outside if host in run.unchecked]:
        yield f"Requests to {', '.join(unchecked)} could not all be checked."
    if run.finished and not called and not sent:
        yield "No request to a service was seen to pass."


def _permission(workspace: Workspace, sent: Sent) -> str:
    if sent.passage == "public":
        return "as public data, with no written permission"
    permissions = dict.fromkeys(
        f"{basis.grantor} (recorded on {basis.at.date()})"
        for ref in (sent.dataset, *sent.ancestors)
        for basis in workspace.store.bases.all(ref)
        if basis.use == ONLINE and basis.covers(sent.host) and _was_in_force(basis, sent.at)
    )
    return " from ".join(filter(None, ["under a written permission", " and ".join(permissions)]))


def _was_in_force(basis: Basis, moment: datetime) -> bool:
    if ended := basis.withdrawn:
        return basis.at <= moment <= ended.at and moment.date() <= (ended.was_until or date.max)
    return basis.at <= moment and not basis.expired(moment.date())


def _in_words(ref: str, title: str | None = None) -> str:
    name, _, version = ref.partition("@")
    return f"{title or name}, version {version}"

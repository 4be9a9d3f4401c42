"""`check`: may I? It works for datasets that are not held."""

from collections.abc import Sequence

from datamgr.catalog.base import DatasetResult, Result
from datamgr.catalog.suggestions import suggest
from datamgr.catalog.terms import Use
from datamgr.catalog.verdicts import AcceptanceState, Decision, Part
from datamgr.dataset import Dataset
from datamgr.errors import RefusedError, UsageError
from datamgr.operations.tracing import trace
from datamgr.store import events
from datamgr.terms.gate import ONLINE, acceptance, decision, parse_host, parse_use
from datamgr.workspace import Workspace


class Answer(DatasetResult, Decision):
    table: str | None
    acceptance: AcceptanceState


class CheckReport(Result):
    ok: bool
    use: Use
    datasets: list[Answer]
    notes: list[str]  # what was not looked at

    @property
    def exit_status(self) -> int:
        return 0 if self.ok else RefusedError.exit_status


def check(
    workspace: Workspace, names: Sequence[str], use: str, table: str | None = None, host: str | None = None
) -> CheckReport:
    asked = parse_use(use)
    if host is not None and asked != ONLINE:
        raise UsageError(f"--host goes only with --use {ONLINE}.")
    host = None if host is None else parse_host(host)
    answers = []
    gaps = trace(workspace, [workspace.dataset(name) for name in names])
    for dataset in [workspace.dataset(name) for name in names]:
        part = _part(workspace, dataset, table) if table else None
        decided = decision(workspace, dataset, asked, part, host=host)
        state, _ = acceptance(workspace, dataset)
        answers.append(Answer(**dict(decided), **dataset.names, table=table, acceptance=state))
        # A question alone is no reason to make a store and a key.
        if workspace.store.db.exists:
            workspace.log(events.Asked(use=asked, verdict=decided.verdict), dataset)
    ok = not any(answer.refused for answer in answers)
    return CheckReport(ok=ok, use=asked, datasets=answers, notes=list(gaps.values()))


def _part(workspace: Workspace, dataset: Dataset, table: str) -> Part:
    recipe = dataset.recipe
    parts = [Part(t.name, t.file, t.build is not None) for t in workspace.store.tables.all(dataset.ref)]
    parts += [Part(t.name, t.file) for t in recipe.tables]
    parts += [Part(build.name, build.path, True) for build in recipe.builds]
    for part in parts:
        if part.table.lower() == table.lower():
            return part
    hint = suggest(table, (part.table for part in parts))
    raise UsageError(f"{dataset.name} has no table called {table!r}.{hint}")

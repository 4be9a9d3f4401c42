"""The end of a fetch or an adoption: the holding as it now stands, the result, and its log event."""

from datamgr.errors import DatamgrError
from datamgr.fetching import extent
from datamgr.fetching.plan import Plan, Request
from datamgr.fetching.record import Recorder
from datamgr.fetching.result import Obtained, TableCount
from datamgr.jama.summary import summarise
from datamgr.store import folders
from datamgr.store.events.base import MOST_LOGGED
from datamgr.store.holdings import Check, TableRecord
from datamgr.store.log import now
from datamgr.tables.advice import table_warnings, where_to_add
from datamgr.terms import evidence, licences
from datamgr.terms.gate import accept_command, acceptance_problem
from datamgr.words import counted
from datamgr.workspace.findings import by_kind
from datamgr.workspace.integrity import extra_files, licence_changes

_MOST_REPORTED = 100  # beside those built, which may have odd rows; `show` has every table


def close(
    request: Request, recorder: Recorder, plan: Plan | None, failure: DatamgrError | None, advice: str | None
) -> Obtained:
    workspace, dataset, notes = request.workspace, request.dataset, request.notes
    on_record = recorder.on_record
    tables = recorder.set_tables(()) if on_record else []
    if request.options.repin and not any(link.terms.needs_acceptance for link in dataset.lineage):
        licences.acknowledge(workspace, dataset)
    reported = {finding.path for finding in notes.findings}
    findings = notes.findings + [f for f in recorder.damaged.values() if f.path not in reported]
    articles = summarise(workspace, dataset) if on_record else None
    held = extent.of_everything(request, extent.of_files(request, recorder, plan), tables, articles)
    with workspace.store.db.transaction():
        if on_record:
            recorder.save(
                **held._asdict(),
                checked=_check(request, recorder),
                recipe=dataset.recipe.without_secrets(),
                recipe_sha256=dataset.recipe.sha256,
                files=len(recorder.records),
                bytes=sum(file.bytes for file in recorder.records.values()),
                repins=len(recorder.expectations.repins),
            )
            _warn(request, recorder, tables)
        result = Obtained(
            name=dataset.name,
            unambiguous_name=dataset.unambiguous_name,
            version=dataset.recipe.version,
            source=request.source.id,
            source_role=request.source.role,
            held=on_record and held.complete,
            folder=str(recorder.dataset.folder) if on_record else None,
            kept_earlier=recorder.replacing and not recorder.begun,
            in_place=recorder.holding.folder is not None,
            extent=held.extent if on_record else None,
            files=len(recorder.records),
            bytes=recorder.holding.bytes,
            downloaded=len(recorder.downloaded),
            downloaded_bytes=sum(file.bytes for file in recorder.downloaded),
            restored=recorder.restored,
            repinned=recorder.repinned,
            built=recorder.built,
            table_count=len(tables),
            tables=[TableCount.of(t) for n, t in enumerate(tables) if n < _MOST_REPORTED or t.build],
            findings=findings + licence_changes(workspace, dataset),
            warnings=notes.warnings,
            changes=notes.changes,
            advice=advice,
            journal=articles,
            failure=failure,
        )
        _log(request, recorder, result)
    return result


def _check(request: Request, recorder: Recorder) -> Check | None:
    problems, everything = by_kind(recorder.damaged.values()), recorder.read_everything
    files, notes = recorder.records.values(), request.notes
    if everything and (extra := len(extra_files(request.workspace, recorder.dataset, files))):
        problems["extra"] = extra
        if not any(finding.kind == "extra" for finding in notes.findings):
            notes.warn(f"its folder has {counted(extra, 'extra file')}; `verify` names them.")
    earlier = None if everything or problems else recorder.holding.checked
    return earlier or Check(at=now(), by=request.action, problems=problems)


def _warn(request: Request, recorder: Recorder, tables: list[TableRecord]) -> None:
    dataset, holding, notes, warn = recorder.dataset, recorder.holding, request.notes, request.notes.warn
    notes.warnings += table_warnings(tables)
    notes.warnings += where_to_add(
        notes.warnings, request.workspace.catalog.files.get(dataset.ref), bool(tables)
    )
    rowless = {t.file for t in tables if t.rows == 0} - {t.file for t in tables if t.rows}
    unconfirmed = (file for file in recorder.downloaded if file.evidence == "first-seen")
    for file in [file for file in unconfirmed if not file.bytes or file.path in rowless][:MOST_LOGGED]:
        state = "has no rows" if file.bytes else "is empty"
        warn(f"{file.path} {state}, and no hash confirms that this is the data.")
    for link in holding.lineage[len(request.dataset.lineage) :]:
        warn(f"it is also bound by the terms {link.terms.id} ({link.dataset}), whatever its recipe says.")
    if holding.include and holding.include == dataset.recipe.default_include:
        warn("only its default part was taken. `--include '*'` takes all of it, and `--include GLOB` a part.")
    if holding.licence_conflict:
        warn(evidence.conflict(dataset))
    if len(holding.lineage) > len(request.dataset.lineage) and acceptance_problem(request.workspace, dataset):
        warn(f"it cannot be used until you accept its terms: {accept_command(dataset)}")
    if recorder.begun and dataset.restricted and (exposed := folders.exposure(dataset.folder)):
        warn(f"this is restricted data, and it lies in {exposed}. Take care that it is not passed on.")


def _log(request: Request, recorder: Recorder, result: Obtained) -> None:
    event, holding = request.notes.event, recorder.holding
    told = ["source", "source_role", "files", "bytes", "downloaded", "downloaded_bytes", "built"]
    told += [name for name in ("restored", "repinned", "findings") if getattr(result, name)]
    vars(event).update((name, getattr(result, name)) for name in told)
    event.recipe_sha256, event.revision = request.dataset.recipe.sha256, holding.revision
    event.include, event.begun = len(holding.include or ()), recorder.begun
    event.supplied, event.saved = holding.origin != "fetched", request.options.saved is not None
    event.extent = result.journal.extent if result.journal else None
    if result.repinned and (repin := recorder.expectations.repins.get(result.repinned[0])):
        event.reason = repin.reason
    if result.failure:
        request.workspace.log_failure(event, recorder.dataset, result.failure)
    else:
        request.workspace.log(event, recorder.dataset)

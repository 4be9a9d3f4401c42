"""The end of a fetch or an adoption: the holding as it now stands, its log event, and the report."""

from datamgr.catalog.jama import CASES
from datamgr.errors import DatamgrError
from datamgr.operations.fetch.intake import Intake, without_secrets
from datamgr.operations.fetch.result import Obtained, TableCount
from datamgr.store import folders
from datamgr.store.holdings import Check, TableRecord
from datamgr.store.log import Outcome, now
from datamgr.words import counted, size
from datamgr.workspace import licences
from datamgr.workspace.findings import by_kind, for_the_log, tally
from datamgr.workspace.integrity import extra_files
from datamgr.workspace.jama.summary import summarise
from datamgr.workspace.tables import table_extent

_MOST_REPORTED = 100  # `show` has every table
_MOST_LOGGED = 20


def conclude(
    intake: Intake,
    action: str,
    *,
    complete: bool,
    read_everything: bool = True,
    failure: DatamgrError | None = None,
    advice: str | None = None,
) -> Obtained:
    workspace, store = intake.workspace, intake.workspace.store
    intake.flush()
    complete = complete and not intake.torn
    if intake.options.repin and not any(link.terms.needs_acceptance for link in intake.dataset.lineage):
        licences.acknowledge(workspace, intake.dataset)
    reported = {finding.path for finding in intake.findings}
    findings = intake.findings + [f for f in intake.damaged.values() if f.path not in reported]
    findings += licences.changes(workspace, intake.dataset)

    on_record = intake.begun or (intake.dataset.holding is not None and not intake.replacing)
    tables = _current_tables(intake) if on_record else []
    articles = summarise(workspace, intake.dataset) if on_record else None
    if intake.dataset.recipe.journal:
        complete = complete and articles is not None and articles.complete
        intake.update(extent=articles.extent if articles else None)
    elif on_record and complete and not intake.holding.extent:
        intake.update(extent=table_extent(intake.dataset.recipe.tables_at(intake.source), tables))
    with store.db.transaction():
        if on_record:
            _update_holding(intake, action, tables, complete, read_everything)
        report = Obtained(
            name=intake.dataset.name,
            version=intake.dataset.recipe.version,
            source=intake.source.id,
            source_role=intake.source.role,
            held=on_record and complete,
            folder=str(intake.current().folder) if on_record else None,
            kept_earlier=intake.replacing and not intake.begun,
            in_place=intake.holding.folder is not None,
            extent=intake.holding.extent if on_record else None,
            files=len(intake.records),
            bytes=intake.holding.bytes,
            downloaded=len(intake.downloaded),
            downloaded_bytes=sum(file.bytes for file in intake.downloaded),
            restored=intake.restored,
            repinned=intake.repinned,
            built=intake.built,
            tables=[
                TableCount(
                    name=t.name, file=t.file, rows=t.rows, oddities=t.build.oddities if t.build else {}
                )
                for t in tables[:_MOST_REPORTED]
            ],
            findings=findings,
            warnings=intake.warnings + (_warnings(intake, tables) if on_record else []),
            advice=advice,
            journal=articles,
            failure=failure,
        )
        _log(intake, action, report)
    return report


def _current_tables(intake: Intake) -> list[TableRecord]:
    """Drops the tables of files that have since been replaced."""
    store, ref = intake.workspace.store, intake.dataset.ref
    current = []
    for table in store.tables.all(ref):
        file = intake.records.get(table.file)
        if file and file.sha256 == table.file_sha256:
            current.append(table)
        else:
            store.tables.delete(ref, table.name)
    return intake.dataset.in_recipe_order(current)


def _update_holding(
    intake: Intake, action: str, tables: list[TableRecord], complete: bool, read_everything: bool
) -> None:
    intake.bind(())
    dataset, store = intake.current(), intake.workspace.store
    problems = by_kind(intake.damaged.values())
    if read_everything and (extra := extra_files(intake.workspace, dataset, intake.records.values())):
        problems["extra"] = len(extra)
        if not any(finding.kind == "extra" for finding in intake.findings):
            intake.warnings.append(
                f"its folder has {counted(len(extra), 'extra file')}; `verify` names them."
            )
    earlier = intake.holding.checked
    if earlier is None or read_everything or problems:
        intake.update(checked=Check(at=now(), by=action, problems=problems))
    own = [t for t in tables if (t.name == CASES if dataset.recipe.journal else t.build is None)]
    counts = [table.rows for table in own if table.rows is not None]
    intake.update(
        recipe=without_secrets(dataset.recipe),
        recipe_sha256=dataset.recipe.sha256,
        complete=complete,
        files=len(intake.records),
        bytes=sum(file.bytes for file in intake.records.values()),
        rows=sum(counts) if counts else None,
        repins=sum(repin.source == intake.source.id for repin in store.repins.all(dataset.ref)),
    )
    store.holdings.put(dataset.ref, intake.holding)


def _warnings(intake: Intake, tables: list[TableRecord]) -> list[str]:
    dataset, holding = intake.current(), intake.holding
    warnings = [f"table {table.name}: {text}" for table in tables for text in table.warnings][:_MOST_REPORTED]
    rowless = {t.file for t in tables if t.rows == 0} - {t.file for t in tables if t.rows}
    unconfirmed = (file for file in intake.downloaded if file.evidence == "first-seen")
    for file in [file for file in unconfirmed if not file.bytes or file.path in rowless][:_MOST_LOGGED]:
        state = "has no rows" if file.bytes else "is empty"
        warnings.append(f"{file.path} {state}, and no hash confirms that this is the data.")
    for link in holding.lineage[len(intake.dataset.lineage) :]:
        warnings.append(
            f"it is also bound by the terms {link.terms.id} ({link.dataset}), whatever its recipe says."
        )
    if holding.licence_conflict:
        warnings.append(
            f"the source declares the licence {holding.declared_licence!r}, which conflicts with the terms "
            "recorded here. The recorded terms apply."
        )
    if intake.begun and dataset.restricted and (exposed := folders.exposure(dataset.folder)):
        warnings.append(
            f"this is restricted data, and it lies in {exposed}. Take care that it is not passed on."
        )
    return warnings


def _log(intake: Intake, action: str, report: Obtained) -> None:
    dataset = intake.current()
    detail = report.model_dump(include={"source", "source_role", "files", "bytes", "downloaded", "built"})
    detail |= {"recipe_sha256": dataset.recipe.sha256, "include": len(intake.holding.include or ())}
    detail |= {"revision": intake.holding.revision, **intake.log_detail}
    if report.journal:
        how = (
            "Adopted saved copies"
            if intake.options.saved
            else f"Downloaded {counted(report.downloaded, 'file')}"
        )
        done = [f"{how}, and holds {report.journal.extent}"]
    elif intake.holding.origin != "fetched" and not report.downloaded:
        done = [f"Recorded {counted(report.files, 'file')} supplied by the user, in place"]
    elif report.downloaded:
        amount = f"{counted(report.downloaded, 'file')} ({size(report.downloaded_bytes)})"
        origin = "the official source" if report.source_role == "official" else f"the mirror {report.source}"
        done = [f"Downloaded {amount} from {origin}"]
    else:
        done = ["Nothing was downloaded"]
    for verb, paths in (("restored", report.restored), ("repinned", report.repinned)):
        if paths:
            done.append(f"{verb} {counted(len(paths), 'file')}")
            detail[verb] = len(paths) if dataset.names_are_sensitive else paths[:_MOST_LOGGED]
    if report.repinned:
        detail["reason"] = intake.expectations.repins[report.repinned[0]].reason
    if report.built:
        done.append(f"built {counted(len(report.built), 'table')}")
    if report.findings:
        done = [*(done if intake.begun else ["Nothing was recorded"]), f"found {tally(report.findings)}"]
        detail["findings"] = for_the_log(dataset, report.findings)
    if report.failure:
        intake.workspace.log_failure(action, dataset, report.failure, detail)
    else:
        outcome: Outcome = "finding" if report.findings else "ok"
        intake.workspace.store.log.append(action, dataset.ref, outcome, "; ".join(done) + ".", detail)

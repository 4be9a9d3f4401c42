"""The end of a fetch or an adoption: how much is held, its record, the result with its advice, the log."""

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from datamgr.errors import AccessDeniedError, DatamgrError, TransferError
from datamgr.fetching.options import has_articles
from datamgr.fetching.plan import HeldCopy, NotArrived, Notes, Plan, Request
from datamgr.fetching.record import Recorder, Written
from datamgr.fetching.result import Obtained, TableCount
from datamgr.jama.summary import JournalSummary, advice_on_articles, summarise
from datamgr.store import events, folders
from datamgr.store.events.base import MOST_LOGGED
from datamgr.store.holdings import Check, TableRecord
from datamgr.store.log import now
from datamgr.tables.advice import table_warnings, where_to_add
from datamgr.tables.records import table_extent
from datamgr.terms import evidence, licences, twins
from datamgr.terms.gate import accept_command, acceptance_problem
from datamgr.words import counted, first_few
from datamgr.workspace.findings import Finding, by_kind
from datamgr.workspace.integrity import extra_files, licence_changes

_MOST_REPORTED = 100  # tables, beside those built, which may have odd rows; `show` has them all


class Extent(NamedTuple):
    """How much of a dataset is held. Nothing but this module decides that a copy is complete."""

    complete: bool  # all of the part that was asked for is there
    include: list[str] | None
    extent: str | None
    rows: int | None = None


def extent_of_files(request: Request, held: HeldCopy, written: Written, plan: Plan | None) -> Extent:
    """With no plan, the source was not asked, and what was on record stands."""
    holding, records = held.holding, held.records
    if plan is None:
        return Extent(held.was_complete and not written.torn, holding.include, holding.extent)
    accounted_for, data = records.keys() | held.expectations.gone, plan.data_paths
    # An adopted copy need not have the licence file beside it.
    wanted = (file.path for file in plan.chosen if file.role == "data" or holding.origin == "fetched")
    has_all = bool(records) and accounted_for.issuperset(wanted)
    # Some files may have been brought to a new edition, while others are still of the old.
    downloaded = {file.path for file in written.downloaded}
    is_behind = any(file.role == "data" and file.path not in downloaded for file in plan.needed)
    is_mixed = is_behind and (written.changed_a_file or not held.was_complete)
    earlier = (holding.include or []) if held.was_complete or written.begun else []
    patterns, count = request.selection.patterns, sum(path in records for path in data)
    is_part = bool(patterns) and not accounted_for.issuperset(data)
    return Extent(
        complete=has_all and not (is_mixed or plan.other_edition or written.torn),
        include=list(dict.fromkeys(earlier + patterns)) if is_part else None,
        extent=None if count == len(data) else f"{count:,} of {len(data):,} files",
    )


def finish(
    request: Request,
    recorder: Recorder,
    files: Extent,
    notes: Notes,
    failure: DatamgrError | None,
    in_place: bool,
) -> Obtained:
    workspace, dataset, written = request.workspace, request.dataset, recorder.written
    on_record = recorder.on_record
    tables = recorder.set_tables(()) if on_record else []
    if request.options.repin and not any(link.terms.needs_acceptance for link in dataset.lineage):
        licences.acknowledge(workspace, dataset)
    reported = {finding.path for finding in notes.findings}
    findings = notes.findings + [f for f in recorder.damaged.values() if f.path not in reported]
    warnings = list(notes.warnings)
    articles = summarise(workspace, dataset) if on_record and dataset.recipe.journal else None
    extent = _extent_of_rows(request, files, tables, articles)
    with workspace.store.db.transaction():
        if on_record:
            check = _check(request, recorder.held, recorder.hashed_everything)
            extra = check.problems.get("extra") if recorder.hashed_everything else 0
            if extra and not any(finding.kind == "extra" for finding in notes.findings):
                warnings.append(f"its folder has {counted(extra, 'extra file')}; `verify` names them.")
            # A revision that was asked for, and of which nothing came, is not the one that is held.
            earlier = dataset.holding if (failure or notes.findings) and not written.begun else None
            recorder.save(
                revision=(earlier or recorder.holding).revision,
                **extent._asdict(),
                checked=check,
                files=len(recorder.records),
                bytes=sum(file.bytes for file in recorder.records.values()),
                repins=len(recorder.repins),
            )
            if written.begun:
                twins.reinstate(workspace.store, dataset.ref)
            warnings += table_warnings(tables)
            warnings += where_to_add(warnings, workspace.catalog.files.get(dataset.ref), bool(tables))
            warnings += _warnings(request, recorder.held, written, tables)
        result = Obtained(
            **dataset.names,
            source=request.source.id,
            source_role=request.source.role,
            held=on_record and extent.complete,
            folder=str(recorder.dataset.folder) if on_record else None,
            kept_earlier=recorder.replacing and not written.begun,
            in_place=recorder.holding.folder is not None,
            extent=extent.extent if on_record else None,
            files=len(recorder.records),
            bytes=recorder.holding.bytes,
            downloaded=len(written.downloaded),
            downloaded_bytes=sum(file.bytes for file in written.downloaded),
            restored=written.restored,
            repinned=written.repinned,
            built=written.built,
            table_count=len(tables),
            tables=[TableCount.of(t) for n, t in enumerate(tables) if n < _MOST_REPORTED or t.build],
            findings=findings + licence_changes(workspace, dataset),
            warnings=warnings,
            changes=notes.changes,
            advice=_advice_on_findings(request, recorder.held, notes.findings, in_place),
            journal=articles,
            failure=failure,
        )
        _log(request, recorder.held, result, notes.logged | {"begun": written.begun})
    return result


def _extent_of_rows(
    request: Request, files: Extent, tables: Sequence[TableRecord], articles: JournalSummary | None
) -> Extent:
    recipe = request.dataset.recipe
    if articles:
        complete = files.complete and articles.complete
        return Extent(complete, files.include, articles.extent, articles.obtained or None)
    if recipe.journal:
        return Extent(False, files.include, None)
    counts = [table.rows for table in tables if table.rows is not None and not table.build]
    lacking = table_extent(recipe.tables_at(request.source), tables) if files.complete else None
    return files._replace(extent=files.extent or lacking, rows=sum(counts) if counts else None)


def _check(request: Request, held: HeldCopy, hashed_everything: bool) -> Check:
    """A fetch counts as the copy's last check if it read every file, or found one damaged."""
    problems = by_kind(held.damaged.values())
    if hashed_everything:
        if extra := extra_files(request.workspace, held.dataset, held.records.values()):
            problems["extra"] = len(extra)
    elif held.holding.checked and not problems:
        return held.holding.checked
    return Check(at=now(), by=request.action, problems=problems)


def _warnings(request: Request, held: HeldCopy, written: Written, tables: list[TableRecord]) -> Iterator[str]:
    dataset, holding = held.dataset, held.holding
    if written.replaced_copy:
        yield f"the copy that this replaces is kept in {written.replaced_copy}, until you delete it."
    rowless = {t.file for t in tables if t.rows == 0} - {t.file for t in tables if t.rows}
    unconfirmed = (file for file in written.downloaded if file.evidence == "first-seen")
    for file in [file for file in unconfirmed if not file.bytes or file.path in rowless][:MOST_LOGGED]:
        state = "has no rows" if file.bytes else "is empty"
        yield f"{file.path} {state}, and no hash confirms that this is the data."
    for link in holding.lineage[len(request.dataset.lineage) :]:
        yield f"it is also bound by the terms {link.terms.id} ({link.dataset}), whatever its recipe says."
    if holding.include and holding.include == dataset.recipe.default_include:
        yield "only its default part was taken. `--include '*'` takes all of it, and `--include GLOB` a part."
    if holding.licence_conflict:
        yield evidence.conflict(dataset)
    if len(holding.lineage) > len(request.dataset.lineage) and acceptance_problem(request.workspace, dataset):
        yield f"it cannot be used until you accept its terms: {accept_command(dataset)}"
    # `restricted` last: it has every held dataset compared anew.
    if written.begun and (exposed := folders.exposure(dataset.folder)) and dataset.restricted:
        yield f"this is restricted data, and it lies in {exposed}. Take care that it is not passed on."


def _log(request: Request, held: HeldCopy, result: Obtained, fields: dict[str, object]) -> None:
    names = ["source", "source_role", "files", "bytes", "downloaded", "downloaded_bytes", "built"]
    names += [name for name in ("restored", "repinned", "findings") if getattr(result, name)]
    event = events.Adopted() if request.action == "adopt" else events.Fetched()
    vars(event).update(fields | {name: getattr(result, name) for name in names})
    event.recipe_sha256, event.revision = request.dataset.recipe.sha256, held.holding.revision
    event.include = len(held.holding.include or ())
    event.supplied, event.saved = held.holding.origin != "fetched", request.options.saved is not None
    event.extent = result.journal.extent if result.journal else None
    if result.repinned and (repin := held.expectations.repins.get(result.repinned[0])):
        event.reason = repin.reason
    if result.failure:
        request.workspace.log_failure(event, held.dataset, result.failure)
    else:
        request.workspace.log(event, held.dataset)


def _advice_on_findings(
    request: Request, held: HeldCopy, findings: list[Finding], in_place: bool
) -> str | None:
    kinds, source, name = {f.kind for f in findings}, request.source, request.dataset.unambiguous_name
    shrunk = "missing" in kinds and held.replacing and not source.downloads
    users_file_changed = any(in_place or held.records[path].location is not None for path in held.damaged)
    if users_file_changed or shrunk or kinds & {"mismatch", "rows", "extra"}:
        repin = f"If you have looked and this is the data that you want, run: {_repin_command(request)}"
        return f"Nothing in the folder was changed. {repin}" if in_place else repin
    missing = [f"/{finding.path}" for finding in findings if finding.kind == "missing"]
    if missing and source.checksum_list and all("/." in path for path in missing):
        return (
            "These are dot files, which PhysioNet's folder indexes hide, so wget never saw them. The rest is "
            f"recorded. `datamgr fetch {name}` gets just these."
        )
    if missing and held.records:
        return (
            "What was found is recorded. Name that part with --include, "
            f"or get the rest with `datamgr fetch {name}`."
        )
    if in_place and kinds and not held.records:
        return "Nothing was recorded."
    if request.dataset.recipe.journal:
        return advice_on_articles(name, kinds, adopting=bool(request.options.saved))
    return None


def advice_on_failure(
    request: Request, failure: DatamgrError, downloaded: int, plan: Plan | None, extent: str | None
) -> str:
    dataset, lines = request.dataset, []
    if not has_articles(dataset, request.options):
        if downloaded:
            lines.append(
                f"What arrived is kept ({extent or counted(downloaded, 'file')}). "
                "Run this command again for the rest, or name a part with --include."
            )
        if isinstance(failure, AccessDeniedError) and plan is None:
            lines.append("Nothing was downloaded.")
    mirrors = [source for source in dataset.recipe.sources if source.role != "official"]
    out_of_reach = isinstance(failure, TransferError | AccessDeniedError)
    if mirrors and out_of_reach and request.source.role == "official":
        lines.append("datamgr never falls back to a mirror by itself. To take one:")
        command = f"datamgr fetch {dataset.unambiguous_name} --source"
        lines += [f"  {command} {m.id}   ({m.role}, {m.address})" for m in mirrors]
    return "\n".join(lines)


def first_failure(failures: list[NotArrived]) -> DatamgrError:
    """One error for them all. An access refusal explains the rest, so it comes first."""
    (path, error), *others = sorted(failures, key=lambda one: (one.error.exit_status, one.path))
    if path not in str(error) and isinstance(error, TransferError):
        error.amend(f"{path}: ")
    if others:
        named = first_few([one.path for one in others], 5)
        error.amend(after=f"{counted(len(others), 'other file')} did not arrive either: {named}")
    return error


def _repin_command(request: Request) -> str:
    """The command that was run, to be run again with a reason."""
    words = ["datamgr", request.action, request.dataset.unambiguous_name]
    if request.action == "adopt":
        words.append("PATH")
    if request.source.role != "official":
        words += ["--source", request.source.id]
    for pattern in request.options.include:
        words += ["--include", shlex.quote(pattern)]
    if request.options.refresh:
        words.append("--refresh")
    return " ".join([*words, "--repin", "REASON"])

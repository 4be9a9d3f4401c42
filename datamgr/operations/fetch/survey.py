"""Taking stock of what is held already, and of how much of the whole that is."""

from collections.abc import Sequence
from pathlib import Path

from datamgr.operations.fetch.admission import Admitted, Candidate
from datamgr.operations.fetch.intake import Intake
from datamgr.sources.interface import RemoteFile
from datamgr.store.files import FileRecord
from datamgr.store.hashing import digest_file
from datamgr.store.log import timestamp
from datamgr.workspace.integrity import read_every_byte
from datamgr.workspace.selection import Selection

REPIN_ADVICE = "If you have looked and this is the data that you want, run: datamgr {command} --repin REASON"


def survey(intake: Intake, selection: Selection) -> bool:
    """Hash the held files that are asked for, and say whether that was all of them."""
    files = [f for f in intake.records.values() if f.role != "data" or selection.takes(f.path, f.url)]
    if not files:
        return not intake.records
    dataset, total = intake.current(), sum(file.bytes for file in files)
    found = read_every_byte(dataset, files, intake.progress, total=total, jobs=intake.options.jobs)
    intake.damaged = found.damaged
    if found.touched:
        intake.records.update((file.path, file) for file in found.touched)
        intake.workspace.store.files.put(dataset.ref, found.touched)
    _judge_again(intake, [file for file in files if _is_in_doubt(intake, file)])
    return len(files) == len(intake.records)


def note_extent(
    intake: Intake, selection: Selection, offered: Sequence[RemoteFile], chosen: Sequence[RemoteFile]
) -> bool:
    """Record which part this is, and say whether all of that part is there."""
    gone = {path for path, repin in intake.expectations.repins.items() if repin.sha256 is None}
    data = [file.path for file in offered if file.role == "data"]
    held = sum(path in intake.records for path in data)
    whole = all(path in intake.records or path in gone for path in data)
    # An adopted copy need not have the licence file beside it.
    needed = [file for file in chosen if file.role == "data" or intake.holding.origin == "fetched"]
    complete = all(file.path in intake.records or file.path in gone for file in needed)
    earlier = (intake.holding.include or []) if intake.holding.complete or intake.begun else []
    part = None if whole or not selection.patterns else list(dict.fromkeys([*earlier, *selection.patterns]))
    intake.update(include=part, extent=None if held == len(data) else f"{held:,} of {len(data):,} files")
    return complete


def recount_tables(intake: Intake) -> None:
    """A recipe's tables can change while its files do not."""
    recipe, store = intake.dataset.recipe, intake.workspace.store
    earlier = intake.holding.recipe
    source = next((source for source in earlier.sources if source.id == intake.source.id), intake.source)
    if earlier.tables_at(source) == recipe.tables_at(intake.source):
        return
    files = [
        file for file in intake.records.values() if file.role == "data" and file.path not in intake.damaged
    ]
    admission = intake.admission([file.path for file in files])
    dataset = intake.current()
    tables = [t for f in files for t in admission.plan.measure(f.path, Path(dataset.locate(f)), f.sha256)]
    paths = {file.path for file in files}
    with store.db.transaction():
        for table in store.tables.all(recipe.ref):
            if table.file in paths:
                store.tables.delete(recipe.ref, table.name)
        store.tables.put_many(recipe.ref, ((table.name, table) for table in tables))


def _is_in_doubt(intake: Intake, file: FileRecord) -> bool:
    """A file in the user's folder, whose change is to be taken or whose pin came after it was recorded."""
    if file.location is None:
        return False
    if file.path in intake.damaged:
        return bool(intake.options.repin)
    pin = intake.expectations.pins.get(file.path)
    return pin is not None and pin.sha256 != file.sha256 and file.evidence not in ("repinned", "locked")


def _judge_again(intake: Intake, changed: list[FileRecord]) -> None:
    if not changed:
        return
    admission = intake.admission([file.path for file in intake.records.values() if file.role == "data"])
    for record in changed:
        file = Path(intake.current().locate(record))
        digest = digest_file(file)
        if digest.problem == "missing" and intake.options.repin:
            intake.drop(record.path, intake.options.repin)
        elif not digest.problem:
            listed = RemoteFile(
                record.path, record.url or "", role="data" if record.role == "data" else "licence"
            )
            verdict = admission.judge(Candidate(listed, file, digest.sha256, digest.bytes))
            if isinstance(verdict, Admitted):
                taken = record._replace(
                    bytes=digest.bytes,
                    sha256=digest.sha256,
                    mtime_ns=digest.mtime_ns,
                    accessed_at=timestamp(),
                    evidence=verdict.evidence,
                )
                intake.record(taken, verdict.tables, verdict.repin)
            else:
                intake.findings.append(verdict)

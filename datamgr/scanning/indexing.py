"""Building a dataset's index, which is keyed and holds no text, and saying what it leaves out."""

import math
import shutil
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

from datamgr.catalog.base import Result
from datamgr.errors import CheckFailedError, TransferError, UsageError
from datamgr.leaks.index.file import Index
from datamgr.progress import Progress
from datamgr.scanning.index_plan import IndexPlan
from datamgr.store import events
from datamgr.store.hashing import digest_all, digest_file
from datamgr.store.locking import locked
from datamgr.store.private_files import make_private_folder
from datamgr.store.records import Records
from datamgr.words import size

# Bytes of text that a scan will index unasked, all datasets together. It takes a few seconds.
BUILT_UNASKED = 100_000_000


class Indexer:
    """Gives indexes, and builds those that are missing: any with `build_large`, or else the quick ones."""

    def __init__(self, progress: Progress, jobs: int | None = None, build_large: bool = False) -> None:
        self._progress, self._jobs = progress, jobs
        self._most = self.room = math.inf if build_large else BUILT_UNASKED

    def if_quick(self, plan: IndexPlan) -> Index | None:
        if (index := plan.current()) or plan.text_size > self.room:
            return index
        self.room -= plan.text_size
        return build(plan, self._jobs, self._progress)

    def require(self, plans: list[IndexPlan]) -> list[Index]:
        current = [plan.current() for plan in plans]
        missing = [plan for plan, index in zip(plans, current, strict=True) if not index]
        if (text_size := sum(plan.text_size for plan in missing)) > self.room:
            refs = [plan.dataset.ref for plan in missing]
            raise UsageError(
                f"There is no current index of {', '.join(refs)}, and about {size(text_size)} of text "
                "is too much to index while you wait. Nothing was scanned. "
                f"Run `datamgr index {' '.join(refs)}` once."
            )
        self.room -= text_size
        return [i or build(plan, self._jobs, self._progress) for plan, i in zip(plans, current, strict=True)]

    def excuses(self, plans: list[IndexPlan]) -> tuple[list[Index], list[str]]:
        """Of open datasets, with notes on those left out. Without one a scan is only stricter."""
        indexes, notes = [], []
        for plan in plans:
            try:
                if index := self.if_quick(plan):
                    indexes.append(index)
                else:
                    name, ref = plan.dataset.name, plan.dataset.ref
                    notes.append(f"{name} excuses nothing until you run `datamgr index {ref}`.")
            except CheckFailedError as error:
                notes.append(f"{error} Until then it excuses nothing.")
        return indexes, notes

    def unrecorded(self, plan: IndexPlan) -> Index | None:
        """Of the folder's new and edited files, if it has any. Apart, so that one file costs no rebuild."""
        if not plan.unrecorded:
            return None
        name, file, progress = plan.dataset.name, plan.file.with_name("unrecorded"), self._progress
        key = plan.workspace.store.key_for("index")
        if current := Index.current(file, key, plan.unrecorded_stamp):
            return current
        from datamgr.leaks.index.build import build_index
        from datamgr.leaks.index.content import HeldFile, read_content

        amount = sum(one.stat().st_size for one in plan.unrecorded if one.is_file())
        if amount > self._most:
            raise UsageError(
                f"{name}: its folder has {size(amount)} of new or edited files, which is too much to index "
                f"while you wait. Nothing was scanned. Run `datamgr index {plan.dataset.ref}` once."
            )
        with nullcontext() if plan.workspace.home.read_only else _locked(plan, progress):
            digests = {one: digest_file(one) for one in plan.unrecorded}
            files = [HeldFile(one, digest.bytes, digest.sha256) for one, digest in digests.items()]
            content = read_content(name, amount, files, [], lambda _: progress.raise_if_cancelled())
            return build_index(file, key, plan.unrecorded_stamp, content, self._jobs, progress)


def gaps(plan: IndexPlan, built: Index) -> list[str]:
    """What of the dataset a scan cannot see."""
    name = plan.dataset.name
    notes = [
        f"{name}: {count:,} of its files not fully indexed: {why}." for why, count in built.unread.items()
    ]
    notes += [f"{name}: {count:,} of its files: {why}." for why, count in built.textless.items()]
    if count := plan.replaced:
        notes.append(f"{name}: {count:,} of its files: the text from before a repin is no longer looked for.")
    if count := len(plan.unrecorded):
        notes.append(
            f"{name}: {count:,} of the files in its folder: new or edited. "
            f"`datamgr verify {plan.dataset.ref}` says which, and what to do."
        )
    if tables := plan.whole_only:
        notes.append(
            f"{name}: too long to index, so found only by ids or as whole files: {', '.join(tables)}."
        )
    for name_of_table, table in plan.indistinct(built):
        notes.append(
            f"{name}: {table.indistinct:,} of the {table.rows:,} rows of {name_of_table} are not looked for: "
            "many people could share each, as they do an age and a few flags."
        )
    return notes


class Acknowledgement(Result):
    """That scans may pass though some of these very files could not be indexed."""

    stamp: str


def _acknowledgements(plan: IndexPlan) -> Records[Acknowledgement]:
    return Records(plan.workspace.store.db, "index-gap", Acknowledgement)


def is_acknowledged(plan: IndexPlan) -> bool:
    """An output needs none, since its parents are looked for. Nor does what is removed."""
    store, ref = plan.workspace.store, plan.dataset.ref
    if plan.dataset.made or not store.holdings.get(ref):
        return True
    return _acknowledgements(plan).get(ref) == Acknowledgement(stamp=plan.stamp + plan.unrecorded_stamp)


def acknowledge(plan: IndexPlan, reason: str) -> None:
    with plan.workspace.store.db.transaction():
        stated = Acknowledgement(stamp=plan.stamp + plan.unrecorded_stamp)
        _acknowledgements(plan).put(plan.dataset.ref, stated)
        plan.workspace.log(events.GapAcknowledged(reason=reason), plan.dataset)


def build(plan: IndexPlan, jobs: int | None, progress: Progress, *, force: bool = False) -> Index:
    workspace, dataset = plan.workspace, plan.dataset
    if workspace.home.read_only:
        progress.note(
            f"{dataset.name}: the read-only home has no current index, so one is made for this command "
            "alone. Run `datamgr index` where the home can be written."
        )
        _require_unchanged(plan, progress)
        make_private_folder(plan.file.parent)
        return _build(plan, jobs, progress)
    with _locked(plan, progress):
        if not force and (meanwhile := plan.current()):
            return meanwhile
        with workspace.logged(events.Indexed(), dataset) as event:
            _require_unchanged(plan, progress)
            workspace.home.make_folder("index", dataset.ref)
            built = _build(plan, jobs, progress)
            if not workspace.store.holdings.get(dataset.ref):
                shutil.rmtree(plan.file.parent, ignore_errors=True)
                raise CheckFailedError(f"{dataset.name} was removed while it was indexed. No index was kept.")
            event.files, event.tables, event.open = len(plan.files), len(plan.tables), plan.excusing
        return built


def _locked(plan: IndexPlan, progress: Progress) -> AbstractContextManager[object]:
    """Not the dataset's own lock, or a commit would wait for a download."""
    lock = plan.workspace.home.lock_file(f"{plan.dataset.ref}.index")
    return locked(lock, progress, f"{plan.dataset.name}: waiting for another command that is indexing it.")


def _require_unchanged(plan: IndexPlan, progress: Progress) -> None:
    """An index of other bytes than the recorded ones would miss the real data, or excuse what is not open."""
    plan.workspace.require_within_reach(plan.dataset)
    name = plan.dataset.name
    task = f"Checking {name}"
    files = ((file, plan.dataset.locate(file), file.bytes) for file in plan.text_files)
    with progress.task(task, sum(file.bytes for file in plan.text_files)):
        changed = sum(file.sha256 != digest.sha256 for file, digest in digest_all(files, progress, task))
    if changed:
        raise CheckFailedError(
            f"{name} cannot be indexed: {changed:,} of its files are missing or not as recorded. "
            f"`datamgr verify {plan.dataset.ref}` says which, and what to do."
        )


def _require_room(plan: IndexPlan, progress: Progress) -> None:
    name, needed = plan.dataset.name, plan.indexed_size
    free = shutil.disk_usage(plan.file.parent).free
    if needed > free:
        raise TransferError(
            f"{name}: its index needs about {size(needed)} of disk, and {plan.file.parent} has "
            f"{size(free)} free. Nothing was changed. Make room and run this command again."
        )
    if needed:  # a model's weights have no text
        progress.note(f"{name}: indexing, which needs about {size(needed)} of disk.")


def _build(plan: IndexPlan, jobs: int | None, progress: Progress) -> Index:
    from datamgr.leaks.decode.pieces import PIECE_SIZE
    from datamgr.leaks.index.build import build_index
    from datamgr.leaks.index.content import HeldFile, HeldTable, read_content

    _require_room(plan, progress)
    read = {file.path for file in plan.text_files}
    files = {
        file.path: HeldFile(Path(plan.dataset.locate(file)), file.bytes, file.sha256, file.path in read)
        for file in plan.files
    }
    tables, loose = [], set(read)
    for table in plan.tables:
        parts = {path: files[path] for path in table.record.paths_among(files)}
        spanned = parts if table.record.spans else None
        record, ids, texts, *limits = table
        first = next(iter(parts.values()))
        tables.append(HeldTable(first, record.layout, ids, texts, spanned, record.rows or 0, *limits))
        loose.difference_update(parts)
    rows = sum(table.record.rows or 0 for table in plan.tables)
    task = f"Indexing {plan.dataset.name}"
    with progress.task(task, rows + sum(files[path].bytes // PIECE_SIZE + 1 for path in loose), unit="items"):
        advance = partial(progress.advance, task)
        content = read_content(plan.dataset.name, plan.indexed_size, list(files.values()), tables, advance)
        for found in plan.textless.values():
            (content.textless if found.certain else content.unread)[found.reason] += 1
        key = plan.workspace.store.key_for("index")
        return build_index(plan.file, key, plan.stamp, content, jobs, progress)

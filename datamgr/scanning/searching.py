"""What a scan looks for, and the report of what it found."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from datamgr import words
from datamgr.catalog.catalog import shipped_catalog
from datamgr.catalog.paperwork import is_paperwork
from datamgr.catalog.verdicts import is_restricted
from datamgr.errors import CheckFailedError, UsageError
from datamgr.leaks import git
from datamgr.leaks.decode.pieces import Members
from datamgr.leaks.index.file import Index
from datamgr.leaks.index.fingerprints import SMALLEST_FILE
from datamgr.leaks.inputs import Input
from datamgr.leaks.match.probe import HASH_PREFIX, Search, Target
from datamgr.leaks.scanner import Scanned, Tally
from datamgr.scanning.index_plan import IndexPlan, excusing, looked_for
from datamgr.scanning.indexing import Indexer, gaps, is_acknowledged
from datamgr.scanning.report import (
    MOST_ALLOWED,
    Contamination,
    Leak,
    Place,
    ScanReport,
    ScanUse,
    Skipped,
    TableRows,
    TableShare,
)
from datamgr.terms.binding import lineage_of
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import printable

_UNRECORDED_FROM = 1 << 32  # past the records of any table
_PAGE = 2000  # letters and digits
_KINDS = {"redistribute": "restricted", "train": "evaluation-only"}


class _Sought(NamedTuple):
    """A dataset that is looked for."""

    plan: IndexPlan
    target: Target
    unrecorded: Index | None

    @property
    def unread(self) -> bool:
        return bool(self.target.index.unread or (self.unrecorded and self.unrecorded.unread))

    @property
    def is_whole_only(self) -> bool:
        """Whether it has a table whose rows are not looked for."""
        return bool(self.plan.whole_only or self.plan.indistinct(self.target.index))

    def rows(self, records: set[int]) -> list[TableRows]:
        found = []
        for planned, indexed in zip(self.plan.tables, self.target.index.tables, strict=False):
            last = min(indexed.rows, planned.record.rows or indexed.rows)
            rows = [row for record in records if 0 < (row := record - indexed.first_row + 1) <= last]
            if rows:
                found.append(
                    TableRows(table=planned.record.name, rows=[] if planned.only_ids else sorted(rows))
                )
        return found

    def shares(self, records: set[int]) -> list[TableShare]:
        """How many records of each evaluation-only table are among these."""
        numbers, index = np.fromiter(records, np.int64), self.target.index
        return [
            TableShare(name=self.plan.tables[n].record.name, found=found, records=index.tables[n].records)
            for n in self.plan.test_tables
            if (found := int(index.in_table(index.tables[n], numbers).sum()))
        ]


class Searcher:
    """Looks for the held datasets that matter to one use, and gathers what it finds into a report."""

    def __init__(self, workspace: Workspace, use: ScanUse, ignore: Collection[str]) -> None:
        self._workspace, self._use, self._held = workspace, use, workspace.held() + workspace.removed()
        self.plans = looked_for(workspace, [one for one in self._held if one.ref not in ignore], use)
        self._known_files = known_files(workspace, ignore) if use == "redistribute" else {}
        self._sought: dict[str, _Sought] = {}
        self.notes: list[str] = []
        self._findings: list[Leak] = []
        self._allowed: list[Leak] = []
        self._skipped: list[Skipped] = []
        self._records: dict[str, set[int]] = defaultdict(set)

    def require_kept_indexes(self, ignore: Collection[str]) -> None:
        """The index of a removed dataset cannot be built again, and without it its copies would pass."""
        kept = self._workspace.store.kept_indexes.datasets() if self._use == "redistribute" else ()
        if ref := min(set(kept).difference(ignore, (one.ref for one in self._held)), default=None):
            raise CheckFailedError(
                f"{ref} was removed, and the index that was kept to find its copies is lost or damaged. "
                f"Nothing was scanned. Restore it, or go on without it: `datamgr remove {ref} --forget`."
            )

    def prepare(self, indexer: Indexer) -> Search:
        """Open the indexes, after building those that are missing."""
        more = []
        for plan, index in zip(self.plans, indexer.require(self.plans), strict=True):
            only_tables = plan.test_tables if self._use == "train" and not plan.is_for_testing() else None
            ref = plan.dataset.ref
            self.notes += gaps(plan, index)
            new = indexer.unrecorded(plan) if only_tables is None else None
            self._sought[ref] = _Sought(plan, Target(ref, index, only_tables), new)
            if new:
                more.append(Target(ref, new, records_from=_UNRECORDED_FROM))
                self.notes += [f"{plan.dataset.name}: a new file is {why}." for why in new.unread]
        excused = self.plans and self._use == "redistribute"
        excuses, notes = indexer.excuses(excusing(self._workspace, self._held) if excused else [])
        self.notes += notes
        key = self._workspace.store.key_for("index") if self.plans else b""
        return Search(key, [one.target for one in self._sought.values()] + more, excuses, self._known_files)

    def gather(self, results: Iterable[Scanned], allowances: Mapping[str, str]) -> None:
        """`allowances` gives the reason of each reviewed false alarm, by its file's SHA-256."""
        for scanned in results:
            allowable, reason = self._may_be_false_alarm(scanned), allowances.get(scanned.sha256 or "")
            reviewed = allowable and reason is not None
            for (members, ref), tally in scanned.found.items():
                leak = self._leak(_place(scanned.input, members), ref, tally, scanned.sha256)
                leak = leak.model_copy(update={"may_be_false_alarm": allowable, "allowance": reason})
                (self._allowed if reviewed else self._findings).append(leak)
                if not reviewed and self._use == "train":
                    self._records[ref] |= tally.records
            if self._sought:
                self._skipped += [
                    Skipped(**dict(_place(scanned.input, skip.members)), reason=skip.reason)
                    for skip in scanned.skipped
                ]

    def _may_be_false_alarm(self, scanned: Scanned) -> bool:
        """Whether an allowance can cover it. A dataset's own file is no false alarm, whoever says so."""
        records = 0
        for (_, ref), tally in scanned.found.items():
            if "file" in tally.levels:
                return False
            # Text outside any table is indexed in pieces, each of which may hold hundreds of notes.
            loose = max(tally.records) >= self._sought[ref].target.index.first_of_other_text
            records += max(len(tally.records), math.ceil(tally.characters / _PAGE) if loose else 0)
        return records <= MOST_ALLOWED

    def _leak(self, place: Place, ref: str, tally: Tally, sha256: str | None) -> Leak:
        whole = "file" in tally.levels
        locations = [location.cell or f"line {location.line}" for location in tally.locations]
        name, _, version = ref.partition("@")
        tables = self._sought[ref].shares(tally.records) if self._use == "train" else []
        amounts = ["an exact copy of one of its files"] if whole else []
        if tally.records:
            amounts.append(words.counted(len(tally.records), "record"))
        if tally.levels & {"passage", "short-records"}:
            amounts.append(words.counted(tally.characters, "character"))
        return Leak(
            **dict(place),
            dataset=name,
            version=version,
            levels=sorted(tally.levels),
            location="whole file" if whole else locations[0],
            locations=locations,
            amount=", ".join(amounts),
            records=len(tally.records),
            characters=tally.characters,
            tables=tables,
            rows=self._sought[ref].rows(tally.records) if tally.records else [],
            sha256=sha256,
        )

    def report(self, inputs: list[Input], strict: bool, allow_empty: bool) -> ScanReport:
        messages = sum(isinstance(item, git.Blob) and item.path == git.MESSAGE for item in inputs)
        kind, files = _KINDS[self._use], words.counted(len(inputs) - messages, "file")
        if messages:
            files += f" and {words.counted(messages, 'message')}"
        flagged = len({(leak.path, leak.commit) for leak in self._findings})
        if flagged:
            summary = f"Found {kind} data in {flagged:,} of {files}."
        elif not self._sought:
            but = " but exact copies of known files" if inputs else ""
            summary = f"No {kind} dataset is held here, so nothing was looked for{but}."
        else:
            summary = f"Found no {kind} data in {files}."
        if self._skipped:
            summary += f" {len(self._skipped):,} could not be read in full."
        not_indexed = [ref for ref, one in self._sought.items() if one.unread]
        unacknowledged = [ref for ref in not_indexed if not is_acknowledged(self._sought[ref].plan)]
        if partial := [ref for ref, one in self._sought.items() if one.unread or one.is_whole_only]:
            summary += f" Only part of {', '.join(partial)} could be looked for."
        contamination = [
            Contamination(
                dataset=one.plan.dataset.name,
                version=one.plan.dataset.recipe.version,
                records=len(self._records[ref]),
                tables=one.shares(self._records[ref]),
            )
            for ref, one in self._sought.items()
            if self._records.get(ref)
        ]
        return ScanReport(
            ok=(bool(self._sought) or allow_empty)
            and not (flagged or unacknowledged)
            and not (strict and (self._skipped or not_indexed)),
            summary=summary,
            use=self._use,
            strict=strict,
            datasets=list(self._sought),
            files=len(inputs) - messages,
            bytes=sum(item.size for item in inputs),
            findings=self._findings,
            allowed=self._allowed,
            skipped=self._skipped,
            contamination=contamination,
            notes=self.notes,
            not_indexed=not_indexed,
            unacknowledged=unacknowledged,
            whole_only=[ref for ref, one in self._sought.items() if one.is_whole_only],
            repinned=[ref for ref, one in self._sought.items() if one.plan.replaced],
            by_hash=sorted(
                {ref for refs in self._known_files.values() for ref in refs} - self._sought.keys()
            ),
        )


def _place(item: Input, members: Members) -> Place:
    commit = item.commit if isinstance(item, git.Blob) else None
    return Place(path=printable(item.path), member=printable("/".join(members)) or None, commit=commit)


def known_files(workspace: Workspace, ignore: Collection[str]) -> dict[str, set[str]]:
    """Restricted files that are known by their hash, though their dataset may not be held.

    Gives the datasets by the start of each hash: from the catalog's pins, and from what `remove` kept.
    """
    catalog, owners, published = workspace.catalog, defaultdict(set), set()
    for ref, recipe in catalog.recipes.items():
        pins = [pin for pin in catalog.pins_for(recipe).files if not is_paperwork(pin.path)]
        starts = [pin.sha256[:HASH_PREFIX] for pin in pins if pin.bytes is None or pin.bytes >= SMALLEST_FILE]
        restricted = True
        with suppress(UsageError):  # terms that cannot be read permit nothing
            restricted = bool(starts) and is_restricted(lineage_of(catalog, recipe))
        if restricted and ref not in ignore:
            for start in starts:
                owners[start].add(ref)
        elif not restricted and ref in shipped_catalog().recipes:
            published.update(starts)
    if workspace.store.db.exists:
        for retired in workspace.store.retired.all():
            if (ref := retired.lineage[0].dataset) not in ignore:
                for start in retired.hashes:
                    owners[start[:HASH_PREFIX]].add(ref)
    return {start: refs for start, refs in owners.items() if start not in published}

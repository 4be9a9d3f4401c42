"""Find held data in other files: restricted data on its way out, or test sets in a training corpus."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

from datamgr import words
from datamgr.errors import CheckFailedError, UsageError
from datamgr.leaks import git
from datamgr.leaks.decode.unpack import Members
from datamgr.leaks.index.file import Index
from datamgr.leaks.inputs import Input
from datamgr.leaks.match.probe import Search, Target
from datamgr.leaks.match.tally import Tally
from datamgr.leaks.scanner import Scanned, scan_inputs
from datamgr.progress import Progress
from datamgr.scanning import indexing
from datamgr.scanning.choosing import inputs_of
from datamgr.scanning.false_alarms import false_alarms
from datamgr.scanning.index_plan import IndexPlan, excusing, looked_for
from datamgr.scanning.leak_log import log_leaks
from datamgr.scanning.pinned import known_files
from datamgr.scanning.report import (
    MOST_ALLOWED,
    Contamination,
    Leak,
    Place,
    ScanReport,
    ScanUse,
    Skipped,
    TableShare,
    printable,
)
from datamgr.store import events
from datamgr.workspace import Workspace

__all__ = ["ScanReport", "scan"]

_PAGE = 2000  # letters and digits
_KINDS = {"redistribute": "restricted", "train": "evaluation-only"}


class _Sought(NamedTuple):
    plan: IndexPlan
    target: Target

    def shares(self, records: set[int]) -> list[TableShare]:
        """How many records of each evaluation-only table are among these."""
        numbers, index = np.fromiter(records, np.int64), self.target.index
        return [
            TableShare(name=self.plan.tables[n].record.name, found=found, records=index.tables[n].records)
            for n in self.plan.test_tables
            if (found := int(index.in_table(index.tables[n], numbers).sum()))
        ]


def scan(
    workspace: Workspace,
    paths: Sequence[Path],
    *,
    use: str = "redistribute",
    staged: bool = False,
    history: bool = False,
    strict: bool = False,
    allow_empty: bool = False,
    ignore: Collection[str] = (),
    build_large: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> ScanReport:
    """A finding is reported, not raised. `ignore` holds the NAME@VERSION of datasets not to look for.

    `executor`'s workers are sent a key that can test the indexes, so the way to them must be private.
    """
    if use not in _KINDS:
        raise UsageError(f"A scan is for redistribute or for train, not for {use!r}.")
    purpose: ScanUse = "train" if use == "train" else "redistribute"
    progress = progress or Progress()
    inputs = list(inputs_of(paths, staged, history))
    # A fresh CI job has no store, and perhaps no key with which to make one.
    event = events.Scanned(use=use, staged=staged, history=history, strict=strict)
    with workspace.logged(event) if workspace.store.db.exists else nullcontext():
        held = workspace.held()
        plans = looked_for(workspace, [dataset for dataset in held if dataset.ref not in ignore], use)
        event.datasets = [plan.dataset.ref for plan in plans]
        open_plans = excusing(workspace, held) if plans and use == "redistribute" else []
        indexes, open_indexes, notes = ready_indexes(plans, open_plans, build_large, jobs, progress)
        sought = {
            plan.dataset.ref: _seek(plan, index, use) for plan, index in zip(plans, indexes, strict=True)
        }
        targets = [one.target for one in sought.values()]
        known = known_files(workspace, ignore) if use == "redistribute" else {}
        inputs = inputs if targets or known else []

        reviewed = {one.sha256: one.reason for one in false_alarms(workspace).allowed if one.use == use}
        found = _Found(purpose, sought, reviewed)
        key = workspace.store.key_for("index") if targets else b""
        search = Search(key, targets, open_indexes, known)
        if executor:
            from datamgr.leaks.remote import scan_elsewhere

            event.on_cluster = True
            found.gather(scan_elsewhere(search, inputs, executor, progress))
        else:
            found.gather(scan_inputs(search, inputs, jobs, progress))
        by_hash = sorted({ref for refs in known.values() for ref in refs} - sought.keys())
        report = found.report(inputs, notes, strict, allow_empty).model_copy(update={"by_hash": by_hash})
        event.summary, event.passed, event.findings = report.summary, report.ok, len(report.findings)
        event.files, event.bytes = report.files, report.bytes
        event.skipped, event.allowed = len(report.skipped), len(report.allowed)
        if workspace.store.db.exists:
            log_leaks(workspace, report, event, paths, inputs)
    return report


def ready_indexes(
    plans: list[IndexPlan],
    open_plans: list[IndexPlan],
    build_large: bool,
    jobs: int | None,
    progress: Progress,
    state: str = "Nothing was scanned.",
) -> tuple[list[Index], list[Index], list[str]]:
    """The indexes of both kinds, built where that is quick, and what they leave out."""
    current = [plan.current() for plan in plans]
    missing = [plan for plan, index in zip(plans, current, strict=True) if not index]
    size = sum(plan.text_size for plan in missing)
    if size > indexing.BUILT_UNASKED and not build_large:
        refs = [plan.dataset.ref for plan in missing]
        raise UsageError(
            f"There is no current index of {', '.join(refs)}, and about {words.size(size)} of text "
            f"is too much to index while you wait. {state} "
            f"Run `datamgr index {' '.join(refs)}` once."
        )
    indexes = [
        index or indexing.build(plan, jobs, progress) for plan, index in zip(plans, current, strict=True)
    ]
    notes = [note for plan, index in zip(plans, indexes, strict=True) for note in indexing.gaps(plan, index)]

    # Without one of these a scan is only stricter, so it goes on.
    open_indexes = []
    for plan in open_plans:
        if index := plan.current():
            open_indexes.append(index)
        elif build_large or size + plan.text_size <= indexing.BUILT_UNASKED:
            size += plan.text_size
            try:
                open_indexes.append(indexing.build(plan, jobs, progress))
            except CheckFailedError as error:
                notes.append(f"{error} Until then it excuses nothing.")
        else:
            notes.append(
                f"{plan.dataset.name} excuses nothing until you run `datamgr index {plan.dataset.ref}`."
            )
    return indexes, open_indexes, notes


def _seek(plan: IndexPlan, index: Index, use: str) -> _Sought:
    only = plan.test_tables if use == "train" and not plan.is_for_testing() else None
    return _Sought(plan, Target(plan.dataset.ref, index, only))


class _Found:
    def __init__(self, use: ScanUse, sought: dict[str, _Sought], reviewed: dict[str, str]) -> None:
        self._use, self._sought, self._reviewed = use, sought, reviewed
        self._findings: list[Leak] = []
        self._allowed: list[Leak] = []
        self._skipped: list[Skipped] = []
        self._records: dict[str, set[int]] = defaultdict(set)

    def gather(self, results: Iterable[Scanned]) -> None:
        for scanned in results:
            slight, reason = self._is_slight(scanned), self._reviewed.get(scanned.sha256 or "")
            reviewed = slight and reason is not None
            for (members, ref), tally in scanned.found.items():
                leak = self._leak(_place(scanned.input, members), ref, tally, scanned.sha256)
                leak = leak.model_copy(update={"may_be_false_alarm": slight, "allowance": reason})
                (self._allowed if reviewed else self._findings).append(leak)
                if not reviewed and self._use == "train":
                    self._records[ref] |= tally.records
            self._skipped += [
                Skipped(**dict(_place(scanned.input, skip.members)), reason=skip.reason)
                for skip in (scanned.skipped if self._sought else ())
            ]

    def _is_slight(self, scanned: Scanned) -> bool:
        """Whether an allowance can cover it. A dataset's own file is no false alarm, whoever says so."""
        records = 0
        for (_, ref), tally in scanned.found.items():
            if "file" in tally.levels:
                return False
            # Text outside any table is indexed in pieces, each of which may hold hundreds of notes.
            loose = max(tally.records) >= self._sought[ref].target.index.tables[-1].first_row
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
        elif "rows" in tally.levels:
            amounts[-1] += " by id and another cell"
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
            sha256=sha256,
        )

    def report(self, inputs: list[Input], notes: list[str], strict: bool, allow_empty: bool) -> ScanReport:
        kind, files = _KINDS[self._use], words.counted(len(inputs), "file")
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
        not_indexed = [
            ref for ref, one in self._sought.items() if one.target.index.unread or one.plan.unrecorded
        ]
        if not_indexed:
            summary += f" Only part of {', '.join(not_indexed)} could be looked for."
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
            and not flagged
            and not (strict and (self._skipped or not_indexed)),
            summary=summary,
            use=self._use,
            strict=strict,
            datasets=list(self._sought),
            files=len(inputs),
            bytes=sum(item.size for item in inputs),
            findings=self._findings,
            allowed=self._allowed,
            skipped=self._skipped,
            contamination=contamination,
            notes=notes,
            not_indexed=not_indexed,
            whole_only=[ref for ref, one in self._sought.items() if one.plan.whole_only],
            repinned=[ref for ref, one in self._sought.items() if one.plan.replaced],
        )


def _place(item: Input, members: Members) -> Place:
    commit = item.commit if isinstance(item, git.Blob) else None
    return Place(path=printable(item.path), member=printable("/".join(members)) or None, commit=commit)

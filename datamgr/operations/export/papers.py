"""What travels with an export: its licence, attribution, citations, provenance and what was not checked."""

import json
from collections.abc import Mapping, Sequence

from datamgr.catalog.base import Result
from datamgr.catalog.verdicts import Decision
from datamgr.dataset import Dataset
from datamgr.operations.cite import cite
from datamgr.scanning.report import ScanReport
from datamgr.store.files import FileRecord, digest_of
from datamgr.store.holdings import Deletion
from datamgr.store.log import timestamp
from datamgr.version import VERSION
from datamgr.words import counted, first_lines
from datamgr.workspace import Workspace

_MOST_NAMED = 10
PROVENANCE_VERSION = 1
_FILE_FIELDS = ("path", "role", "bytes", "sha256", "evidence", "url", "accessed_at")


class Unread(Result):
    path: str  # within the dataset
    member: str | None
    reason: str


class Allowance(Result):
    path: str
    sha256: str
    datasets: list[str]  # NAME@VERSION of each that matched
    records: int
    reason: str


class NotChecked(Result):
    unread: list[Unread]
    not_indexed: list[str]  # NAME@VERSION of held datasets that were looked for only in part
    removed: list[str]  # NAME@VERSION of restricted datasets that can no longer be looked for
    allowances: list[Allowance]

    @property
    def unread_files(self) -> list[str]:
        return list(dict.fromkeys(one.path for one in self.unread))

    def warnings(self) -> list[str]:
        lines = []
        if self.unread:
            files = counted(len(self.unread_files), "file")
            lines.append(
                f"{files} could be checked for restricted content by hash only, or read only in part."
            )
        unread = [f"{' > '.join(filter(None, [one.path, one.member]))}: {one.reason}" for one in self.unread]
        for line in first_lines(unread, _MOST_NAMED, "provenance.json"):
            lines.append(f"not read in full: {line}.")
        if self.not_indexed:
            lines.append(
                f"it was checked for only part of {', '.join(self.not_indexed)}. `datamgr index` says why."
            )
        if self.removed:
            lines.append(
                f"it was not checked for the text of {', '.join(self.removed)}: "
                "restricted data that was removed can no longer be looked for."
            )
        lines += [
            f"{one.path} matches {counted(one.records, 'record')} of {', '.join(one.datasets)}, and passed "
            f"by an allowance for a false alarm: {one.reason}"
            for one in self.allowances
        ]
        return lines


NOTHING = NotChecked(unread=[], not_indexed=[], removed=[], allowances=[])


def not_checked(
    workspace: Workspace, dataset: Dataset, report: ScanReport, exported: Mapping[str, str]
) -> NotChecked:
    """`exported` gives each file's path in the dataset, by the path that the scan reports."""
    allowances = []
    for place in dict.fromkeys(leak.path for leak in report.allowed if leak.path in exported):
        leaks = [leak for leak in report.allowed if leak.path == place]
        allowances.append(
            Allowance(
                path=exported[place],
                sha256=leaks[0].sha256 or "",
                datasets=sorted({f"{leak.dataset}@{leak.version}" for leak in leaks}),
                records=sum(leak.records for leak in leaks),
                reason=leaks[0].allowance or "",
            )
        )
    removed = {
        gone.dataset
        for gone in workspace.deletions()
        if gone.restricted and not _is_accounted_for(workspace, dataset, report, gone)
    }
    return NotChecked(
        unread=[
            Unread(path=exported[one.path], member=one.member, reason=one.reason)
            for one in report.skipped
            if one.path in exported
        ],
        not_indexed=sorted({*report.not_indexed, *report.whole_only, *report.repinned}),
        removed=sorted(removed),
        allowances=allowances,
    )


def _is_accounted_for(workspace: Workspace, dataset: Dataset, report: ScanReport, gone: Deletion) -> bool:
    """The export's own permission covers it, or the same files were looked for, held again or not."""
    covered = any(link.dataset == gone.dataset for link in dataset.binding)
    if not workspace.store.holdings.get(gone.dataset):
        last = [one.listing_sha256 for one in workspace.deletions(gone.dataset) if one.listing_sha256][-1:]
        return covered or (gone.dataset in report.datasets and gone.listing_sha256 in (None, *last))
    files = workspace.store.files.of(gone.dataset)
    listing = digest_of(file for file in files if file.role == "data")
    return (covered or gone.dataset in report.datasets) and gone.listing_sha256 in (None, listing)


def papers(
    workspace: Workspace, dataset: Dataset, files: Sequence[FileRecord], permitted: Decision, gaps: NotChecked
) -> dict[str, bytes]:
    citations = cite(workspace, [dataset.ref])
    provenance = _provenance(workspace, dataset, files) | {"not_checked": gaps.model_dump(mode="json")}
    texts = {
        "LICENSE.txt": _licence(workspace, dataset, permitted),
        "ATTRIBUTION.txt": _attribution(dataset, files, citations.text),
        "CITATION.bib": citations.bibtex or "% The recipe gives no citation.",
        "provenance.json": json.dumps(provenance, indent=2, ensure_ascii=False),
    }
    return {name: f"{text.rstrip()}\n".encode() for name, text in texts.items()}


def _licence(workspace: Workspace, dataset: Dataset, permitted: Decision) -> str:
    parts = []
    for terms in dataset.terms:
        link = f"This is a summary. The licence itself is at {terms.url}" if terms.url else None
        lines = [f"{terms.title} ({terms.id})", terms.summary, *(f"- {duty}" for duty in terms.duties), link]
        parts.append("\n".join(filter(None, lines)))
    if permitted.conditions:
        conditions = "\n".join(f"- {condition}" for condition in permitted.conditions)
        parts.append(f"This copy is passed on under these conditions:\n{conditions}")
    if basis := permitted.basis:
        parts.append(
            f"It is passed on under a written permission from {basis.grantor}, valid until {basis.expires} "
            f"(SHA-256 {basis.document_sha256}). That permission may not extend to the recipient."
        )
    for ref in dict.fromkeys(link.dataset for link in dataset.binding):
        latest = {one.name: one for one in workspace.store.documents.all(ref) if one.kind == "licence"}
        for document in latest.values():
            parts.append(f"---- {document.name} of {ref}, as received ----\n\n{document.text}")
    return "\n\n".join(parts)


def _attribution(dataset: Dataset, files: Sequence[FileRecord], citations: str) -> str:
    recipe = dataset.recipe
    built = any(file.role == "built" for file in files)
    repinned = any(file.evidence == "repinned" for file in files)
    lines = [
        f"{recipe.title or recipe.name}, version {recipe.version}",
        recipe.homepage and f"Source: {recipe.homepage}",
        f"Licence: {', '.join(terms.id for terms in dataset.terms)} (see LICENSE.txt)",
        built and "The files under data/built were derived from the others by datamgr.",
        repinned and "Some files differ from the reference copy; provenance.json says which, and why.",
        *(f"Note: {note}" for note in recipe.notes),
        citations and f"\nCredit and cite:\n{citations}",
    ]
    return "\n".join(line for line in lines if isinstance(line, str) and line)


def _provenance(workspace: Workspace, dataset: Dataset, files: Sequence[FileRecord]) -> dict[str, object]:
    """No local path, person or rewritten address: those are the sender's own business."""
    holding, paths = dataset.holding, {file.path for file in files}
    assert holding is not None
    origin = holding.model_dump(include={"source", "source_role", "origin", "revision", "extent"})
    tables = [table for table in workspace.store.tables.all(dataset.ref) if table.lies_within(paths)]
    return {
        "format_version": PROVENANCE_VERSION,
        "exported_at": timestamp(),
        "exported_with": f"datamgr {VERSION}",
        "name": dataset.name,
        "version": dataset.recipe.version,
        **origin,
        "lineage": [{"dataset": link.dataset, "terms": link.terms.id} for link in dataset.binding],
        "files": [{field: getattr(file, field) for field in _FILE_FIELDS} for file in files],
        "tables": [
            {
                "name": t.name,
                "file": t.file,
                "rows": t.rows,
                "build": t.build and t.build.model_dump(mode="json"),
            }
            for t in tables
        ],
        "repins": [repin.model_dump(mode="json") for repin in workspace.store.repins.all(dataset.ref)],
    }

"""What travels with an exported dataset: its licence, attribution, citations and provenance."""

import json
from collections.abc import Sequence

from datamgr.catalog.verdicts import Decision
from datamgr.dataset import Dataset
from datamgr.operations.cite import cite
from datamgr.operations.export.unchecked import NotChecked
from datamgr.store.files import FileRecord
from datamgr.store.log import timestamp
from datamgr.version import VERSION
from datamgr.workspace import Workspace

PROVENANCE_VERSION = 1
_FILE_FIELDS = ("path", "role", "bytes", "sha256", "evidence", "url", "accessed_at")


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

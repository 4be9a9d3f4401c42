"""The licence and agreement texts that a source gave, kept so that a change is noticed."""

import hashlib
from pathlib import Path
from typing import Literal

from datamgr.catalog.terms import USES
from datamgr.catalog.verdicts import by_terms_alone
from datamgr.dataset import Dataset
from datamgr.store.holdings import Document
from datamgr.store.log import now
from datamgr.terms.gate import Context

LONGEST_LICENCE = 2**20


def record_file(workspace: Context, dataset: Dataset, file: Path, name: str, url: str | None) -> None:
    with file.open("rb") as stream:
        record(workspace, dataset, "licence", name, url, stream.read(LONGEST_LICENCE))


def record(
    workspace: Context,
    dataset: Dataset,
    kind: Literal["licence", "agreement"],
    name: str,
    url: str | None,
    content: bytes,
) -> None:
    sha256 = hashlib.sha256(content).hexdigest()
    documents = workspace.store.documents.all(dataset.ref)
    earlier = [one.sha256 for one in documents if (one.kind, one.name) == (kind, name)]
    if sha256 not in earlier:
        text = content.decode(errors="replace")
        document = Document(
            kind=kind, name=name, url=url, sha256=sha256, text=text, at=now(), acknowledged=not earlier
        )
        workspace.store.documents.put(dataset.ref, document, f"{name}:{sha256}")


def acknowledge(workspace: Context, dataset: Dataset) -> None:
    for document in workspace.store.documents.all(dataset.ref):
        if not document.acknowledged:
            read = document.model_copy(update={"acknowledged": True})
            workspace.store.documents.put(dataset.ref, read, f"{document.name}:{document.sha256}")


def card_conflicts(workspace: Context, dataset: Dataset, declared: str | None) -> bool:
    """Whether someone who believed the Hub's card would get any of the four answers wrong."""
    badge = (declared or "unknown").lower()
    if badge in ("unknown", "other", dataset.lineage[0].terms.id.lower()) and len(dataset.lineage) == 1:
        return False
    terms = workspace.catalog.terms.get(badge)
    if terms is None:
        return badge not in ("unknown", "other", (dataset.lineage[0].terms.declared or "").lower())
    return any(terms.clause(use).verdict != by_terms_alone(dataset.lineage, use) for use in USES)

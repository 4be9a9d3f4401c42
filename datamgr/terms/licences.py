"""The text of a licence or agreement: finding it in a copy, and keeping it so that a change is noticed."""

import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from datamgr.catalog.paperwork import might_state_licence
from datamgr.catalog.terms import USES
from datamgr.catalog.verdicts import by_terms_alone
from datamgr.dataset import Dataset
from datamgr.formats import FormatError
from datamgr.formats.archives import decompress, members_of
from datamgr.formats.known import ZIP, by_magic, by_suffix, is_archive, unpacked_name
from datamgr.store.holdings import Document
from datamgr.store.log import now
from datamgr.terms.gate import Context

_LONGEST = 64 << 10
_DEEPEST = 3
LONGEST_LICENCE = 2**20


def may_hold_licence(path: str) -> bool:
    return is_archive(path) or might_state_licence(path)


def licence_texts(place: str, unpack: bool) -> Iterator[str]:
    """Without `unpack`, only what is quick to reach: no tar, and no archive inside another."""
    if os.path.isfile(place) and (unpack or by_suffix(place) is ZIP or not is_archive(place)):
        with suppress(OSError), open(place, "rb") as stream:
            yield from _texts(stream, place, _DEEPEST if unpack else 1)


def _texts(stream: io.BufferedReader, name: str, depth: int) -> Iterator[str]:
    with suppress(FormatError):  # what cannot be read is reported by the checks that hash and scan it
        known = by_magic(stream.peek())
        if known and known.role == "compression" and unpacked_name(name) != name:
            yield from _texts(decompress(stream, known, name), unpacked_name(name), depth)
        elif known and known.role == "archive" and depth:
            is_wanted = may_hold_licence if depth > 1 else might_state_licence
            for member in members_of(stream, name, known):
                if member.open and is_wanted(member.path):
                    with suppress(FormatError, OSError):
                        yield from _texts(member.open(), member.path, depth - 1)
        elif not is_archive(name):
            # The titles are ASCII, so this reads UTF-16 too.
            yield stream.read(_LONGEST).replace(b"\0", b"").decode("ascii", "ignore")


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

"""A rebuildable output in a lock file: its names and digests, under a key that only its inputs give.

A plain hash gives a small table away, to whoever tries every table that it could be. Whoever has the inputs
can run the command anyway.
"""

import hashlib
import hmac
from collections.abc import Iterable, Iterator

from datamgr.catalog.lockfile import LockedDataset, LockedPiece
from datamgr.catalog.step import Step
from datamgr.dataset import Dataset
from datamgr.lockfiles.compare import finding
from datamgr.progress import Progress
from datamgr.store.holdings import Piece
from datamgr.tables.contents import pieces_of
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding
from datamgr.workspace.provenance import input_files

OTHER_BYTES = "the same data, other bytes"
_KEY_FILES, _KEY_BYTES = 16, 1 << 20  # of each input, and of each of those files


def key_files(workspace: Workspace, step: Step) -> Iterator[tuple[str, str]]:
    """The SHA-256 and the place of each. An input that is itself rebuilt has no fixed bytes."""
    for ref, paths in step.inputs.items():
        parent = workspace.dataset(ref)
        if parent.recipe.step:
            yield from key_files(workspace, parent.recipe.step)
        else:
            largest = sorted(input_files(workspace, ref, paths), key=lambda file: (-file.bytes, file.path))
            yield from ((file.sha256, parent.locate(file)) for file in largest[:_KEY_FILES])


def key_of(ref: str, places: Iterable[str]) -> bytes:
    heads = []
    for place in places:
        with open(place, "rb") as stream:
            heads.append(hmac.digest(ref.lower().encode(), stream.read(_KEY_BYTES), "sha256"))
    return hashlib.sha256(b"".join(sorted(heads))).digest()


def held_pieces(workspace: Workspace, dataset: Dataset, progress: Progress) -> list[Piece]:
    if (record := workspace.store.provenance.get(dataset.ref)) and record.pieces:
        return record.pieces
    files = workspace.store.files.of(dataset.ref)
    return pieces_of({file.path: (dataset.locate(file), file.sha256) for file in files}, progress)


def sealed(piece: Piece, key: bytes) -> LockedPiece:
    def seal(text: str) -> str:
        return hmac.digest(key, f"{piece.name}\0{text}".encode(), "sha256").hex()

    return LockedPiece(name=seal(""), bytes=seal(piece.bytes), data=seal(piece.data), rows=piece.rows)


def compared(entry: LockedDataset, pieces: list[Piece], key: bytes) -> tuple[list[Finding], list[str]]:
    """The differences in data, or else a note on any in bytes."""
    locked, found, notes = {piece.name: piece for piece in entry.pieces}, [], []
    for piece in pieces:
        ours = sealed(piece, key)
        if (theirs := locked.pop(ours.name, None)) is None:
            found.append(finding(entry, "extra", "is not in the lock file.", piece.name))
        elif ours.bytes != theirs.bytes and ours.data == theirs.data:
            notes = [OTHER_BYTES]
        elif ours.bytes != theirs.bytes:
            message = "differs."
            if ours.rows is not None and theirs.rows is not None:
                how = "as locked, but not the same ones"
                how = how if ours.rows == theirs.rows else f"where the lock file has {theirs.rows:,}"
                message = f"has {counted(ours.rows, 'row')}, {how}."
            found.append(finding(entry, "changed", message, piece.name))
    for lacking in locked.values():
        what = "a file" if lacking.rows is None else f"a table of {counted(lacking.rows, 'row')}"
        found.append(finding(entry, "missing", f"lacks {what}, whose name the lock file withholds."))
    return found, [] if found else notes

"""A rebuildable output beside its sealed pieces in a lock file."""

from datamgr.catalog.lockfile import LockedDataset
from datamgr.dataset import Dataset
from datamgr.lockfiles.compare import finding
from datamgr.progress import Progress
from datamgr.store.holdings import Piece
from datamgr.tables.contents import pieces_of
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding
from datamgr.workspace.provenance import sealed

OTHER_BYTES = "the same data, other bytes"


def held_pieces(workspace: Workspace, dataset: Dataset, progress: Progress) -> list[Piece]:
    if (record := workspace.store.provenance.get(dataset.ref)) and record.pieces:
        return record.pieces
    files = workspace.store.files.of(dataset.ref)
    return pieces_of({file.path: (dataset.locate(file), file.sha256) for file in files}, progress)


def compared(entry: LockedDataset, pieces: list[Piece], key: bytes) -> tuple[list[Finding], list[str]]:
    """The differences in data, or else a note on any in bytes."""
    locked, found, notes = {piece.name: piece for piece in entry.pieces}, [], []
    for piece in pieces:
        ours = sealed(entry.ref, piece, key)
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

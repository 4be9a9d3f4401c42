"""Whether the code and the inputs of what a run made are still as they were, and how its data is sealed.

A lock file gives an output's names and digests under a key that only its inputs give. A plain hash gives a
small table away, to whoever tries every table that it could be. Whoever has the inputs can run it anyway.
"""

import hashlib
import hmac
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from datamgr.catalog.lockfile import LockedPiece
from datamgr.catalog.step import Step
from datamgr.dataset import Dataset
from datamgr.progress import Progress
from datamgr.store.files import FileRecord, digest_of
from datamgr.store.hashing import digest_file
from datamgr.store.holdings import Piece
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding
from datamgr.workspace.integrity import compare_size_and_time, read_every_byte

_KEY_FILES, _KEY_BYTES = 16, 1 << 20  # of each input, and of each of those files


def input_files(workspace: Workspace, ref: str, paths: Collection[str]) -> list[FileRecord]:
    return [f for f in workspace.store.files.of(ref) if f.role == "data" and (not paths or f.path in paths)]


def key_files(workspace: Workspace, step: Step) -> Iterator[tuple[str, str]]:
    """The SHA-256 and the place of each. An input that is itself rebuilt has no fixed bytes."""
    for ref, paths in step.inputs.items():
        parent = workspace.dataset(ref)
        if parent.recipe.step:
            yield from key_files(workspace, parent.recipe.step)
        else:
            largest = sorted(input_files(workspace, ref, paths), key=lambda file: (-file.bytes, file.path))
            yield from ((file.sha256, parent.locate(file)) for file in largest[:_KEY_FILES])


def key_of(places: Iterable[str]) -> bytes:
    heads = []
    for place in places:
        with open(place, "rb") as stream:
            heads.append(hmac.digest(b"datamgr lock", stream.read(_KEY_BYTES), "sha256"))
    return hashlib.sha256(b"".join(sorted(heads))).digest()


def sealed(ref: str, piece: Piece, key: bytes) -> LockedPiece:
    def seal(text: str) -> str:
        return hmac.digest(key, f"{ref.lower()}\0{piece.name}\0{text}".encode(), "sha256").hex()

    return LockedPiece(name=seal(""), bytes=seal(piece.bytes), data=seal(piece.data), rows=piece.rows)


def changed_code(folder: Path, code: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each such file, and what became of it."""
    for path, sha256 in code.items():
        if not os.path.isfile(folder / path):
            yield path, "is missing"
        elif digest_file(folder / path).sha256 != sha256:
            yield path, "has changed"


def changes_since_made(
    workspace: Workspace, dataset: Dataset, damaged: Collection[tuple[str, str]] = ()
) -> list[Finding]:
    """`damaged` are the refs and paths that a full check has just found so."""
    if not (record := workspace.store.provenance.get(dataset.ref)):
        return []
    found = [
        Finding.about(dataset, "code-changed", f"{what} since the run that made {dataset.name}.", path)
        for path, what in changed_code(Path(record.folder), record.used.code)
    ]
    for ref, paths in record.used.inputs.items():
        if not workspace.store.holdings.get(ref):  # to remove it changes nothing that was made from it
            continue
        parent, files = workspace.dataset(ref), input_files(workspace, ref, paths)
        if parent.made and parent.made.superseded_by:
            what = f"was superseded by {parent.made.superseded_by}"
        elif (
            any((ref, file.path) in damaged for file in files)
            # An output keeps its version for as long as its data is the same, whatever its bytes.
            or (not parent.made and digest_of(files) != record.digests[ref])
            or _differs_on_disk(parent, files)
        ):
            what = "has changed"
        else:
            continue
        found.append(Finding.about(dataset, "input-changed", f"its input {ref} {what} since it was made."))
    return found


def _differs_on_disk(dataset: Dataset, files: list[FileRecord]) -> bool:
    suspect = compare_size_and_time(dataset, files).damaged
    doubtful = [file for file in files if file.path in suspect]
    return bool(doubtful and read_every_byte(dataset, doubtful, Progress()).damaged)

"""Whether the code and the inputs of what a run made are still as they were."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from datamgr.dataset import Dataset
from datamgr.progress import Progress
from datamgr.store.files import FileRecord
from datamgr.store.hashing import digest_file
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding
from datamgr.workspace.integrity import compare_size_and_time, read_every_byte
from datamgr.workspace.listing import listing_digest


def input_files(workspace: Workspace, ref: str, paths: Collection[str]) -> list[FileRecord]:
    return [f for f in workspace.store.files.of(ref) if f.role == "data" and (not paths or f.path in paths)]


def input_digest(files: list[FileRecord]) -> str:
    return listing_digest((file.path, file.sha256) for file in files)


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
            or (not parent.made and input_digest(files) != record.digests[ref])
            or _differs_on_disk(parent, files)
        ):
            what = "has changed"
        else:
            continue
        found.append(Finding.about(dataset, "input-changed", f"its input {ref} {what} since it was made."))
    return found


def _differs_on_disk(dataset: Dataset, files: list[FileRecord]) -> bool:
    suspect = compare_size_and_time(dataset, files).damaged
    return bool(
        suspect and read_every_byte(dataset, [f for f in files if f.path in suspect], Progress()).damaged
    )

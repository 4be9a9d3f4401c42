"""Whether what is held is what a lock file names, going by the record. It reads no data file."""

from datamgr.catalog.lockfile import MOST_NAMED_FILES, LockedDataset
from datamgr.dataset import Dataset
from datamgr.store.files import listing_digest
from datamgr.store.hashing import Digest
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import printable
from datamgr.workspace.provenance import sealed
from datamgr.workspace.versions import chosen


def to_read(workspace: Workspace, name: str) -> tuple[Dataset, list[str]]:
    """The dataset that a name means under the lock file in force, and what to warn of."""
    dataset, choice = chosen(workspace, name)
    # Going through the records of a larger one would cost seconds at every call.
    is_small = dataset.holding and dataset.holding.files <= MOST_NAMED_FILES
    if choice.entry and is_small and departs(workspace, dataset, choice.entry):
        choice.warnings.append(
            f"{dataset.ref}: the copy that is held is not the one in {choice.file}. "
            f"`datamgr verify --lock {choice.file}` says how they differ."
        )
    return dataset, choice.warnings


def departs(workspace: Workspace, dataset: Dataset, entry: LockedDataset) -> bool:
    """Whether its data is other than the locked data. Built tables and licence files do not count."""
    if entry.step:
        if not (record := workspace.store.provenance.get(dataset.ref)):
            return True
        ours = (sealed(dataset.ref, piece, bytes.fromhex(record.key)) for piece in record.pieces)
        return {one.data for one in ours} != {one.data for one in entry.pieces}
    files = [file for file in workspace.store.files.of(dataset.ref) if file.role not in ("built", "page")]
    data = listing_digest((file.path, file.sha256) for file in files if file.role == "data")
    named = listing_digest((file.path, file.sha256) for file in entry.files if file.role == "data")
    if data == (entry.listing.sha256 if entry.listing else named) and not entry.cases:
        return False  # as is usual, which spares `load` these imports
    from datamgr.jama.summary import case_digests
    from datamgr.lockfiles.compare import Comparison

    digests = {file.path: Digest(file.sha256, file.bytes) for file in files}
    cases = case_digests(workspace, dataset.ref)
    found = Comparison(entry, dataset.recipe).differences(list(digests), digests, cases)
    # A lock counts an adopted copy's licence among its data, so its word on a file's role comes last.
    roles = {file.path: file.role for file in files} | {file.path: file.role for file in entry.files}
    ignored = {printable(path) for path, role in roles.items() if role != "data"}
    return any(one.path not in ignored for one in found)

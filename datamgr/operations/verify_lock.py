"""`verify --lock`: is a folder what a lock file says? It needs no key, manifest DB or network."""

from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from datamgr.catalog.catalog import shadowed_by
from datamgr.catalog.lockfile import read_lock
from datamgr.errors import CheckFailedError, UsageError
from datamgr.jama.summary import case_digests_in
from datamgr.lockfiles import compare
from datamgr.lockfiles.compare import Comparison, Deviation, finding
from datamgr.operations.verify import Verified, VerifyReport
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.store import folders
from datamgr.store.hashing import digest_all
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding

# Only the manifest DB knows where such a copy lies.
_NOT_IN_PLACE = "a copy recorded in place is not looked at here: `datamgr rebuild` holds it to the lock"


class LockVerifyReport(VerifyReport):
    lock: str
    deviations: list[Deviation]


def verify_lock(
    workspace: Workspace,
    lock_file: Path,
    data: Path | None = None,
    names: Sequence[str] = (),
    *,
    allow_missing: bool = False,
    jobs: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> LockVerifyReport:
    """`data` holds NAME/VERSION/, as the home's own data folder does."""
    lock, catalog = read_lock(expanded(lock_file)), workspace.catalog
    own = [r for r in lock.recipes if shadowed_by(r, catalog.shipped) and catalog.is_vacant(r)]
    catalog, in_home = catalog.with_recipes(own), data is None
    data = expanded(data) if data else workspace.home.folder("data", "")
    if data.exists() and not data.is_dir():
        raise UsageError(f"{data} is not a folder. --data names the folder that holds NAME/VERSION/.")
    entries, findings, datasets = compare.chosen_entries(lock, names), [], []
    for entry in entries:
        found, folder = compare.contradictions(catalog, entry), data / entry.name / entry.version
        carried = next((recipe for recipe in lock.recipes if recipe.ref == entry.ref), None)
        comparison = Comparison(entry, compare.known_recipe(catalog, entry) or carried)
        if entry.ref in (recipe.ref for recipe in own):
            comparison.notes.append("the lock file's own dataset, and not the shipped one of that name")
        paths = list(folders.walk(folder))
        files = size = 0
        if paths:
            differences, files, size = _check(
                comparison, folder, paths, progress or Progress(), jobs=jobs, executor=executor
            )
            found += differences
        elif allow_missing:
            comparison.notes.append("absent, which --allow-missing permits")
        else:
            message = f"was not checked: {folder} is absent or empty. --allow-missing permits that."
            found.append(finding(entry, "not-checked", message))
        if in_home and any(one.kind in ("not-checked", "missing") for one in found):
            comparison.notes.append(_NOT_IN_PLACE)
        findings += found
        datasets.append(
            Verified(
                name=entry.name,
                version=entry.version,
                ok=not found,
                checked=bool(paths),
                files=files,
                bytes=size,
                notes=comparison.notes,
                names_are_sensitive=entry.listing is not None,
            )
        )
    return LockVerifyReport(
        ok=not findings,
        findings=findings,
        datasets=datasets,
        lock=str(lock_file),
        deviations=[deviation for entry in entries for deviation in compare.deviations(catalog, entry)],
    )


def _check(
    comparison: Comparison, folder: Path, paths: list[str], progress: Progress, **workers: Any
) -> tuple[list[Finding], int, int]:
    """The differences, and how many files and bytes were read."""
    entry, task = comparison.entry, f"Checking {comparison.entry.name}"
    sizes = {file.path: file.bytes for file in entry.files}
    if entry.listing:
        sizes |= dict.fromkeys(comparison.unnamed(paths), entry.listing.bytes // (entry.listing.files or 1))
    with progress.task(task, sum(sizes.values())):
        located = ((path, f"{folder}/{path}", size) for path, size in sizes.items())
        digests = dict(digest_all(located, progress, task, **workers))
    cases, found = None, []
    try:
        if entry.cases or (comparison.recipe and comparison.recipe.journal):
            cases = case_digests_in(folder)
    except CheckFailedError as error:
        found.append(finding(entry, "unreadable", f"its cases cannot be read: {error}"))
    read = [digest for digest in digests.values() if not digest.problem]
    found += comparison.differences(paths, digests, cases)
    return found, len(read), sum(digest.bytes for digest in read)

"""`lock`: write down what is held, so that another home can rebuild it or be checked against it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from datamgr.catalog.base import DatasetResult, Result
from datamgr.catalog.lockfile import DEFAULT_NAME, Lock, LockedDataset, parse_lock, render_lock
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.lockfiles import writing
from datamgr.lockfiles.compare import describe
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.store import events
from datamgr.workspace import Workspace
from datamgr.workspace.destinations import require_free


class LockedSummary(DatasetResult):
    files: int
    notes: list[str]
    command: str | None = None  # of a rebuildable output
    code: list[str] = []


class LockReport(Result):
    path: str
    sha256: str
    changed: bool
    datasets: list[LockedSummary]
    recipes: list[str]  # the user's own, which it carries
    terms: list[str]
    warnings: list[str]
    kept: list[str] = []  # entries of the earlier file, not checked again
    dropped: list[str] = []


def would_drop(workspace: Workspace, names: Sequence[str], output: Path) -> list[str]:
    """What the file at `output` names now, and would not after `lock`."""
    output, parts = _destination(workspace, output), {}
    for ref, needs in writing.needed_parts(workspace, _named(workspace, names)).items():
        holding = workspace.store.holdings.get(ref)
        parts[ref] = needs or (holding and holding.include) or []
    return writing.dropped_from(output, parts)


def lock(
    workspace: Workspace, names: Sequence[str], output: Path, progress: Progress, *, update: bool
) -> LockReport:
    """With `update`, the file's other entries stay as they are, held here or not."""
    output = _destination(workspace, output)
    named = _named(workspace, names)
    wanted, whole = writing.needed_parts(workspace, named), {dataset.ref for dataset in named}
    earlier = writing.read_existing(output) if update else None
    old = {entry.ref: entry for entry in earlier.datasets} if earlier else {}
    datasets, entries = [], []
    for ref in wanted:
        writing.require_current(workspace, workspace.dataset(ref))
    for ref, needs in sorted(wanted.items()):
        dataset = workspace.dataset(ref)
        with workspace.exclusive(dataset, progress), workspace.logged_on_failure(events.Locked(), dataset):
            dataset = workspace.dataset(ref)
            writing.require_sound(workspace, dataset, progress)
            entry = writing.locked_entry(workspace, dataset, needs)
            if ref in old and ref not in whole:  # a parent, of which the lock may need more than this child
                if writing.covers(old[ref], entry):
                    continue
                both = needs and old[ref].include and [*old[ref].include, *needs]
                entry = writing.locked_entry(workspace, dataset, both)
            datasets.append(dataset)
            entries.append(entry)
    recipes, terms = writing.own_recipes_and_terms(workspace, datasets)
    fresh = Lock.model_construct(datasets=entries, recipes=recipes, terms=terms)
    data = render_lock(writing.merged(earlier, fresh, whole) if earlier else fresh)
    written = parse_lock(data, "The lock file would not be readable, and was not written")
    dropped = writing.dropped_from(output, {entry.ref: entry.include for entry in written.datasets})
    changed = writing.write_if_changed(output, data)
    sha256 = hashlib.sha256(data).hexdigest()
    for dataset in datasets:
        workspace.log(events.Locked(lock=sha256), dataset)
    warnings = writing.publishing_warnings(written)
    if dropped:
        advice = "" if update else " With --update, `lock` keeps a lock file's other entries."
        warnings.insert(0, f"Dropped from {output}: {', '.join(dropped)}.{advice}")
    return LockReport(
        path=str(output),
        sha256=sha256,
        changed=changed,
        datasets=list(map(_summary, written.datasets)),
        recipes=[recipe.ref for recipe in written.recipes],
        terms=[one.id for one in written.terms],
        warnings=warnings,
        kept=[e.ref for e in written.datasets if e.ref not in {dataset.ref for dataset in datasets}],
        dropped=dropped,
    )


def _summary(entry: LockedDataset) -> LockedSummary:
    return LockedSummary(
        name=entry.name,
        version=entry.version,
        files=len(entry.files) + len(entry.pieces) + (entry.listing.files if entry.listing else 0),
        notes=describe(entry),
        command=entry.step.shown if entry.step else None,
        code=list(entry.step.code) if entry.step else [],
    )


def _destination(workspace: Workspace, output: Path) -> Path:
    output = expanded(output)
    output = output / DEFAULT_NAME if output.is_dir() else output
    require_free(workspace, output, signature=b"`datamgr lock`")
    return output


def _named(workspace: Workspace, names: Sequence[str]) -> list[Dataset]:
    if names:
        return [workspace.dataset(name) for name in names]
    if held := [dataset for dataset in workspace.held() if not dataset.superseded]:
        return held
    raise UsageError("Nothing is held, so there is nothing to lock. Fetch a dataset first.")

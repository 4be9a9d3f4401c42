"""`lock`: write down what is held, so that another home can rebuild it or be checked against it."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from datamgr.catalog.base import Result
from datamgr.catalog.lockfile import DEFAULT_NAME, Lock, LockedDataset, parse_lock, render_lock
from datamgr.catalog.names import is_reserved
from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError, UsageError
from datamgr.lockfiles.earlier import Parts, covers, losses, merged, read_earlier
from datamgr.lockfiles.entries import locked_entry
from datamgr.lockfiles.recipes import own_recipes_and_terms
from datamgr.paths import expanded
from datamgr.progress import Progress
from datamgr.store import events
from datamgr.tables.staleness import stale_builds
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.destinations import require_free
from datamgr.workspace.integrity import compare_size_and_time, read_every_byte


class LockedSummary(Result):
    name: str
    version: str
    files: int
    notes: list[str]


class LockReport(Result):
    path: str
    sha256: str
    changed: bool
    datasets: list[LockedSummary]
    recipes: list[str]  # the user's own, which it carries
    terms: list[str]
    warnings: list[str]
    kept: list[str] = Field(default_factory=list)  # entries of the earlier file, not checked again
    dropped: list[str] = Field(default_factory=list)


def would_drop(workspace: Workspace, names: Sequence[str], output: Path) -> list[str]:
    """What the file at `output` names now, and would not after `lock`."""
    output = _destination(workspace, output)
    return losses(output, _parts(workspace, _with_needed_parents(workspace, _named(workspace, names))))


def lock(
    workspace: Workspace,
    names: Sequence[str] = (),
    output: Path = Path(DEFAULT_NAME),
    progress: Progress | None = None,
    *,
    update: bool = False,
) -> LockReport:
    """With `update`, the file's other entries stay as they are, held here or not."""
    progress, output = progress or Progress(), _destination(workspace, output)
    named = _named(workspace, names)
    wanted, whole = _with_needed_parents(workspace, named), {dataset.ref for dataset in named}
    earlier = read_earlier(output) if update else None
    old = {entry.ref: entry for entry in earlier.datasets} if earlier else {}
    datasets, entries = [], []
    for ref, needs in sorted(wanted.items()):
        dataset = workspace.dataset(ref)
        with workspace.exclusive(dataset, progress), workspace.logged_on_failure(events.Locked(), dataset):
            dataset = workspace.dataset(ref)
            _require_sound(workspace, dataset, progress)
            entry = locked_entry(workspace, dataset, needs)
            if ref in old and ref not in whole:  # a parent, of which the lock may need more than this child
                if covers(old[ref], entry):
                    continue
                entry = locked_entry(workspace, dataset, old[ref].include and [*old[ref].include, *needs])
            datasets.append(dataset)
            entries.append(entry)
    recipes, terms = own_recipes_and_terms(workspace, datasets)
    fresh = Lock.model_construct(datasets=entries, recipes=recipes, terms=terms)
    data = render_lock(merged(earlier, fresh, whole) if earlier else fresh)
    written = parse_lock(data, "The lock file would not be readable, and was not written")
    dropped = losses(output, {entry.ref: entry.include for entry in written.datasets})
    changed = _write(output, data)
    sha256 = hashlib.sha256(data).hexdigest()
    for dataset in datasets:
        workspace.log(events.Locked(lock=sha256), dataset)
    warnings = _warnings(written)
    if dropped:
        advice = "" if update else " With --update, `lock` keeps a lock file's other entries."
        warnings.insert(0, f"Dropped from {output}: {', '.join(dropped)}.{advice}")
    return LockReport(
        path=str(output),
        sha256=sha256,
        changed=changed,
        datasets=[
            LockedSummary(name=e.name, version=e.version, files=file_count(e), notes=describe(e))
            for e in written.datasets
        ],
        recipes=[recipe.ref for recipe in written.recipes],
        terms=[one.id for one in written.terms],
        warnings=warnings,
        kept=[e.ref for e in written.datasets if e.ref not in {dataset.ref for dataset in datasets}],
        dropped=dropped,
    )


def file_count(entry: LockedDataset) -> int:
    return len(entry.files) + (entry.listing.files if entry.listing else 0)


def describe(entry: LockedDataset) -> list[str]:
    role = entry.source_role.replace("-", " ")
    notes = {
        counted(len(entry.cases), "case"): entry.cases,
        f"a part: {', '.join(entry.include) or 'not named'}": entry.include or entry.unnamed_part,
        f"from the {role} {entry.source}": entry.source_role != "official",
        "hashes alone, met by `adopt`": entry.source_kind == "local",
        "file names left out": entry.listing,
    }
    return [note for note, applies in notes.items() if applies]


def _destination(workspace: Workspace, output: Path) -> Path:
    output = expanded(output)
    output = output / DEFAULT_NAME if output.is_dir() else output
    require_free(workspace, output, signature=b"`datamgr lock`")
    return output


def _named(workspace: Workspace, names: Sequence[str]) -> list[Dataset]:
    if named := [workspace.dataset(name) for name in names] or [
        d for d in workspace.held() if not d.superseded
    ]:
        return named
    raise UsageError("Nothing is held, so there is nothing to lock. Fetch a dataset first.")


def _parts(workspace: Workspace, wanted: Parts) -> Parts:
    holdings = {ref: workspace.store.holdings.get(ref) for ref in wanted}
    return {ref: wanted[ref] or (holding and holding.include) or [] for ref, holding in holdings.items()}


def _with_needed_parents(workspace: Workspace, named: list[Dataset]) -> dict[str, list[str]]:
    """For each ref, the files that its children need, or none where it is wanted as it is held."""
    whole = {dataset.ref for dataset in named}
    wanted: dict[str, list[str]] = {ref: [] for ref in whole}
    pending = list(named)
    while pending:
        for parent in (parent for parent in pending.pop().recipe.parents if parent.needs):
            ancestor = workspace.dataset(parent.ref)
            pending += [] if ancestor.ref in wanted else [ancestor]
            wanted.setdefault(ancestor.ref, []).extend([] if ancestor.ref in whole else parent.needs)
    return wanted


def _require_sound(workspace: Workspace, dataset: Dataset, progress: Progress) -> None:
    holding = dataset.holding
    if holding is None:
        problem = "is not held"
    elif not holding.complete:
        problem = "is incomplete" + (f" ({holding.extent})" if holding.extent else "")
    elif stale := stale_builds(workspace, dataset):
        problem = f"has {counted(len(stale), 'stale table')}"
    else:
        files = list(workspace.store.files.of(dataset.ref))
        if not (holding.checked and holding.checked.problems.keys() - {"extra"}):
            doubtful = compare_size_and_time(dataset, files).damaged
            files = [file for file in files if file.path in doubtful]
        damaged = read_every_byte(dataset, files, progress).damaged if files else {}
        if not damaged:
            return
        problem = f"has {counted(len(damaged), 'missing or changed file')}"
    raise CheckFailedError(
        f"{dataset.name} {problem}, so no lock file was written. Run `datamgr fetch {dataset.ref}"
        f"{' --repair' if holding else ''}` first, or name the datasets to lock."
    )


def _write(output: Path, data: bytes) -> bool:
    if output.exists() and not output.is_file():  # such as /dev/stdout, which must not be replaced
        output.write_bytes(data)
        return True
    if output.exists() and output.stat().st_size == len(data) and output.read_bytes() == data:
        return False
    target = Path(os.path.realpath(output))
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        temporary.write_bytes(data)
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)
    return True


def _warnings(written: Lock) -> list[str]:
    warnings = [
        f"{recipe.ref} is your own recipe under a shipped name. A lock file cannot replace a shipped "
        "recipe, so give the other home your recipe file too."
        for recipe in written.recipes
        if is_reserved(recipe.name)
    ]
    warnings += [
        f"{entry.name}: the patterns of its part could identify patients, and are left out. The other home "
        "must fetch or adopt the same part before it rebuilds."
        for entry in written.datasets
        if entry.unnamed_part
    ]
    if written.terms or any(entry.repins or entry.withdrawn for entry in written.datasets):
        warnings.append(
            "Repin reasons and your own terms are in it as they were typed. Read them before you publish it."
        )
    return warnings

"""Writing a lock file: what may go in, and what is kept or lost of the one that it replaces."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from datamgr.catalog.catalog import is_reserved, matching, shipped_catalog
from datamgr.catalog.lockfile import Lock, LockedDataset, read_lock
from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError, UsageError
from datamgr.progress import Progress
from datamgr.tables.staleness import stale_builds
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import compare_size_and_time, read_every_byte


def read_existing(file: Path) -> Lock | None:
    return read_lock(file) if file.is_file() and file.stat().st_size else None


def dropped_from(file: Path, parts: Mapping[str, Sequence[str]]) -> list[str]:
    """`parts` gives, by ref, the patterns of what is to be locked: none for the whole."""
    try:
        earlier = read_existing(file)
    except UsageError:
        return ["its present content, which cannot be read as a lock file"]
    if earlier is None:
        return []
    lost = []
    for entry in earlier.datasets:
        if entry.ref not in parts:
            lost.append(entry.ref)
        elif parts[entry.ref] and not entry.unnamed_part:
            still_covered = entry.include and set(entry.include).issubset(parts[entry.ref])
            if not still_covered:
                lost.append(f"part of {entry.ref}")
    return lost


def covers(old: LockedDataset, new: LockedDataset) -> bool:
    """Whether the earlier entry of a parent already has what a child needs of it, byte for byte."""
    files = {(file.path, file.sha256) for file in old.files}
    return old.listing == new.listing and all((file.path, file.sha256) in files for file in new.files)


def merged(earlier: Lock, fresh: Lock, named: set[str]) -> Lock:
    """A named version takes the place of the dataset's others, unless the lock named it beside them."""
    recipes = {recipe.ref: recipe for recipe in (*earlier.recipes, *fresh.recipes)}
    old = {entry.ref: entry for entry in earlier.datasets}
    superseded = {ref.partition("@")[0] for ref in named - old.keys()}
    entries = {ref: entry for ref, entry in old.items() if entry.name not in superseded}
    entries |= {entry.ref: entry for entry in fresh.datasets}

    used, pending = set(), list(entries)
    while pending:
        if (ref := pending.pop()) in used:
            continue
        used.add(ref)
        if not (recipe := recipes.get(ref) or shipped_catalog().recipes.get(ref)):
            continue
        for parent in recipe.parents:
            parent_refs = [parent.ref] if parent.version else matching(parent.name, entries)
            pending += parent_refs
            for parent_ref in parent_refs:
                if parent.needs and parent_ref in old:
                    entries.setdefault(parent_ref, old[parent_ref])

    kept = [recipes[ref] for ref in sorted(used & recipes.keys())]
    ids = {name.lower() for entry in entries.values() for name in entry.terms}
    ids |= {recipe.terms.lower() for recipe in kept} | {terms.id.lower() for terms in fresh.terms}
    terms = {terms.id.lower(): terms for terms in (*earlier.terms, *fresh.terms)}
    return Lock.model_construct(
        datasets=[entries[ref] for ref in sorted(entries)],
        recipes=kept,
        terms=[terms[key] for key in sorted(ids & terms.keys())],
    )


def needed_parts(workspace: Workspace, named: list[Dataset]) -> dict[str, list[str]]:
    """For each ref, the files that its children need, or none where it is wanted as it is held."""
    whole = {dataset.ref for dataset in named}
    wanted: dict[str, list[str]] = {ref: [] for ref in whole}
    pending = list(named)
    while pending:
        for parent in pending.pop().recipe.parents:
            if not parent.needs or (ancestor := workspace.dataset(parent.ref)).ref in whole:
                continue
            if ancestor.ref not in wanted:
                pending.append(ancestor)
            wanted.setdefault(ancestor.ref, []).extend(parent.needs)
    return wanted


def require_sound(workspace: Workspace, dataset: Dataset, progress: Progress) -> None:
    holding = dataset.holding
    if holding is None:
        problem = "is not held"
    elif not holding.complete:
        problem = "is incomplete" + (f" ({holding.extent})" if holding.extent else "")
    elif stale := stale_builds(workspace, dataset):
        problem = f"has {counted(len(stale), 'stale table')}"
    else:
        files = list(workspace.store.files.of(dataset.ref))
        last_check_failed = holding.checked and holding.checked.problems.keys() - {"extra"}
        if not last_check_failed:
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


def write_if_changed(output: Path, data: bytes) -> bool:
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


def publishing_warnings(written: Lock) -> list[str]:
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

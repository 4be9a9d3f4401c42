"""The lock file that is about to be replaced: what would be lost of it, and how to keep that."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from datamgr.catalog.catalog import matching, shipped_catalog
from datamgr.catalog.lockfile import Lock, LockedDataset, read_lock
from datamgr.errors import UsageError

Parts = Mapping[str, Sequence[str]]  # by ref, the patterns of what is locked; none for the whole


def read_earlier(file: Path) -> Lock | None:
    return read_lock(file) if file.is_file() and file.stat().st_size else None


def losses(file: Path, parts: Parts) -> list[str]:
    try:
        earlier = read_earlier(file)
    except UsageError:
        return ["its present content, which cannot be read as a lock file"]
    lost = []
    for entry in earlier.datasets if earlier else ():
        if entry.ref not in parts:
            lost.append(entry.ref)
        elif (part := set(parts[entry.ref])) and not entry.unnamed_part:
            lost += [] if entry.include and part >= set(entry.include) else [f"part of {entry.ref}"]
    return lost


def covers(old: LockedDataset, new: LockedDataset) -> bool:
    """Whether the earlier entry of a parent already has what a child needs of it, byte for byte."""
    files = {(file.path, file.sha256) for file in old.files}
    return old.listing == new.listing and all((file.path, file.sha256) in files for file in new.files)


def merged(earlier: Lock, fresh: Lock, named: set[str]) -> Lock:
    """A named version takes the place of the dataset's others, unless the lock named it beside them."""
    recipes = {recipe.ref: recipe for recipe in (*earlier.recipes, *fresh.recipes)}
    old = {entry.ref: entry for entry in earlier.datasets}
    moved_on = {ref.partition("@")[0] for ref in named - old.keys()}
    entries = {ref: entry for ref, entry in old.items() if entry.name not in moved_on}
    entries |= {entry.ref: entry for entry in fresh.datasets}

    used, pending = set(), list(entries)
    while pending:
        if (ref := pending.pop()) in used:
            continue
        used.add(ref)
        recipe = recipes.get(ref) or shipped_catalog().recipes.get(ref)
        for parent in recipe.parents if recipe else ():
            for parent_ref in [parent.ref] if parent.version else matching(parent.name, entries):
                pending.append(parent_ref)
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

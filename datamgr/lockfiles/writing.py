"""Writing a lock file: what may be published of a dataset, and what is kept of the file that it replaces."""

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from datamgr.catalog.addresses import is_redacted, redact
from datamgr.catalog.catalog import is_reserved, matching, shipped_catalog
from datamgr.catalog.lockfile import MOST_NAMED_FILES, Lock, LockedDataset, read_lock
from datamgr.catalog.origins import SourceSpec
from datamgr.catalog.origins.local import LocalSource
from datamgr.catalog.reading import validate
from datamgr.catalog.recipe import Parent, Recipe
from datamgr.catalog.terms import Terms
from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError, UsageError
from datamgr.fetching.options import Selection
from datamgr.jama.summary import is_withdrawal, locked_cases
from datamgr.lockfiles import sealing
from datamgr.progress import Progress
from datamgr.store.files import FileRecord, digest_of
from datamgr.store.folders import is_litter
from datamgr.store.holdings import TableRecord
from datamgr.tables.staleness import stale_builds
from datamgr.words import counted
from datamgr.workspace import Workspace
from datamgr.workspace.integrity import compare_size_and_time, read_every_byte
from datamgr.workspace.provenance import changes_since_made, key_files, key_of, sealed

_MOST_BARE_HASHES = 100
_PROSE = ("title", "description", "homepage", "notes", "citations", "stated")


def locked_entry(workspace: Workspace, dataset: Dataset, needs: Sequence[str] = ()) -> LockedDataset:
    """With `needs`, only that part, which is all that a child takes from it."""
    holding, store = dataset.holding, workspace.store
    assert holding is not None
    source = published_source(dataset, dataset.source(holding.source))
    part = Selection(needs)
    files = [f for f in store.files.of(dataset.ref) if f.role != "page" and part.includes(f)]
    if not source.downloads:  # where `adopt` will know of no licence file
        files = [f if f.role == "built" else f._replace(role="data") for f in files]
    if needs:
        files = [f for f in files if f.role != "built"]
    paths = {file.path for file in files}
    tables = sorted((t for t in store.tables.all(dataset.ref) if t.lies_within(paths)), key=lambda t: t.name)
    data = [file for file in files if file.role == "data"]
    private = _names_are_private(dataset, source)
    unnamed = private or (not dataset.shipped and len(data) > MOST_NAMED_FILES)
    declared = {table.name for table in dataset.recipe.tables_at(source)}
    include = list(needs or holding.include or ())
    unnamed_part = private and not needs and bool(include)

    document: dict[str, Any] = {
        "name": dataset.name,
        "version": dataset.recipe.version,
        "terms": sorted({link.terms.id for link in dataset.lineage}),
        "source": source.id,
        "source_role": source.role,
        "source_kind": source.kind,
    }
    if step := dataset.recipe.step:
        files_of_key = dict(key_files(workspace, step))
        key = key_of(files_of_key.values())
        pieces = [
            sealed(dataset.ref, one, key) for one in sealing.held_pieces(workspace, dataset, Progress())
        ]
        document |= {"step": step, "pieces": pieces, "keyed_by": sorted(files_of_key)}
        return validate(LockedDataset, document, f"{dataset.name} cannot be locked")
    document |= {
        "address": source.link,
        "revision": holding.revision if source.asked_revision is not None else None,
        "include": [] if unnamed_part else sorted(set(include)),
        "unnamed_part": unnamed_part,
        "listing": _listing(data, tables, source) if unnamed else None,
        "files": [
            {"path": file.path, "role": file.role, "bytes": file.bytes, "sha256": file.sha256}
            for file in sorted(files)
            if not (unnamed and file.role == "data")
        ],
        "tables": [_table(t) for t in tables if not unnamed or t.build or t.name in declared],
        "repins": _repins(workspace, dataset, files, part, unnamed),
        **locked_cases(workspace, dataset.ref),
    }
    return validate(LockedDataset, document, f"{dataset.name} cannot be locked")


def _names_are_private(dataset: Dataset, source: SourceSpec) -> bool:
    """Goes by the published source, so that the home that adopts a copy decides as this one does."""
    if dataset.shipped or source.named_files:
        return False
    return dataset.restricted or source.names_subjects


def _listing(data: list[FileRecord], tables: list[TableRecord], source: SourceSpec) -> dict[str, Any]:
    data = [file for file in data if not is_litter(file.path)]
    counts = [table.rows for table in tables if table.rows is not None and not table.build]
    few = not source.downloads and len(data) <= _MOST_BARE_HASHES
    return {
        "sha256": digest_of(data),
        "files": len(data),
        "bytes": sum(file.bytes for file in data),
        "rows": sum(counts) if counts else None,
        "hashes": sorted(file.sha256 for file in data) if few else [],
    }


def _table(table: TableRecord) -> dict[str, Any]:
    build = table.build
    how = {"file": table.file, "builder": build.builder, "builder_version": build.version} if build else {}
    return {"name": table.name, "rows": table.rows, **how}


def _repins(
    workspace: Workspace, dataset: Dataset, files: list[FileRecord], part: Selection, unnamed: bool
) -> list[dict[str, Any]]:
    hashes = {file.path: file.sha256 for file in files}
    source = dataset.holding and dataset.holding.source
    repins = [
        {"path": None if unnamed else r.path, "sha256": r.sha256, "was": r.was, "reason": r.reason}
        for r in workspace.store.repins.all(dataset.ref)
        if r.source == source
        and not is_withdrawal(r)
        and hashes.get(r.path) == r.sha256
        and (r.sha256 or part.takes(r.path))
    ]
    return sorted(repins, key=lambda repin: [value or "" for value in repin.values()])


def published_source(dataset: Dataset, source: SourceSpec) -> SourceSpec:
    """A folder, a signed address or a link to restricted data becomes a source that only `adopt` can meet."""
    if source.can_be_published and not source.grants_access:
        return source.without_secrets()
    if source.can_be_published and dataset.links_are_public and not is_redacted(source.link or ""):
        return source
    return LocalSource(kind="local", id=source.id, role=source.role, tables=source.tables)


def published_recipe(workspace: Workspace, dataset: Dataset) -> Recipe:
    """Without its prose and citations, which a rebuild does not need and which can name people."""
    recipe = dataset.recipe
    sources = [published_source(dataset, source) for source in recipe.sources]
    parents = [
        parent.model_copy(update={"version": workspace.dataset(parent.ref).recipe.version})
        for parent in recipe.parents
    ]
    if [source.kind for source in sources] != [source.kind for source in recipe.sources]:
        # The address that brought these terms is left out, so they are passed on as a parent's.
        for link in dataset.lineage:
            name, _, version = link.dataset.partition("@")
            is_known = name == recipe.name or any(parent.name == name for parent in parents)
            if link.via == "source" and link.child == recipe.ref and not is_known:
                parents.append(Parent(name=name, version=version))
    blank = {key: Recipe.model_fields[key].get_default(call_default_factory=True) for key in _PROSE}
    return recipe.model_copy(update={**blank, "sources": sources, "parents": parents, "step": None})


def published_terms(terms: Terms) -> Terms:
    document = terms.model_dump(by_alias=True)
    document["url"] = _public_address(terms.url)
    for clause in document["permissions"].values():
        clause["read_at"] = _public_address(clause["read_at"])
    return Terms.model_validate(document)


def own_recipes_and_terms(
    workspace: Workspace, datasets: Iterable[Dataset]
) -> tuple[list[Recipe], list[Terms]]:
    """Of these datasets and all their ancestors, whatever does not ship."""
    recipes: dict[str, Recipe] = {}
    terms: dict[str, Terms] = {}
    pending = list(datasets)
    while pending:
        dataset = pending.pop()
        if not dataset.shipped and dataset.ref not in recipes:
            recipes[dataset.ref] = published_recipe(workspace, dataset)
            pending += [workspace.dataset(parent.ref) for parent in dataset.recipe.parents]
            terms |= {link.terms.id.lower(): link.terms for link in dataset.lineage}
    own = sorted(terms.keys() - shipped_catalog().terms.keys())
    return [recipes[ref] for ref in sorted(recipes)], [published_terms(terms[key]) for key in own]


def _public_address(place: str | None) -> str | None:
    """Anything but a web address may be a path on this machine."""
    return redact(place) if place and place.lower().startswith(("http://", "https://")) else None


def read_existing(file: Path) -> Lock | None:
    return read_lock(file) if file.is_file() and file.stat().st_size else None


def dropped_from(file: Path, parts: Mapping[str, Sequence[str]]) -> list[str]:
    """`parts` gives, by ref, the patterns of what is to be locked: none for the whole."""
    try:
        earlier = read_existing(file)
    except UsageError:
        return ["its present content, which cannot be read as a lock file"]
    lost, entries = [], earlier.datasets if earlier else []
    for entry in entries:
        if (part := parts.get(entry.ref)) is None:
            lost.append(entry.ref)
        elif part and not entry.unnamed_part and not (entry.include and set(entry.include).issubset(part)):
            lost.append(f"part of {entry.ref}")
    return lost


def covers(old: LockedDataset, new: LockedDataset) -> bool:
    """Whether the earlier entry of a parent already has what a child needs of it, byte for byte."""
    files = {(file.path, file.sha256) for file in old.files}
    is_alike = (old.listing, old.step, old.pieces) == (new.listing, new.step, new.pieces)
    return is_alike and all((file.path, file.sha256) in files for file in new.files)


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
        step = entries[ref].step if ref in entries else None
        for parent in recipe.parents:
            parent_refs = [parent.ref] if parent.version else matching(parent.name, entries)
            pending += parent_refs
            for parent_ref in parent_refs:
                if (parent.needs or step) and parent_ref in old:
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
    wanted: dict[str, list[str]] = {dataset.ref: [] for dataset in named}
    pending = list(named)
    while pending:
        recipe = pending.pop().recipe
        needs = {parent.ref: parent.needs for parent in recipe.parents if parent.needs}
        if recipe.step:
            needs |= {ref: list(map(glob.escape, paths)) for ref, paths in recipe.step.inputs.items()}
        for ref, patterns in needs.items():
            if (ancestor := workspace.dataset(ref)).ref not in wanted:
                pending.append(ancestor)
                wanted[ancestor.ref] = patterns
            elif wanted[ancestor.ref]:
                wanted[ancestor.ref] = patterns and [*wanted[ancestor.ref], *patterns]
    return wanted


def require_current(workspace: Workspace, dataset: Dataset) -> None:
    """A rebuildable output must be what today's code makes of today's inputs, or nobody could rebuild it."""
    if dataset.recipe.step and (changes := changes_since_made(workspace, dataset)):
        raise CheckFailedError(
            "\n".join(change.sentence for change in changes)
            + "\nNo lock file was written. Make it again with `datamgr run --rebuildable`."
        )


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

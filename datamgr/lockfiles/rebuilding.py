"""The steps of `rebuild` round each fetch: the order, what stands in the way, and what then differs."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from datamgr.builders.registry import NAMES, get_builder
from datamgr.catalog.catalog import Catalog
from datamgr.catalog.lockfile import LockedDataset
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.fetching.options import FetchOptions, Locked
from datamgr.fetching.prerequisites import awaits_adoption
from datamgr.fetching.result import Obtained
from datamgr.jama.records import case_digests
from datamgr.lockfiles.compare import Comparison, contradictions, deviations, finding
from datamgr.store.hashing import Digest
from datamgr.store.holdings import Repin
from datamgr.store.log import now
from datamgr.tables.staleness import held_inputs
from datamgr.terms.binding import from_lock, lineage_of
from datamgr.words import counted, first_few
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding


def _needed_parents(catalog: Catalog, ref: str) -> list[str]:
    return [catalog.recipe(parent.ref).ref for parent in catalog.recipes[ref].parents if parent.needs]


def parents_first(
    catalog: Catalog, everything: list[LockedDataset], wanted: list[LockedDataset]
) -> dict[str, LockedDataset]:
    """By the catalog's spelling of each ref."""
    entries = {entry.ref.lower(): entry for entry in everything}
    ordered: dict[str, LockedDataset] = {}

    def visit(entry: LockedDataset) -> None:
        try:
            recipe = catalog.recipe(entry.ref)
            lineage_of(catalog, recipe)  # refuses parents that go round in a circle
        except UsageError as error:
            raise error.amend(f"The lock file names {entry.ref}, which cannot be rebuilt here. ") from None
        for ref in _needed_parents(catalog, recipe.ref):
            if ref.lower() not in entries:
                raise UsageError(f"The lock file lacks {ref}, which {entry.ref} needs. Write it again.")
            if ref not in ordered:
                visit(entries[ref.lower()])
        ordered[recipe.ref] = entry

    for entry in wanted:
        visit(entry)
    return ordered


def obstacles(
    catalog: Catalog, dataset: Dataset, entry: LockedDataset, sound: Collection[str]
) -> list[Finding]:
    """Why it cannot be fetched. `sound` has the refs that came out as locked."""
    if found := contradictions(catalog, entry):
        return found
    if awaits_adoption(dataset, entry.source):
        command = f"datamgr adopt {entry.ref} PATH"
        if entry.source_role != "official":
            command += f" --source {entry.source}"
        if by_hand := dataset.source(entry.source).by_hand:
            return [finding(entry, "not-held", f"is obtained by hand.\n{by_hand}\nThen run: {command}")]
        return [finding(entry, "not-held", f"is locked as hashes alone. Get a copy, then run: {command}")]
    if entry.unnamed_part and dataset.holding is None:
        message = "is a part that the lock file does not name. Fetch or adopt that part with --include."
        return [finding(entry, "not-held", message)]
    return [
        finding(entry, "not-held", f"was not rebuilt, because its parent {ref} is not as locked.")
        for ref in _needed_parents(catalog, dataset.ref)
        if ref not in sound
    ]


def record_gone_files(workspace: Workspace, dataset: Dataset, entry: LockedDataset) -> None:
    """Before the fetch, so that it does not ask for what the lock's author did without."""
    for repin in entry.repins:
        if repin.path and repin.sha256 is None and not workspace.store.files.get(dataset.ref, repin.path):
            gone = Repin(
                source=entry.source,
                path=repin.path,
                sha256=None,
                was=repin.was,
                reason=repin.reason,
                at=now(),
            )
            workspace.store.repins.put(dataset.ref, gone, f"{entry.source}:{repin.path}")


def options_for(dataset: Dataset, entry: LockedDataset, options: FetchOptions) -> FetchOptions:
    locked = Locked(
        files={file.path: file.sha256 for file in entry.files if file.role != "built"},
        repins={repin.path: repin.reason for repin in entry.repins if repin.path and repin.sha256},
        withdrawn=entry.withdrawn,
        revision=entry.revision,
    )
    include = dataset.holding.include if entry.unnamed_part and dataset.holding else entry.include
    return replace(options, source=entry.source, include=include or (), locked=locked)


def differences(
    workspace: Workspace,
    dataset: Dataset,
    comparison: Comparison,
    obtained: Obtained,
    sound: Mapping[str, LockedDataset],
) -> list[Finding]:
    """The fetch has just read every byte, so the record stands for the files. `sound` came out as locked."""
    entry, holding, found = comparison.entry, dataset.holding, list(obtained.findings)
    if obtained.failure or holding is None or holding.source != entry.source:
        return found
    digests = {file.path: Digest(file.sha256, file.bytes) for file in workspace.store.files.of(dataset.ref)}
    built = {file.path for file in entry.files if file.role == "built"}
    excused = {one.path for one in found if one.path}
    if holding.origin == "adopted":
        excused |= {f.path for f in entry.files if f.role in ("licence", "checksums")} - digests.keys()
    if found:  # nothing is built from files that are in doubt
        excused |= built - digests.keys()
    compared = comparison.differences(list(digests), digests, case_digests(workspace, dataset.ref))
    different = [_with_cause(entry, one) for one in compared if one.path not in excused]
    if found or any(one.path not in built for one in different):
        return found + different
    comparison.notes += _count_notes(workspace, dataset, entry, {one.path for one in different})
    changed = {one.path for one in different if one.kind == "changed"}
    earlier = _built_earlier(workspace, dataset, {**sound, dataset.ref: entry}, changed)
    comparison.notes += [
        f"table {name} is not the lock file's, which an earlier reader or builder made from the same files: "
        "run `datamgr lock` again"
        for name in earlier.values()
    ]
    return [one for one in different if one.path not in earlier]


def _built_earlier(
    workspace: Workspace, dataset: Dataset, entries: Mapping[str, LockedDataset], changed: set[str | None]
) -> dict[str, str]:
    """By path, the changed tables that the lock shows an earlier release to have built from the same files.

    It shows that by a lower version of the builder, another count of an input, or an input that is such a
    table itself. A misread value that left every count alone cannot be told from any other difference.
    """
    earlier: dict[str, str] = {}
    for build in dataset.recipe.builds:
        locked = next((table for table in entries[dataset.ref].tables if table.file == build.path), None)
        if locked is None or locked.builder != build.builder or build.path not in changed:
            continue
        version = get_builder(build.builder).version
        if locked.builder_version is None or locked.builder_version > version:
            continue
        is_earlier = locked.builder_version < version
        for owner, table in held_inputs(workspace, dataset, build).values():
            entry = entries.get(owner.ref)
            hashes = {file.path: file.sha256 for file in entry.files} if entry else {}
            if entry is None or not (table.lies_within(hashes) or (entry.listing and not table.build)):
                break  # the lock does not vouch for this input
            is_rebuilt = table.build is not None and hashes[table.file] != table.file_sha256
            if is_rebuilt and owner.ref == dataset.ref and table.file not in earlier:
                break
            is_recounted = any(one.name == table.name and one.rows != table.rows for one in entry.tables)
            is_earlier = is_earlier or is_rebuilt or is_recounted
        else:
            if is_earlier:
                earlier[build.path] = build.name
    return earlier


def record_repins_and_terms(workspace: Workspace, ref: str, entry: LockedDataset, has_recipe: bool) -> None:
    """So that this home's audit and lock files say the same. `has_recipe` where the lock file carries it."""
    store = workspace.store
    with store.db.transaction():
        dataset = workspace.dataset(ref)
        assert dataset.holding is not None
        paths = {file.sha256: file.path for file in store.files.of(ref)} if entry.repins else {}
        known = {(r.sha256, r.was, r.reason) for r in store.repins.all(ref) if r.source == entry.source}
        for one in deviations(workspace.catalog, entry)[: len(entry.repins)]:  # the rest are withdrawn cases
            if (one.locked, one.expected, one.reason) not in known:
                path = one.path or paths.get(one.locked or "") or f"a file that had {one.expected}"
                repin = Repin(
                    source=entry.source,
                    path=path,
                    sha256=one.locked,
                    was=one.expected,
                    reason=one.reason,
                    at=now(),
                )
                store.repins.put(ref, repin, f"{entry.source}:{path}")
        lineage = list(dataset.holding.lineage)
        if has_recipe:
            lineage += from_lock(workspace.catalog, dataset, entry.terms)
        repins = sum(repin.source == entry.source for repin in store.repins.all(ref))
        store.holdings.put(ref, dataset.holding.model_copy(update={"lineage": lineage, "repins": repins}))


def _with_cause(entry: LockedDataset, difference: Finding) -> Finding:
    table = next((table for table in entry.tables if table.file == difference.path), None)
    if table is None or table.builder is None or table.builder not in NAMES:
        return difference
    if (version := get_builder(table.builder).version) == table.builder_version:
        return difference
    cause = (
        f" The lock file was built by version {table.builder_version} of the builder "
        f"{table.builder}, and this datamgr has version {version}."
    )
    return difference.model_copy(update={"message": difference.message + cause})


def _count_notes(
    workspace: Workspace, dataset: Dataset, entry: LockedDataset, different: Collection[str | None]
) -> list[str]:
    """Where the source's bytes agree. The bytes decide, so another count of them is no finding."""

    def rows(count: int | None) -> str:
        return "no count" if count is None else counted(count, "row")

    held = {table.name: table for table in dataset.in_recipe_order(workspace.store.tables.all(dataset.ref))}
    locked, notes = {table.name: table.rows for table in entry.tables}, []
    recounted = [
        f"{name} from {rows(locked[name])} to {rows(table.rows)}"
        for name, table in held.items()
        if name in locked and locked[name] != table.rows and table.file not in different
    ]
    if recounted:
        notes.append(
            f"the bytes are the lock file's, but are counted differently here: {first_few(recounted, 8)}"
        )
    if (others := [name for name in locked if name not in held]) and not different:
        notes.append(
            f"the same bytes now give other tables than {first_few(others, 3)}, so no count was compared"
        )
    return notes

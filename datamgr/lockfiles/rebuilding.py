"""The steps of `rebuild` round each fetch: the order, what stands in the way, and what then differs.

First the lock file's recipes and terms join the user's catalog. They can add to it, and change nothing.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from datamgr.builders.registry import NAMES, get_builder
from datamgr.catalog.catalog import Catalog, matching, shadowed_by, shipped_catalog
from datamgr.catalog.lockfile import Lock, LockedDataset, as_toml
from datamgr.catalog.pins import FilePin, ListingPin, Pins
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.terms import USES, VERDICTS, Link, Terms, strictest
from datamgr.dataset import Dataset
from datamgr.errors import RefusedError, UsageError
from datamgr.fetching.options import FetchOptions, Locked, awaits_adoption
from datamgr.fetching.result import Obtained
from datamgr.jama.summary import case_digests
from datamgr.lockfiles.compare import Comparison, contradictions, deviations, finding
from datamgr.lockfiles.writing import published_recipe, published_terms
from datamgr.store.hashing import Digest
from datamgr.store.holdings import Repin
from datamgr.store.log import now
from datamgr.store.private_files import write_private
from datamgr.tables.migrations import digest_from_trimmed_xml
from datamgr.tables.staleness import held_inputs
from datamgr.terms.binding import MOST_GENERATIONS, from_lock, lineage_of
from datamgr.terms.shipped import places
from datamgr.words import counted, first_few
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding

Sound = Mapping[str, Comparison]  # the entries that have come out as locked, by ref
_HEADER = b"# Taken from a lock file by `datamgr rebuild`.\n"


@dataclass
class Additions:
    recipes: list[Recipe] = field(default_factory=list)
    pins: dict[str, Pins] = field(default_factory=dict)
    terms: list[Terms] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def applied_to(self, catalog: Catalog) -> Catalog:
        """The catalog as it would be, so that all is checked before anything is written."""
        catalog = catalog.with_recipes(self.recipes)
        return replace(
            catalog,
            pins={**catalog.pins, **self.pins},
            terms={**catalog.terms, **{terms.id.lower(): terms for terms in self.terms}},
            # Pins from an earlier lock file, whose recipe has gone, are about to be written anew.
            problems=[p for p in catalog.problems if p.file.stem not in self.pins],
        )


def plan_additions(workspace: Workspace, lock: Lock) -> Additions:
    catalog, additions = workspace.catalog, Additions()
    known = workspace.everything()[0]
    for terms in lock.terms:
        catalog.raise_problem(terms.id, ("licenses",))
        if (ours := catalog.terms.get(terms.id.lower())) is None:
            additions.terms.append(terms)
        elif published_terms(ours) != terms:
            additions.warnings.append(f"The lock file's terms {ours.id} differ from yours. Yours apply.")
    entries = {entry.ref: entry for entry in lock.datasets}
    for recipe in lock.recipes:
        catalog.raise_problem(recipe.name, ("recipes",))
        refs = matching(recipe.ref, catalog.recipes)
        is_made = recipe.ref in entries and entries[recipe.ref].step  # its run writes the recipe anew
        if refs and (workspace.store.holdings.get(refs[-1]) or not catalog.is_vacant(recipe)):
            if not is_made and published_recipe(workspace, workspace.dataset(refs[-1])) != recipe:
                additions.warnings.append(
                    f"The lock file's recipe for {recipe.ref} differs from {catalog.files[refs[-1]]}, "
                    "which is the one that is used."
                )
            continue
        _require_no_impersonation(recipe)
        if others := shadowed_by(recipe, catalog.shipped):
            additions.warnings.append(
                f"{recipe.ref} is the lock file's own dataset, and not the shipped {others[-1]}."
            )
        additions.recipes.append(recipe)
        if recipe.ref in entries and not is_made:
            additions.pins[recipe.ref] = _pins(entries[recipe.ref])
    trial = additions.applied_to(catalog)
    for recipe in additions.recipes:
        _require_no_looser(recipe, trial, known)
    return additions


def write_additions(workspace: Workspace, additions: Additions) -> None:
    root = workspace.home.catalog
    # Recipes go last, so that a kill never leaves one without its terms or its pins.
    files: list[tuple[Path, Terms | Pins | Recipe]] = [
        *((root / "licenses" / f"{terms.id}.toml", terms) for terms in additions.terms),
        *((root / "manifests" / f"{ref}.toml", pins) for ref, pins in additions.pins.items()),
        *((root / "recipes" / f"{recipe.ref}.toml", recipe) for recipe in additions.recipes),
    ]
    for file, _ in files:
        if file.exists() and not file.read_bytes().startswith(_HEADER):
            raise UsageError(f"{file} is in the way of the lock file's own. Rename it. Nothing was changed.")
    for file, model in files:
        write_private(file, _HEADER + as_toml(model))
    workspace.reread_catalog()


def _pins(entry: LockedDataset) -> Pins:
    """They hold `adopt` to the lock, and bring the terms of shipped bytes before any request is made."""
    # A download takes a repin from the lock itself, where it also outweighs the source's published hash.
    repinned = {repin.path for repin in entry.repins if entry.kind.downloads}
    files = [
        FilePin(path=file.path, source=entry.source, sha256=file.sha256, bytes=file.bytes)
        for file in entry.files
        if file.role == "data" and file.path not in repinned
    ]
    listings = []
    if entry.listing and not entry.kind.downloads and not entry.include:
        listings.append(ListingPin(source=entry.source, sha256=entry.listing.sha256))
    return Pins(name=entry.name, version=entry.version, files=files, listings=listings)


def _require_no_impersonation(recipe: Recipe) -> None:
    shipped = shipped_catalog()
    advice = "Nothing was changed. If you trust that recipe, put a copy of it in your own catalog."
    if matching(recipe.name, shipped.recipes) and not shadowed_by(recipe, shipped.recipes.values()):
        # The highest version is what a bare name means, so a new one would take the shipped one's place.
        raise RefusedError(f"The lock file brings its own recipe for {recipe.ref}, a shipped name. {advice}")
    sites = {known.journal.site for known in shipped.recipes.values() if known.journal}
    if recipe.journal and recipe.journal.site not in sites:
        raise RefusedError(
            f"The lock file's recipe for {recipe.ref} names another journal's site, "
            f"to which your cookies would be sent. {advice}"
        )


def _require_no_looser(recipe: Recipe, trial: Catalog, known: list[Dataset]) -> None:
    """Shipped data carries its terms under any name. The user's own datasets are guarded here."""
    lineage, identifiers = lineage_of(trial, recipe), _identifiers(recipe, trial.pins_for(recipe))
    for other in known:
        is_same_data = not other.shipped and identifiers & _identifiers(other.recipe, other.pins)
        if is_same_data and _is_looser(lineage, other.lineage):
            raise RefusedError(
                f"The lock file gives {recipe.ref} looser terms than your {other.ref} has, with which it "
                f"shares a name, an address or a file. Nothing was changed. If they are right, put that "
                "recipe in your own catalog."
            )


def _identifiers(recipe: Recipe, pins: Pins) -> set[str]:
    """The names, addresses and hashes by which two recipes may be for the same data."""
    hashes = {pin.sha256 for pin in pins.files if pin.bytes != 0} | {pin.sha256 for pin in pins.listings}
    return {key for key, _ in places(recipe)} - {"journal"} | hashes


def _is_looser(new: list[Link], old: list[Link]) -> bool:
    def strictness(lineage: list[Link]) -> list[int]:
        verdicts = (strictest(link.terms.clause(use).verdict for link in lineage) for use in USES)
        return [
            *map(VERDICTS.index, verdicts),
            any(link.terms.needs_acceptance for link in lineage),
            any(link.evaluation_only for link in lineage),
        ]

    return any(ours > theirs for ours, theirs in zip(strictness(old), strictness(new), strict=True))


def _needed_parents(catalog: Catalog, ref: str) -> list[str]:
    return [catalog.recipe(parent.ref).ref for parent in catalog.recipes[ref].parents if parent.needs]


def parents_first(
    catalog: Catalog, everything: list[LockedDataset], wanted: list[LockedDataset]
) -> dict[str, LockedDataset]:
    """By the catalog's spelling of each ref."""
    entries = {entry.ref.lower(): entry for entry in everything}
    ordered: dict[str, LockedDataset] = {}

    def visit(entry: LockedDataset, depth: int = 0) -> None:
        if depth > MOST_GENERATIONS:
            raise UsageError(f"The lock file's inputs go round in a circle, at {entry.ref}.")
        try:
            recipe = catalog.recipe(entry.ref)
            lineage_of(catalog, recipe)  # refuses parents that go round in a circle
        except UsageError as error:
            raise error.amend(f"The lock file names {entry.ref}, which cannot be rebuilt here. ") from None
        for ref in entry.step.inputs if entry.step else _needed_parents(catalog, recipe.ref):
            if ref.lower() not in entries:
                raise UsageError(f"The lock file lacks {ref}, which {entry.ref} needs. Write it again.")
            if ref not in ordered:
                visit(entries[ref.lower()], depth + 1)
        ordered[recipe.ref] = entry

    for entry in wanted:
        visit(entry)
    return ordered


class EntryRebuild:
    """The steps for one dataset, in order."""

    def __init__(
        self, workspace: Workspace, ref: str, lock: Lock, entry: LockedDataset, sound: Sound
    ) -> None:
        self._workspace, self._store, self._ref = workspace, workspace.store, ref
        self._entry, self._sound = entry, sound
        self._carried = next((recipe for recipe in lock.recipes if recipe.ref == entry.ref), None)
        self.comparison = Comparison(entry, workspace.dataset(ref).recipe)

    def obstacles(self) -> list[Finding]:
        """Why it cannot be fetched."""
        catalog, dataset, entry = self._workspace.catalog, self._workspace.dataset(self._ref), self._entry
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
            if ref not in self._sound
        ]

    def prepare_fetch(self, options: FetchOptions) -> FetchOptions:
        """Records what the lock's author did without, so that the fetch does not ask for it."""
        entry, holding = self._entry, self._store.holdings.get(self._ref)
        for repin in entry.repins:
            if repin.path and repin.sha256 is None and not self._store.files.get(self._ref, repin.path):
                self._record_repin(repin.path, None, repin.was, repin.reason)
        locked = Locked(
            files={file.path: file.sha256 for file in entry.files if file.role != "built"},
            repins={repin.path: repin.reason for repin in entry.repins if repin.path and repin.sha256},
            withdrawn=entry.withdrawn,
            revision=entry.revision,
        )
        include = holding.include if entry.unnamed_part and holding else entry.include
        return replace(options, source=entry.source, include=include or (), locked=locked)

    def differences(self, obtained: Obtained) -> list[Finding]:
        """The fetch has just read every byte, so the record stands for the files."""
        dataset, entry, found = self._workspace.dataset(self._ref), self._entry, list(obtained.findings)
        if obtained.failure or dataset.holding is None or dataset.holding.source != entry.source:
            return found
        digests = {file.path: Digest(file.sha256, file.bytes) for file in self._store.files.of(self._ref)}
        built = {file.path for file in entry.files if file.role == "built"}
        excused = {one.path for one in found if one.path}
        if dataset.holding.origin == "adopted":
            excused |= {f.path for f in entry.files if f.role in ("licence", "checksums")} - digests.keys()
        if found:  # nothing is built from files that are in doubt
            excused |= built - digests.keys()
        cases = case_digests(self._workspace, self._ref)
        compared = self.comparison.differences(list(digests), digests, cases)
        different = [one for one in compared if one.path not in excused]
        if found or any(one.path not in built for one in different):
            return found + different
        return self._table_differences(dataset, different)

    def record_repins_and_terms(self) -> None:
        """So that this home's audit and lock files say the same."""
        store, catalog, ref, entry = self._store, self._workspace.catalog, self._ref, self._entry
        with store.db.transaction():
            dataset = self._workspace.dataset(ref)
            assert dataset.holding is not None
            paths = {file.sha256: file.path for file in store.files.of(ref)} if entry.repins else {}
            known = {(r.sha256, r.was, r.reason) for r in store.repins.all(ref) if r.source == entry.source}
            for one in deviations(catalog, entry)[: len(entry.repins)]:  # the rest are withdrawn cases
                if (one.locked, one.expected, one.reason) not in known:
                    path = one.path or paths.get(one.locked or "") or f"a file that had {one.expected}"
                    self._record_repin(path, one.locked, one.expected, one.reason)
            lineage = list(dataset.holding.lineage)
            if self._carried:
                lineage += from_lock(catalog, dataset, entry.terms)
            repins = sum(repin.source == entry.source for repin in store.repins.all(ref))
            store.holdings.put(ref, dataset.holding.model_copy(update={"lineage": lineage, "repins": repins}))

    def _record_repin(self, path: str, sha256: str | None, was: str | None, reason: str) -> None:
        repin = Repin(source=self._entry.source, path=path, sha256=sha256, was=was, reason=reason, at=now())
        self._store.repins.put(self._ref, repin, f"{repin.source}:{path}")

    def _table_differences(self, dataset: Dataset, different: list[Finding]) -> list[Finding]:
        """The source's bytes are the lock's, so what else differs comes of the recipe or of the release."""
        entry, notes, paths = self._entry, self.comparison.notes, {one.path for one in different}
        held = {table.name: table for table in dataset.in_recipe_order(self._store.tables.all(self._ref))}
        locked = {table.name: table.rows for table in entry.tables}
        recounted = [
            f"{name} from {_rows(locked[name])} to {_rows(table.rows)}"
            for name, table in held.items()
            if name in locked and locked[name] != table.rows and table.file not in paths
        ]
        if (others := [name for name in locked if name not in held]) and not different:
            notes.append(
                f"the same bytes now give other tables than {first_few(others, 3)}: no count was compared"
            )
        theirs = self._carried or shipped_catalog().recipes.get(self._ref)
        if theirs and _tables_of(theirs) != _tables_of(dataset.recipe):
            if recounted:
                different.append(finding(entry, "rows", f"the counts differ: {first_few(recounted, 8)}."))
            cause = " Your recipe has other tables or builds than the lock file's. Delete it to take those."
            return [one.model_copy(update={"message": one.message + cause}) for one in different]
        if recounted:
            notes.append(
                f"the bytes are the lock file's, but counted differently here: {first_few(recounted, 8)}"
            )
        earlier = self._built_earlier(dataset, {one.path for one in different if one.kind == "changed"})
        notes += (
            f"table {name} is not the lock file's, which an earlier reader or builder made from the same "
            "files: run `datamgr lock` again"
            for name in earlier.values()
        )
        return [self._with_cause(one) for one in different if one.path not in earlier]

    def _with_cause(self, difference: Finding) -> Finding:
        table = next((table for table in self._entry.tables if table.file == difference.path), None)
        if table is None or table.builder not in NAMES or difference.kind != "changed":
            return difference
        cause = (
            " Its source files are as locked, so the likely cause is that the lock file's release misread a "
            "value, as 0.1.0 did some quotes and answers, and 0.2.0 merged cells. The table here is read "
            "afresh: check any result that came from the other, then run `datamgr lock` again."
        )
        if (version := get_builder(str(table.builder)).version) != table.builder_version:
            cause = (
                f" The lock file was built by version {table.builder_version} of the builder "
                f"{table.builder}, and this datamgr has version {version}."
            )
        return difference.model_copy(update={"message": difference.message + cause})

    def _built_earlier(self, dataset: Dataset, changed: Collection[str | None]) -> dict[str, str]:
        """By path, the changed tables that the lock shows an earlier release built from the same files.

        It shows that by a lower version of the builder, another count of an input, an input that is such a
        table, or the hash that trimmed XML gives. Any other misreading cannot be told from a real difference.
        """
        earlier: dict[str, str] = {}
        workspace, files = self._workspace, {file.path: file.sha256 for file in self._entry.files}
        for build in dataset.recipe.builds:
            locked = next((table for table in self._entry.tables if table.file == build.path), None)
            if locked is None or locked.builder != build.builder or build.path not in changed:
                continue
            version = get_builder(build.builder).version
            if locked.builder_version is None or locked.builder_version > version:
                continue
            is_earlier = locked.builder_version < version
            for owner, table in held_inputs(workspace, dataset, build).values():
                compared = self.comparison if owner.ref == self._ref else self._sound.get(owner.ref)
                entry = compared.entry if compared else None
                hashes = {file.path: file.sha256 for file in entry.files} if entry else {}
                if entry is None or not (table.lies_within(hashes) or (entry.listing and not table.build)):
                    break  # the lock does not vouch for this input
                is_rebuilt = table.build is not None and hashes[table.file] != table.file_sha256
                if is_rebuilt and owner.ref == dataset.ref and table.file not in earlier:
                    break
                is_recounted = any(t.name == table.name and t.rows != table.rows for t in entry.tables)
                is_earlier = is_earlier or is_rebuilt or is_recounted
            else:
                if is_earlier or files[build.path] == digest_from_trimmed_xml(workspace, dataset, build):
                    earlier[build.path] = build.name
        return earlier


def _tables_of(recipe: Recipe) -> object:
    return recipe.all_tables, [source.tables for source in recipe.sources if source.tables]


def _rows(count: int | None) -> str:
    return "no count" if count is None else counted(count, "row")

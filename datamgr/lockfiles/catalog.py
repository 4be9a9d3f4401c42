"""Taking a lock file's recipes and terms into the user's catalog. They can add to it, and change nothing."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from datamgr.catalog.catalog import Catalog, matching, shadowed_by, shipped_catalog
from datamgr.catalog.lineage import Link
from datamgr.catalog.lockfile import Lock, LockedDataset, as_toml
from datamgr.catalog.pins import FilePin, ListingPin, Pins
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.terms import USES, VERDICTS, Terms, strictest
from datamgr.dataset import Dataset
from datamgr.errors import RefusedError, UsageError
from datamgr.lockfiles.entries import published_recipe, published_terms
from datamgr.store.private_files import write_private
from datamgr.terms.binding import lineage_of
from datamgr.terms.shipped import places
from datamgr.workspace import Workspace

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
        if refs and (workspace.store.holdings.get(refs[-1]) or not catalog.is_vacant(recipe)):
            if published_recipe(workspace, workspace.dataset(refs[-1])) != recipe:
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
        if recipe.ref in entries:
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

"""Finding the datasets, held, pinned or removed, that share a file with a copy."""

import sys
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain

from datamgr.catalog.catalog import Catalog, shipped_catalog
from datamgr.catalog.paperwork import is_licence
from datamgr.catalog.terms import Link
from datamgr.catalog.verdicts import is_restricted
from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError
from datamgr.store.files import FileRecord
from datamgr.store.holdings import Holding, Retired
from datamgr.store.store import Store
from datamgr.terms.binding import Twin

_SMALLEST = 16  # bytes; below that, two files are the same by chance
_KEPT_DIGITS = 24  # of a removed file's hash
_MANY_FILES = 200  # past this, reading a dataset's records would slow every command


def retire(store: Store, dataset: Dataset) -> None:
    if is_restricted(dataset.lineage):
        files = filter(_identifies(dataset.holding), store.files.of(dataset.ref))
        retired = Retired(lineage=dataset.lineage, hashes=[file.sha256[:_KEPT_DIGITS] for file in files])
        store.retired.append(dataset.ref, retired)


def reinstate(store: Store, ref: str) -> None:
    """A label that the user chose is theirs to correct: files that are held again go by today's."""
    shipped = shipped_catalog().recipes
    for retired in store.retired.all(ref):
        if not any(link.terms.needs_acceptance or link.dataset in shipped for link in retired.lineage):
            held = {file.sha256[:_KEPT_DIGITS] for file in store.files.of(ref)}
            left = [one for one in retired.hashes if one not in held]
            store.retired.replace(ref, retired, retired.model_copy(update={"hashes": left}))


class Twins:
    """Good until a file's record changes. Files are compared by the first 8 bytes of their hashes."""

    def __init__(self, store: Store, catalog: Catalog, lineage_of: Callable[[str], list[Link]]) -> None:
        self._lineage_of = lineage_of
        held = {holding.dataset: _held_prefixes(store, holding) for holding in store.holdings.all()}
        # Each dataset's identifying files, beside its NAME@VERSION or, if it was removed, its lineage.
        self._owners: list[tuple[str | list[Link], Collection[int]]]
        self._owners = [(ref, identifying) for ref, (identifying, _) in held.items()]
        for ref, recipe in sorted(catalog.recipes.items()):
            pins = catalog.pins_for(recipe).files
            self._owners.append((ref, {_prefix(pin.sha256) for pin in pins if not is_licence(pin.path)}))
        for retired in store.retired.all():
            self._owners.append((retired.lineage, array("Q", map(_prefix, retired.hashes))))

        # Few files are in two places. Only those are looked at again, however large the datasets are.
        shared = _repeated([*(some for _, some in self._owners), *(others for _, others in held.values())])
        self._shared_owners = self._owners_of(shared)
        self._shared = {ref: shared.intersection(chain(*both)) for ref, both in held.items() if shared}

    def of(self, dataset: Dataset, more_hashes: Iterable[str] = ()) -> Iterator[Twin]:
        """Those of the dataset and of its ancestors, restricted or not."""
        # What the shipped catalog publishes as a dataset stays open, wherever else a copy of it lies.
        if not _is_as_published(dataset):
            published = _published(dataset.ref) if dataset.shipped else set()
            yield from self._sharing_with(dataset.ref, set(map(_prefix, more_hashes)), published)
        for link in dataset.lineage:
            if link.via == "parent":
                yield from self._sharing_with(link.dataset, set(), _published(link.dataset))

    def _sharing_with(self, ref: str, more: set[int], exempt: set[int]) -> Iterator[Twin]:
        if ours := (self._shared.get(ref, set()) | more) - exempt:
            for owner, theirs in self._owners_of(ours) if more else self._shared_owners:
                if owner != ref and not ours.isdisjoint(theirs):
                    yield Twin(ref, self._lineage_of(owner) if isinstance(owner, str) else owner)

    def _owners_of(self, wanted: set[int]) -> list[tuple[str | list[Link], set[int]]]:
        """Those that have any of these files, and which they have."""
        found = ((owner, wanted.intersection(theirs)) for owner, theirs in self._owners if wanted)
        return [(owner, common) for owner, common in found if common]


def _held_prefixes(store: Store, holding: Holding) -> tuple[Collection[int], Collection[int]]:
    """Of its identifying files, and of the others. Those of a large dataset are kept in the store."""
    files, ref, is_large = store.files, holding.dataset, holding.files > _MANY_FILES
    if is_large and (kept := files.hash_prefixes(ref)):
        return array("Q", kept[0]), array("Q", kept[1])
    revision = files.revision if is_large else None
    identifying, others, identifies = array("Q"), array("Q"), _identifies(holding)
    for file in files.of(ref):
        (identifying if identifies(file) else others).append(_prefix(file.sha256))
    if is_large:
        with suppress(DatamgrError), store.db.transaction():  # keeping them only saves time
            if files.revision == revision:
                files.keep_hash_prefixes(ref, identifying.tobytes(), others.tobytes())
    return identifying, others


def _identifies(holding: Holding | None) -> Callable[[FileRecord], bool]:
    """Not the files that unrelated datasets have too: licences, checksums, tiny files and a tokenizer's.

    A change to this rule needs a migration that empties the table `hash_prefixes`.
    """
    stock = set(holding.made.stock) if holding and holding.made else set()

    def identifies(file: FileRecord) -> bool:
        is_paper = file.role in ("licence", "checksums") or is_licence(file.path)
        return file.bytes >= _SMALLEST and not is_paper and file.path not in stock

    return identifies


def _repeated(groups: list[Collection[int]]) -> set[int]:
    """What is in two groups or more. No set is made of the largest."""
    *smaller, largest = sorted(groups, key=len)
    seen: set[int] = set()
    repeated: set[int] = set()
    for group in smaller:
        repeated |= seen.intersection(group)
        seen.update(group)
    return repeated | seen.intersection(largest)


def _is_as_published(dataset: Dataset) -> bool:
    """An open project, as its list of hashes has it. MIMIC-IV's demo shares dictionaries with the whole."""
    held = dataset.holding
    fetched = held is not None and held.origin == "fetched" and not held.repins
    listed = dataset.recipe.official.checksum_list is not None
    return fetched and listed and dataset.shipped and not is_restricted(dataset.lineage)


def _published(ref: str) -> set[int]:
    pins = shipped_catalog().pins.get(ref)
    return {_prefix(pin.sha256) for pin in pins.files} if pins else set()


def _prefix(sha256: str) -> int:
    # In this byte order, an array of them has the same bytes on every machine.
    return int.from_bytes(bytes.fromhex(sha256[:16]), sys.byteorder)

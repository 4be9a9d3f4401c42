"""Finding the datasets, held, pinned or removed, that share a file with a copy."""

from collections.abc import Callable, Iterable, Iterator

from datamgr.catalog.base import Result
from datamgr.catalog.catalog import Catalog, shipped_catalog
from datamgr.catalog.lineage import Link
from datamgr.catalog.paperwork import is_licence
from datamgr.catalog.verdicts import is_restricted
from datamgr.dataset import Dataset
from datamgr.store.files import HASH_PREFIX, FileRecord
from datamgr.store.holdings import Holding
from datamgr.store.records import Records
from datamgr.store.store import Store
from datamgr.terms.binding import Twin

_SMALLEST = 16  # bytes; below that, two files are the same by chance
_KEPT_DIGITS = 24  # of a removed file's hash


class Retired(Result):
    """The hashes of a removed dataset, since a copy may outlive it."""

    lineage: list[Link]
    hashes: list[str]


def retire(store: Store, dataset: Dataset) -> None:
    """Only for terms that someone else set. A label that the user chose is theirs to correct."""
    shipped, lineage = shipped_catalog().recipes, dataset.lineage
    if is_restricted(lineage) and any(k.terms.needs_acceptance or k.dataset in shipped for k in lineage):
        files = _identifying(dataset.holding, store.files.of(dataset.ref))
        retired = Retired(lineage=lineage, hashes=[file.sha256[:_KEPT_DIGITS] for file in files])
        Records(store.db, "retired", Retired).append(dataset.ref, retired)


class Twins:
    """Good until a file's record changes. Files are compared by the prefixes of their hashes."""

    def __init__(self, store: Store, catalog: Catalog, lineage_of: Callable[[str], list[Link]]) -> None:
        self._files, self._lineage_of = store.files, lineage_of
        self._holdings = {holding.dataset: holding for holding in store.holdings.all()}
        # Reading the hashes of a huge dataset would slow every command, so the largest is only searched.
        self._largest = max(self._holdings, key=lambda ref: self._holdings[ref].files, default=None)
        self._held = {ref: store.files.hash_prefixes(ref) for ref in self._holdings if ref != self._largest}
        self._pinned = {
            ref: _prefixes(pin.sha256 for pin in catalog.pins_for(recipe).files if not is_licence(pin.path))
            for ref, recipe in sorted(catalog.recipes.items())
        }
        retired = Records(store.db, "retired", Retired).all()
        self._removed = [(one.lineage, _prefixes(one.hashes)) for one in retired]

    def of(self, dataset: Dataset, more_hashes: Iterable[str] = ()) -> Iterator[Twin]:
        """Those of the dataset and of its ancestors, restricted or not."""
        # What the shipped catalog publishes as a dataset stays open, wherever else a copy of it lies.
        if not _is_as_published(dataset):
            published = _published(dataset.ref) if dataset.shipped else set()
            yield from self._sharing_with(dataset.ref, _prefixes(more_hashes), published)
        for link in dataset.lineage:
            if link.via == "parent":
                yield from self._sharing_with(link.dataset, set(), _published(link.dataset))

    def _sharing_with(self, ref: str, more: set[str], exempt: set[str]) -> Iterator[Twin]:
        if ref not in self._holdings and not more:
            return
        ours = (self._held.get(ref, set()) | more) - exempt

        def in_common(theirs: set[str]) -> Iterator[str]:
            yield from ours & theirs
            if ref == self._largest:
                found = self._files.with_hash_prefix(ref, sorted(theirs - exempt))
                yield from (file.sha256[:HASH_PREFIX] for file in found)

        for other, holding in self._holdings.items():
            common = sorted(ours) if other == self._largest else in_common(self._held[other])
            if other != ref and any(_identifying(holding, self._files.with_hash_prefix(other, common))):
                yield Twin(ref, self._lineage_of(other))
        for other, prefixes in self._pinned.items():
            if any(in_common(prefixes)):
                yield Twin(ref, self._lineage_of(other))
        for lineage, prefixes in self._removed:
            if any(in_common(prefixes)):
                yield Twin(ref, lineage)


def _identifying(holding: Holding | None, files: Iterable[FileRecord]) -> Iterator[FileRecord]:
    """Less the files that unrelated datasets have too: licences, checksums, tiny files and a tokenizer's."""
    stock = set(holding.made.stock) if holding and holding.made else set()
    for file in files:
        is_paper = file.role in ("licence", "checksums") or is_licence(file.path)
        if file.bytes >= _SMALLEST and not is_paper and file.path not in stock:
            yield file


def _is_as_published(dataset: Dataset) -> bool:
    """An open project, as its list of hashes has it. MIMIC-IV's demo shares dictionaries with the whole."""
    held = dataset.holding
    fetched = held is not None and held.origin == "fetched" and not held.repins
    listed = dataset.recipe.official.checksum_list is not None
    return fetched and listed and dataset.shipped and not is_restricted(dataset.lineage)


def _published(ref: str) -> set[str]:
    pins = shipped_catalog().pins.get(ref)
    return _prefixes(pin.sha256 for pin in pins.files) if pins else set()


def _prefixes(hashes: Iterable[str]) -> set[str]:
    return {sha256[:HASH_PREFIX] for sha256 in hashes}

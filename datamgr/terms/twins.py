"""Restricted bytes, known by their hash under any name."""

import sys
from array import array
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from datamgr.catalog.base import Result
from datamgr.catalog.catalog import Catalog, shipped_catalog
from datamgr.catalog.lineage import Link
from datamgr.catalog.paperwork import is_licence
from datamgr.catalog.verdicts import is_restricted
from datamgr.dataset import Dataset
from datamgr.errors import DatamgrError
from datamgr.store.files import FileRecord, HashStarts
from datamgr.store.holdings import Holding
from datamgr.store.records import Records
from datamgr.store.store import Store
from datamgr.terms.binding import Twin

_SMALLEST = 16  # bytes; below that, two files are the same by chance
_PREFIX = 24  # hexadecimal digits kept of a removed file's hash
_MANY = 2000  # files; past this, reading their records each time would slow `list`


class Retired(Result):
    """The hashes of a removed dataset, since a copy may outlive it."""

    lineage: list[Link]
    hashes: list[str]


class _Hashes(NamedTuple):
    owner: str | Retired
    telling: Collection[int]  # those that bind another copy
    rest: Collection[int] = ()  # licences, lists of hashes and tiny files


def retire(store: Store, dataset: Dataset) -> None:
    """Only for terms that someone else set. A label that the user chose is theirs to correct."""
    shipped, lineage = shipped_catalog().recipes, dataset.lineage
    if is_restricted(lineage) and any(k.terms.needs_acceptance or k.dataset in shipped for k in lineage):
        stock = _stock(dataset.holding)
        hashes = [file.sha256[:_PREFIX] for file in store.files.of(dataset.ref) if _tells(file, stock)]
        Records(store.db, "retired", Retired).append(dataset.ref, Retired(lineage=lineage, hashes=hashes))


class Twins:
    """Which datasets, held, pinned or removed, share a file. It is true until a file's record changes."""

    def __init__(self, store: Store, catalog: Catalog, lineage_of: Callable[[str], list[Link]]) -> None:
        self._store, self._lineage_of = store, lineage_of
        held = [self._held(holding) for holding in store.holdings.all()]
        self._all = [*held, *_pinned(catalog), *self._removed()]
        shared = _repeated(sorted((part for one in self._all for part in one[1:]), key=len))
        self._owners = self._owners_of(shared)
        self._shared = {str(one.owner): shared.intersection(chain(*one[1:])) for one in held if shared}

    def of(self, dataset: Dataset, more_hashes: Iterable[str] = ()) -> Iterator[Twin]:
        """The terms of each restricted dataset that shares a file with this one, or with a parent."""
        more = set(map(_start, more_hashes))
        owners = self._owners | self._owners_of(more) if more else self._owners
        for ref in [dataset.ref, *(link.dataset for link in dataset.lineage if link.via == "parent")]:
            starts = self._shared.get(ref, set()) | (more if ref == dataset.ref else set())
            # What the shipped catalog publishes as a dataset stays open, wherever else a copy of it lies.
            if starts and ref == dataset.ref and _is_as_published(dataset):
                continue
            if starts and (ref != dataset.ref or dataset.shipped):
                starts -= _published(ref)
            for place in sorted({place for start in starts for place in owners.get(start, ())}):
                owner = self._all[place].owner
                theirs = self._lineage_of(owner) if isinstance(owner, str) else owner.lineage
                yield Twin(ref, theirs)

    def _owners_of(self, starts: set[int]) -> dict[int, list[int]]:
        owners = defaultdict(list)
        for place, one in enumerate(self._all if starts else ()):
            for start in starts.intersection(one.telling):
                owners[start].append(place)
        return owners

    def _held(self, holding: Holding) -> _Hashes:
        files, ref = self._store.files, holding.dataset
        # An older release changes files without dropping what is kept here.
        stamp = f"{holding.obtained_at} {holding.files} {holding.bytes} {holding.repins}"
        if holding.files > _MANY and (kept := files.hash_starts.get(ref)) and kept.stamp == stamp:
            return _Hashes(ref, array("Q", b64decode(kept.telling)), array("Q", b64decode(kept.rest)))
        revision, telling, rest = files.revision, array("Q"), array("Q")
        stock = _stock(holding)
        for file in files.of(ref):
            (telling if _tells(file, stock) else rest).append(_start(file.sha256))
        if holding.files > _MANY:
            with suppress(DatamgrError), self._store.db.transaction():  # it only saves time
                if files.revision == revision:
                    packed = [b64encode(part).decode() for part in (telling, rest)]
                    files.hash_starts.put(ref, HashStarts(stamp=stamp, telling=packed[0], rest=packed[1]))
        return _Hashes(ref, telling, rest)

    def _removed(self) -> Iterator[_Hashes]:
        for retired in Records(self._store.db, "retired", Retired).all():
            yield _Hashes(retired, list(map(_start, retired.hashes)))


def _pinned(catalog: Catalog) -> Iterator[_Hashes]:
    for ref, recipe in sorted(catalog.recipes.items()):
        pins = catalog.pins_for(recipe).files
        yield _Hashes(ref, [_start(pin.sha256) for pin in pins if not is_licence(pin.path)])


def _is_as_published(dataset: Dataset) -> bool:
    """An open project, as its list of hashes has it. MIMIC-IV's demo shares dictionaries with the whole."""
    held = dataset.holding
    fetched = held is not None and held.origin == "fetched" and not held.repins
    listed = dataset.recipe.official.checksum_list is not None
    return fetched and listed and dataset.shipped and not is_restricted(dataset.lineage)


def _published(ref: str) -> set[int]:
    recipe = shipped_catalog().recipes.get(ref)
    return {_start(pin.sha256) for pin in shipped_catalog().pins_for(recipe).files} if recipe else set()


def _repeated(groups: list[Collection[int]]) -> set[int]:
    """What is in two groups or more. The last, which should be the largest, is only passed over."""
    seen: set[int] = set()
    repeated: set[int] = set()
    for group in groups:
        repeated |= seen.intersection(group)
        if group is not groups[-1]:
            seen.update(group)
    return repeated


def _start(sha256: str) -> int:
    # In this byte order, an array of them has the same bytes on every machine.
    return int.from_bytes(bytes.fromhex(sha256[:16]), sys.byteorder)


def _stock(holding: Holding | None) -> set[str]:
    return set(holding.made.stock) if holding and holding.made else set()


def _tells(file: FileRecord, stock: Collection[str]) -> bool:
    return (
        file.path not in stock
        and file.role not in ("licence", "checksums")
        and file.bytes >= _SMALLEST
        and not is_licence(file.path)
    )

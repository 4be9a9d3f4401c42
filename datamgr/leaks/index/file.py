"""The index of one dataset: a single memory-mapped file of fingerprints."""

import hmac
import json
import mmap
import struct
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from datamgr.errors import StoreError
from datamgr.leaks.decode.folding import Flags, Positions, distinct, spread
from datamgr.leaks.index.fingerprints import Fingerprints, Kind

MAGIC = b"DMGRLEAK"
FORMAT_VERSION = 5
PREAMBLE = struct.Struct("<8sQQ")  # magic, version, where the description starts
COMMON = 0  # in place of a record: so many have this fingerprint that it identifies none of them
SECTIONS = {"entries": "<u8", "buckets": "<u8", "heads": "<u4", "copies": "<u4", "taken": "?"}

_MAPPED_FROM = 1 << 20  # bytes
_FEWEST_FILTERED, _NUMBER = 16, np.uint64(0xFFFF)
_FLAGS = np.array([1 << one | 1 << other for one in range(32) for other in range(32)], np.uint64)


class NewerIndexError(StoreError):
    pass


class IndexedTable(NamedTuple):
    """Known by its position: a name may be a patient's id."""

    first_row: int  # rows are numbered from 1 through all the tables
    rows: int
    records: int  # distinct rows
    columns: int  # where its rows are known by runs of cells
    indistinct: int  # rows that no scan can find, since others could have all that they hold


def seal(key: bytes, stamp: str) -> str:
    """Ties an index to its key and to the state of its dataset."""
    return hmac.new(key, b"datamgr leak index\0" + stamp.encode(), "sha256").hexdigest()


def bucket_flags(fingerprints: Fingerprints) -> Fingerprints:
    """Each fingerprint sets two of its bucket's 32 flags, which turn most look-ups away in one read."""
    return _FLAGS.take((fingerprints.view(np.int64) >> 4) & (len(_FLAGS) - 1))


def head_slots(fingerprints: Fingerprints, slots: int, turn: int) -> Positions:
    """Each head has two slots, as in a Bloom filter."""
    return (fingerprints.view(np.int64) >> (8, 36)[turn]) & (slots - 1)


class Index:
    def __init__(self, file: Path) -> None:
        self.file = file
        self._reads_ahead = False
        with file.open("rb") as stream:
            # A mapping keeps its file open, and a home may hold a thousand small datasets.
            small = file.stat().st_size < _MAPPED_FROM
            mapped = stream.read() if small else mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        self._mapped = mapped
        self._advise("MADV_RANDOM")  # or each look-up in a cold index would read far around it
        magic, version, described_at = PREAMBLE.unpack_from(mapped)
        if magic == MAGIC and version > FORMAT_VERSION:
            raise NewerIndexError(
                f"{file} was made by a newer datamgr. Upgrade, or delete it and run `datamgr index`."
            )
        if (magic, version) != (MAGIC, FORMAT_VERSION):
            raise ValueError("not an index of this version")
        about = json.loads(mapped[described_at:])
        self.seal: str = about["seal"]
        self.tables = [IndexedTable(*table) for table in about["tables"]]
        self.first_of_other_text = self.tables[-1].first_row if self.tables else 0  # it is indexed last
        self.unread: dict[str, int] = about["unread"]
        self.textless: dict[str, int] = about["textless"]
        self.kinds: Collection[int] = about["kinds"]  # of the fingerprints that some record has
        self._bits: int = about["bits"]
        self._entries, self._buckets, self._heads, self._copies, self._taken = (
            np.frombuffer(mapped, kind, about[name][1], about[name][0]) for name, kind in SECTIONS.items()
        )

    def __reduce__(self) -> tuple[object, ...]:
        return _reopen, (self.file, self._reads_ahead)

    def read_ahead(self) -> None:
        """For a large scan, which will touch nearly every page: one read for each would take longer."""
        self._reads_ahead = True
        self._advise("MADV_NORMAL")
        self._advise("MADV_HUGEPAGE")

    def _advise(self, advice: str) -> None:
        with suppress(AttributeError, OSError):  # not every system knows it
            if isinstance(self._mapped, mmap.mmap):
                self._mapped.madvise(getattr(mmap, advice))

    @classmethod
    def current(cls, file: Path, key: bytes, stamp: str) -> "Index | None":
        """The index in `file`, unless it is absent, cut short, stale or another key's."""
        try:
            index = cls(file)
        except (FileNotFoundError, ValueError, KeyError, struct.error):
            return None
        return index if index.seal == seal(key, stamp) else None

    def find(self, fingerprints: Fingerprints) -> tuple[Positions, Positions]:
        """Each hit, as which of `fingerprints` it was and a record that has it, in that order."""
        shift = np.uint64(self._bits)
        bucket = (fingerprints >> np.uint64(64 - self._bits)).view(np.int64)
        listing = self._buckets.take(bucket)
        flags = bucket_flags(fingerprints)
        likely = np.flatnonzero(listing & flags == flags)
        if not len(likely):
            return likely, likely
        starts = (listing[likely] >> np.uint64(32)).view(np.int64)
        ends = (self._buckets.take(bucket[likely] + 1) >> np.uint64(32)).view(np.int64)
        # One read a bucket first: the processor waits for many of those at once, and the rest is then cached.
        self._entries.take(starts), self._entries.take(ends - 1)
        places, source = spread(starts, ends)
        # An entry is the rest of a fingerprint and then a record, so the XOR leaves the record.
        records = self._entries.take(places) ^ (fingerprints[likely] << shift)[source]
        same = np.flatnonzero(records < np.uint64(1) << shift)
        return likely[source[same]], records[same].view(np.int64)

    def fingerprints(self) -> Fingerprints:
        counts = np.diff((self._buckets >> np.uint64(32)).view(np.int64))
        whole = np.arange(len(counts), dtype=np.uint64).repeat(counts) << np.uint64(64 - self._bits)
        whole |= self._entries >> np.uint64(self._bits)
        return whole

    def has(self, fingerprints: Fingerprints) -> Flags:
        found = np.zeros(len(fingerprints), bool)
        found[self.find(fingerprints)[0]] = True
        return found

    def shapes(self, heads: Fingerprints) -> tuple[Positions, NDArray[np.uint32]]:
        """Which heads may start a cell or an id, and for each a flag for every length that it may have."""
        slots = head_slots(heads, len(self._heads), 0)
        likely = np.flatnonzero(self._taken.take(slots))  # a quarter of the size, so it stays in the cache
        shapes = self._heads[slots[likely]] & self._heads[head_slots(heads[likely], len(self._heads), 1)]
        return likely[shapes != 0], shapes[shapes != 0]

    def table_of(self, records: Positions) -> Positions:
        return np.searchsorted([table.first_row for table in self.tables], records, "right") - 1

    def in_table(self, table: IndexedTable, records: Positions) -> Flags:
        """A record goes by the number of its first row, which may lie in an earlier table."""
        end = table.first_row + table.rows
        inside: Flags = (records >= table.first_row) & (records < end)
        copies = self._copies[table.first_row : end]
        earlier = distinct(copies[copies < table.first_row].astype(np.int64))
        return inside | np.isin(records, earlier) if len(earlier) else inside


class Prefilter(Index):
    """Stands in for many small indexes. It finds nothing, but notes in `hit` those that would have."""

    kinds = tuple(Kind)

    def __init__(self, indexes: list[Index], table: Fingerprints) -> None:
        self.indexes, self.table = indexes, table  # sorted, with an index's number in each one's last bits
        self.hit: set[Index] = set()

    @classmethod
    def of(cls, indexes: list[Index]) -> "Prefilter | None":
        small = [index for index in indexes if isinstance(index._mapped, bytes)][:_NUMBER]
        if len(small) < _FEWEST_FILTERED:
            return None
        numbered = [index.fingerprints() & ~_NUMBER | np.uint64(n) for n, index in enumerate(small)]
        return cls(small, np.sort(np.concatenate(numbered)))

    def find(self, fingerprints: Fingerprints) -> tuple[Positions, Positions]:
        lowest = distinct((fingerprints & ~_NUMBER).view(np.int64)).view(np.uint64)
        places, _ = spread(self.table.searchsorted(lowest), self.table.searchsorted(lowest | _NUMBER))
        self.hit.update(self.indexes[number] for number in set((self.table[places] & _NUMBER).tolist()))
        return places[:0], places[:0]

    def shapes(self, heads: Fingerprints) -> tuple[Positions, NDArray[np.uint32]]:
        return np.arange(len(heads)), np.full(len(heads), 0xFFFFFFFF, np.uint32)


@cache
def _reopen(file: Path, reads_ahead: bool) -> Index:
    """A worker maps each index once, however many tasks it is sent."""
    index = Index(file)
    if reads_ahead:
        index.read_ahead()
    return index

"""Build an index in bounded memory: spill fingerprints into files by their first bits, then sort each."""

import json
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from datamgr.errors import UsageError
from datamgr.leaks.decode.folding import Flags, Positions, distinct, first_of_each, spread
from datamgr.leaks.index.columns import Columns
from datamgr.leaks.index.extract import ENTRY, Batch, Entries, Extract, Grid, Row, entries, extract
from datamgr.leaks.index.file import (
    COMMON,
    FORMAT_VERSION,
    MAGIC,
    PREAMBLE,
    Index,
    IndexedTable,
    bucket_flags,
    head_slots,
    seal,
)
from datamgr.leaks.index.fingerprints import KIND_MASK, Fingerprinter, Fingerprints, Kind, sorted_order
from datamgr.leaks.workers import count_jobs, run_all
from datamgr.parallel import submit_all
from datamgr.progress import Progress

BATCH_SIZE = 1 << 20
SPILL_BUFFER = 32 << 20
TEXT_PER_SPILL_FILE = 2 << 20  # a table has an entry for every few bytes
MOST_ROWS_COMPARED = 8_000_000  # later rows count as distinct, since comparing them takes memory
MOST_NUMBERED = 2**32 - 1
MOST_RECORDS_KEPT = 100  # for one fingerprint, since a scan tries each
LONGEST_STAY = 35  # with no column to tell, so many notes may all be one patient's
_TELLS_A_ROW = np.isin(range(KIND_MASK + 1), (Kind.PASSAGE, Kind.SHORT, Kind.PAIR, Kind.CELLS))


@dataclass
class Rows:
    rows: Iterable[Row | Grid]
    columns: Columns = Columns()  # noqa: RUF009 (a tuple)
    sha256: str | None = None  # of the file that holds them
    count: int = 0  # where it is known beforehand


@dataclass
class Content:
    name: str
    tables: Iterable[Rows]
    size: int  # roughly how many bytes of text, to plan by
    # These three are read after the tables, so reading the tables may add to them.
    sha256s: list[str] = field(default_factory=list)
    unread: Counter[str] = field(default_factory=Counter)  # files by reason, since a name may be an id
    textless: Counter[str] = field(default_factory=Counter)  # likewise, where no text was missed


class _Range(NamedTuple):
    first_row: int
    rows: int
    sha256: str | None
    columns: int


class _Owners(NamedTuple):
    """Whose each row is. Text is a template by how many patients have it, and not by how many notes."""

    copies: NDArray[np.uint32]  # for each row, the first that is the same: its record
    patients: NDArray[np.uint32]  # for each row, a number for its patient, or 0
    few: int  # text of no more patients than this is their own
    many: int  # and of more than this, a template. Between the two, only a long stretch of it counts

    @classmethod
    def of(cls, spill: "_Spill") -> "_Owners":
        identities = np.concatenate([np.empty(0, np.uint64), *spill.identities])
        _, first, inverse = np.unique(identities, return_index=True, return_inverse=True)
        patients = np.concatenate([np.zeros(1, np.uint32), *spill.patients])
        known = patients[first + 1]
        count = len(distinct(known[known != 0].astype(np.int64))) + int((known == 0).sum())
        few = min(max(count // 100, 10), 30)
        many = min(max(count // 5, few), 200)
        return cls(np.append(COMMON, first[inverse] + 1).astype("<u4"), patients, few, many)


def build_index(
    file: Path,
    key: bytes,
    stamp: str,
    content: Content,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Index:
    """Replace `file` in one step. The caller sees to it that only one build of it runs at a time."""
    progress = progress or Progress()
    jobs = count_jobs(jobs, content.size)
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for killed in file.parent.glob(f"{file.name}.building-*"):
        shutil.rmtree(killed)
    with tempfile.TemporaryDirectory(prefix=f"{file.name}.building-", dir=file.parent) as scratch:
        spill = _Spill(Path(scratch), content.size)
        ranges: list[_Range] = []
        for found in run_all(_extractions(key, content.tables, ranges), jobs, progress):
            spill.add(found)
        spill.append(_file_entries(key, content.sha256s, ranges))
        spill.flush()

        draft = Path(scratch, "index")
        draft.touch(0o600)
        with draft.open("wb") as out:
            about = _write_sections(out, spill, ranges, jobs, progress, f"Sorting {content.name}")
            described_at = out.seek(0, os.SEEK_END)
            about |= {"seal": seal(key, stamp), "unread": content.unread, "textless": content.textless}
            out.write(json.dumps(about).encode())
            out.seek(0)
            out.write(PREAMBLE.pack(MAGIC, FORMAT_VERSION, described_at))
            out.flush()
            os.fsync(out.fileno())
        draft.replace(file)
    return Index(file)


def _extractions(key: bytes, tables: Iterable[Rows], ranges: list[_Range]) -> Iterator[Callable[[], Extract]]:
    first_row = 1
    for table in tables:
        batch, count = None, 0
        for rows in table.rows:
            names = rows.names if isinstance(rows, Grid) else rows
            batch = batch or Batch(first_row + count, table.columns, table.count, names)
            batch.add(rows)
            count = batch.first_row + batch.rows - first_row
            # A few last rows alone would not show which of their cells are rare.
            near_end = 0 < table.count - count < batch.rows // 2
            if batch.size >= BATCH_SIZE * (2 if near_end else 1):
                yield partial(extract, key, batch)
                batch = None
        if batch:
            yield partial(extract, key, batch)
        ranges.append(_Range(first_row, count, table.sha256, len(table.columns.in_order)))
        first_row += count


def _file_entries(key: bytes, sha256s: list[str], ranges: list[_Range]) -> Entries:
    """A file is kept under the first row of each table in it, so a search for some tables finds it too."""
    owners = [(table.sha256, table.first_row) for table in ranges if table.rows and table.sha256]
    wanted = set(sha256s)
    owners = [owner for owner in owners if owner[0] in wanted]
    owners += [(sha256, COMMON) for sha256 in wanted - {sha256 for sha256, _ in owners}]
    rows = np.array([row for _, row in owners], np.int64)
    return entries((Fingerprinter(key).files([sha256 for sha256, _ in owners]), rows))


class _Spill:
    def __init__(self, folder: Path, size: int) -> None:
        self.bits = min((size // TEXT_PER_SPILL_FILE).bit_length(), 14)
        self.files = [folder / str(number) for number in range(1 << self.bits)]
        self.heads = np.zeros(1 << min(max(size.bit_length(), 16), 23), "<u4")
        self.identities: list[Fingerprints] = []
        self.patients: list[NDArray[np.uint32]] = []
        self.rows = self.count = self._flushed = 0
        self._waiting = [bytearray() for _ in self.files]
        self._firsts = np.arange(1, len(self.files), dtype=np.uint64) << np.uint64(64 - self.bits)

    def add(self, found: Extract) -> None:
        if self.rows < MOST_ROWS_COMPARED:
            self.identities.append(found.identities)
            self.patients.append(found.patients)
        self.rows += len(found.identities)
        for turn in (0, 1):
            np.bitwise_or.at(self.heads, head_slots(found.heads, len(self.heads), turn), found.shapes)
        self.append(found.entries)

    def append(self, more: Entries) -> None:
        ends = (np.searchsorted(more["fingerprint"], self._firsts) * ENTRY.itemsize).tolist()
        data = more.view(np.uint8).data
        for waiting, start, end in zip(self._waiting, [0, *ends], [*ends, len(data)], strict=True):
            waiting.extend(data[start:end])
        self.count += len(more)
        if max(self.count, self.rows) >= MOST_NUMBERED:
            raise UsageError(
                "This dataset has more text than one index holds, which is about 80 GB. Nothing was changed. "
                "Name the columns worth finding in its recipe's `text_columns`."
            )
        if (self.count - self._flushed) * ENTRY.itemsize >= SPILL_BUFFER:
            self.flush()

    def flush(self) -> None:
        self._flushed = self.count
        for file, waiting in zip(self.files, self._waiting, strict=True):
            with file.open("ab") as out:
                out.write(waiting)
            waiting.clear()


def _kinds(fingerprints: Fingerprints) -> Positions:
    return fingerprints.view(np.int64) & KIND_MASK


def _write_sections(
    out: BinaryIO, spill: _Spill, ranges: list[_Range], jobs: int, progress: Progress, task: str
) -> dict[str, object]:
    owners = _Owners.of(spill)
    copies = owners.copies
    # A record's number takes the place of the bits that the bucket implies, so it must fit in them.
    bits = max((spill.count // 8).bit_length(), spill.rows.bit_length(), spill.bits, 4)

    buckets_at = PREAMBLE.size
    entries_at = buckets_at + 8 * ((1 << bits) + 1)
    share, written = 1 << (bits - spill.bits), 0
    kinds, findable = np.zeros(KIND_MASK + 1, bool), np.zeros(len(copies), bool)

    def sort_file(file: Path) -> tuple[Fingerprints, Fingerprints]:
        fingerprints, records = _sort(np.fromfile(file, ENTRY), owners)
        file.unlink()
        own = _kinds(fingerprints)
        kinds[own[records != COMMON]] = True
        findable[records[_TELLS_A_ROW[own] & (records < len(copies))]] = True
        return _list_buckets(fingerprints, bits, share), fingerprints << np.uint64(bits) | records

    # numpy sorts without the interpreter's lock, so threads will do.
    with progress.task(task, len(spill.files), unit="items"), ThreadPoolExecutor(jobs) as threads:
        parts = submit_all(spill.files, lambda file: threads.submit(sort_file, file), 2 * jobs, progress)
        for number, (_, (buckets, sorted_entries)) in enumerate(parts):
            out.seek(buckets_at + 8 * share * number)
            out.write((buckets + np.uint64(written << 32)).astype("<u8", copy=False).data)
            out.seek(entries_at + 8 * written)
            out.write(sorted_entries.astype("<u8", copy=False).data)
            written += len(sorted_entries)
            progress.advance(task, 1)
    out.seek(entries_at - 8)
    out.write((written << 32).to_bytes(8, "little"))

    heads, used = spill.heads, int(np.count_nonzero(spill.heads))
    while len(heads) > max(16 * used, 2):
        heads = heads[: len(heads) // 2] | heads[len(heads) // 2 :]
    sections = {"buckets": [buckets_at, (1 << bits) + 1], "entries": [entries_at, written]}
    out.seek(entries_at + 8 * written)
    for name, array in (("heads", heads), ("copies", copies), ("taken", heads != 0)):
        sections[name] = [out.tell(), len(array)]
        out.write(array.data)
    return {
        **sections,
        "bits": bits,
        "kinds": np.flatnonzero(kinds).tolist(),
        "tables": [_describe(table, copies, findable) for table in ranges],
    }


def _describe(table: _Range, copies: NDArray[np.uint32], findable: Flags) -> IndexedTable:
    first_row, rows, _, columns = table
    compared = np.sort(copies[first_row : first_row + rows])
    records = rows - len(compared) + int(first_of_each(compared).sum())
    return IndexedTable(first_row, rows, records, columns, int((~findable[compared]).sum()))


def _sort(spilled: Entries, owners: _Owners) -> tuple[Fingerprints, Fingerprints]:
    """Each fingerprint once for each distinct record that has it, or once as COMMON.

    Text that is repeated, and yet no template, is kept as COMMON and under its first record too.
    """
    fingerprints = spilled["fingerprint"].copy()
    order = sorted_order(fingerprints)
    fingerprints, rows = fingerprints.take(order), spilled["row"].copy().take(order)
    records = np.where(rows < len(owners.copies), owners.copies.take(rows, mode="clip"), rows)

    # Sorting again by the fingerprint's rank and the record brings a record's repeats together.
    ranked = (np.cumsum(first_of_each(fingerprints)).view(np.uint64) << np.uint64(32)) | records
    ranked.sort(kind="stable")  # the quickest for what is nearly in order
    keep = first_of_each(ranked)
    fingerprints, numbers = fingerprints[keep], ranked[keep] & np.uint64(MOST_NUMBERED)

    starts = np.flatnonzero(first_of_each(fingerprints))
    counts = np.diff(starts, append=len(fingerprints))
    kinds = _kinds(fingerprints[starts])
    kept = np.where((counts > owners.few) | (kinds == Kind.VALUE), 1, counts)
    # An id stays with its cell however many rows repeat the two.
    often = np.flatnonzero((counts > owners.few) & ~np.isin(kinds, (Kind.ID, Kind.PAIR, Kind.FILE)))
    is_text = kinds[often] <= Kind.SHORT
    patients, all_known = _count_patients(numbers, starts[often], counts[often] * is_text, owners)
    own = is_text & (patients <= owners.few) & (counts[often] <= MOST_RECORDS_KEPT)
    kept[often[own]] = counts[often[own]]
    many = np.where(all_known, owners.many, max(owners.many, LONGEST_STAY))
    repeated = often[(kinds[often] == Kind.PASSAGE) & ~own & (patients <= many)]
    kept[repeated] = 2
    numbers[starts[repeated] + 1] = numbers[starts[repeated]]
    numbers[starts[often[~own]]] = COMMON
    keep = np.arange(len(numbers)) < np.repeat(starts + kept, counts)
    return fingerprints[keep], numbers[keep]


def _count_patients(
    records: Fingerprints, starts: Positions, counts: Positions, owners: _Owners
) -> tuple[Positions, Flags]:
    """In each stretch of `records`, and whether all were known. A record of nobody known counts as one."""
    places, stretch = spread(starts, starts + counts)
    rows = records[places].view(np.int64)
    patients = owners.patients.take(rows, mode="clip") * (rows < len(owners.patients))
    known = distinct((stretch << 32 | patients)[patients != 0]) >> 32
    unknown = np.bincount(stretch[patients == 0], minlength=len(starts))
    return np.bincount(known, minlength=len(starts)) + unknown, unknown == 0


def _list_buckets(fingerprints: Fingerprints, bits: int, share: int) -> Fingerprints:
    bucket = (fingerprints >> np.uint64(64 - bits)).view(np.int64) & (share - 1)
    counts = np.bincount(bucket, minlength=share)
    starts = np.cumsum(counts) - counts
    listing: Fingerprints = starts.astype(np.uint64) << np.uint64(32)
    used = np.flatnonzero(counts)
    listing[used] |= np.bitwise_or.reduceat(bucket_flags(fingerprints), starts[used])
    return listing

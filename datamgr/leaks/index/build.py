"""Build an index in bounded memory: spill fingerprints into files by their first bits, then sort each."""

import json
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from datamgr.errors import UsageError
from datamgr.leaks.decode.folding import Positions, first_of_each
from datamgr.leaks.index.extract import ENTRY, Batch, Entries, Extract, entries, extract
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
from datamgr.leaks.index.fingerprints import KIND_MASK, Fingerprinter, Fingerprints, Kind
from datamgr.leaks.workers import count_jobs, run_all
from datamgr.parallel import submit_all
from datamgr.progress import Progress

BATCH_SIZE = 1 << 20
SPILL_BUFFER = 32 << 20
TEXT_PER_SPILL_FILE = 8 << 20
MOST_ROWS_COMPARED = 4_000_000  # later rows count as distinct, since comparing them takes memory
MOST_NUMBERED = 2**32 - 1


@dataclass
class Rows:
    rows: Iterable[Mapping[str, object]]
    id_columns: Sequence[str] = ()
    text_columns: Sequence[str] = ()  # none means all
    sha256: str | None = None  # of the file that holds them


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


def template_limit(records: int) -> int:
    """Text in more distinct records than this is a template."""
    return min(max(records // 100, 10), 30)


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
    batch = Batch(1)

    def flush() -> Iterator[Callable[[], Extract]]:
        nonlocal batch
        full, batch = batch, Batch(batch.first_row + len(batch.text_counts))
        if full.text_counts:
            yield partial(extract, key, full)

    for table in tables:
        if len(table.id_columns) != batch.ids_per_row:
            yield from flush()
        first_row = batch.first_row + len(batch.text_counts)
        for row in table.rows:
            batch.add(row, table.id_columns, table.text_columns)
            if batch.size >= BATCH_SIZE:
                yield from flush()
        ranges.append(_Range(first_row, batch.first_row + len(batch.text_counts) - first_row, table.sha256))
    yield from flush()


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
        self.head_kinds: set[int] = set()
        self.identities: list[Fingerprints] = []
        self.rows = self.count = self._flushed = 0
        self._waiting = [bytearray() for _ in self.files]
        self._firsts = np.arange(1, len(self.files), dtype=np.uint64) << np.uint64(64 - self.bits)

    def add(self, found: Extract) -> None:
        if self.rows < MOST_ROWS_COMPARED:
            self.identities.append(found.identities)
        self.rows += len(found.identities)
        for turn in (0, 1):
            np.bitwise_or.at(self.heads, head_slots(found.heads, len(self.heads), turn), found.shapes)
        self.head_kinds.update(np.flatnonzero(np.bincount(_kinds(found.heads))).tolist())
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
    identities = np.concatenate([np.empty(0, np.uint64), *spill.identities])
    _, first, inverse = np.unique(identities, return_index=True, return_inverse=True)
    copies = np.append(COMMON, first[inverse] + 1).astype("<u4")
    limit = template_limit(len(first))
    # A record's number takes the place of the bits that the bucket implies, so it must fit in them.
    bits = max((spill.count // 8).bit_length(), spill.rows.bit_length(), spill.bits, 4)

    buckets_at = PREAMBLE.size
    entries_at = buckets_at + 8 * ((1 << bits) + 1)
    share, written = 1 << (bits - spill.bits), 0

    def sort_file(file: Path) -> tuple[Fingerprints, Fingerprints]:
        fingerprints, records = _sort(np.fromfile(file, ENTRY), copies, limit)
        file.unlink()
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
    heads_at = out.seek(entries_at + 8 * written)
    out.write(heads.data)
    out.write(copies.data)
    return {
        "bits": bits,
        "buckets": [buckets_at, (1 << bits) + 1],
        "entries": [entries_at, written],
        "heads": [heads_at, len(heads)],
        "copies": [heads_at + heads.nbytes, len(copies)],
        "has_ids": Kind.ID_HEAD in spill.head_kinds,
        "has_shorts": Kind.SHORT_HEAD in spill.head_kinds,
        "tables": [_describe(start, rows, copies) for start, rows, _ in ranges],
    }


def _describe(first_row: int, rows: int, copies: NDArray[np.uint32]) -> IndexedTable:
    compared = np.sort(copies[first_row : first_row + rows])
    return IndexedTable(first_row, rows, rows - len(compared) + int(first_of_each(compared).sum()))


def _order(fingerprints: Fingerprints) -> Positions:
    """As a stable `argsort`, in a third of the time: numpy sorts 16-bit numbers by counting."""
    varying = int(np.bitwise_or.reduce(fingerprints ^ fingerprints[:1])).bit_length()
    order = np.arange(len(fingerprints))
    for shift in (varying - 32, varying - 16):
        digits = (fingerprints >> np.uint64(max(shift, 0))).astype(np.uint16)
        order = order.take(np.argsort(digits.take(order), kind="stable"))
    return order.take(np.argsort(fingerprints.take(order), kind="stable"))  # little is left for this to do


def _sort(spilled: Entries, copies: NDArray[np.uint32], limit: int) -> tuple[Fingerprints, Fingerprints]:
    """Each fingerprint once for each distinct record that has it, or once as COMMON."""
    fingerprints = spilled["fingerprint"].copy()
    order = _order(fingerprints)
    fingerprints, rows = fingerprints.take(order), spilled["row"].copy().take(order)
    records = np.where(rows < len(copies), copies.take(rows, mode="clip"), rows)

    # Sorting again by the fingerprint's rank and the record brings a record's repeats together.
    ranked = (np.cumsum(first_of_each(fingerprints)).view(np.uint64) << np.uint64(32)) | records
    ranked.sort(kind="stable")  # the quickest for what is nearly in order
    keep = first_of_each(ranked)
    fingerprints, numbers = fingerprints[keep], ranked[keep] & np.uint64(MOST_NUMBERED)

    keep = first_of_each(fingerprints)
    starts = np.flatnonzero(keep)
    counts = np.diff(starts, append=len(fingerprints))
    kinds = _kinds(fingerprints[starts])
    # An id stays with its cell however many rows repeat the two.
    templated = (kinds == Kind.PASSAGE) | (kinds == Kind.SHORT) | (kinds == Kind.VALUE)
    numbers[starts[(counts > limit) & templated]] = COMMON
    keep |= np.repeat((numbers[starts] != COMMON) & (counts <= limit) & (kinds != Kind.VALUE), counts)
    return fingerprints[keep], numbers[keep]


def _list_buckets(fingerprints: Fingerprints, bits: int, share: int) -> Fingerprints:
    bucket = (fingerprints >> np.uint64(64 - bits)).view(np.int64) & (share - 1)
    counts = np.bincount(bucket, minlength=share)
    starts = np.cumsum(counts) - counts
    listing: Fingerprints = starts.astype(np.uint64) << np.uint64(32)
    used = np.flatnonzero(counts)
    listing[used] |= np.bitwise_or.reduceat(bucket_flags(fingerprints), starts[used])
    return listing

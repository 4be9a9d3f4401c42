"""A table's Arrow copy: one stream of batches, and an index of where each lies.

A stream, and not Arrow's file format, since that is what Hugging Face's datasets map. They keep their caches
beside it, so whatever deletes the folder deletes those too.
"""

import errno
import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from datamgr.dataset import Dataset
from datamgr.errors import CheckFailedError
from datamgr.progress import Progress
from datamgr.store.files import FileRecord
from datamgr.store.holdings import TableRecord
from datamgr.store.private_files import make_private_folder, write_private
from datamgr.tables.arrow.blocks import Block, read_blocks
from datamgr.tables.arrow.columns import Columns
from datamgr.tables.files import declared_types, place_of, watch_for_edits
from datamgr.version import VERSION
from datamgr.workspace import Workspace

FORMAT_VERSION = 5  # raise it whenever the same source would give another copy
_ROWS, _INDEX = "rows.arrow", "index.json"
_UNWRITABLE = (errno.EROFS, errno.EACCES, errno.EPERM)

Blocks = Callable[[], Iterator[Block]]


@dataclass
class Index:
    offsets: list[int] = field(default_factory=list)  # of each batch, in bytes
    starts: list[int] = field(default_factory=list)  # of each batch, in rows
    rows: int = 0
    bytes: int = 0
    mtime_ns: int = 0


@dataclass(frozen=True)
class ArrowCopy:
    index: Index
    file: Path | None = None
    memory: Any = None  # the stream itself, where it has no file

    def map(self) -> Any:
        """None once it is gone. A buffer has no position for threads or forked workers to share."""
        if self.file is None:
            return self.memory
        try:
            with pa.memory_map(str(self.file)) as file:
                return file.read_buffer() if file.size() == self.index.bytes else None
        except FileNotFoundError:
            return None


class ArrowCopies:
    """Finds or makes a held table's copy. Its path is made of all that it depends on, so none is stale."""

    def __init__(
        self, workspace: Workspace, dataset: Dataset, table: TableRecord, columns: Sequence[str] | None
    ) -> None:
        self._workspace, self._dataset, self._table, self._columns = workspace, dataset, table, columns
        self.label = dataset.name if dataset.names_are_sensitive else f"{dataset.name} {table.name}"
        self._types = declared_types(dataset, table)
        source = [FORMAT_VERSION, VERSION, table.file_sha256, table.layout.model_dump(), self._types]
        self._version_folder = (
            workspace.home.folder("tables", dataset.ref) / _digest(table.name) / _digest(source)
        )
        self._folder = self._version_folder / (_digest(sorted(columns)) if columns else "whole")

    def find(self) -> ArrowCopy | None:
        return _find_copy(self._version_folder / "whole") or _find_copy(self._folder)

    def make(self, files: Sequence[FileRecord], require_intact: Callable[[], None]) -> ArrowCopy:
        """The files are hashed while they are read. A failed check comes before any other error."""
        blocks = partial(read_blocks, place_of(self._dataset, files), self._table.layout)
        columns = Columns(self.label, self._types, self._columns, self._table.layout)
        require_unedited = watch_for_edits(self._dataset, files)
        with ThreadPoolExecutor(1) as hasher:
            hashed = hasher.submit(require_intact)

            def confirm() -> None:
                hashed.result()
                require_unedited()

            try:
                return self._in_store(blocks, columns, confirm) or _copy_to_memory(blocks, columns)
            finally:
                confirm()

    def _in_store(self, blocks: Blocks, columns: Columns, confirm: Callable[[], None]) -> ArrowCopy | None:
        """None where the store cannot be written."""
        workspace, dataset = self._workspace, self._dataset
        try:
            with workspace.exclusive(dataset, Progress()):
                if workspace.store.tables.get(dataset.ref, self._table.name) is None:
                    raise CheckFailedError(f"{self.label} has just been removed.")
                workspace.home.make_folder("tables", dataset.ref)
                for other in set(self._version_folder.parent.glob("*")) - {self._version_folder}:
                    shutil.rmtree(other, ignore_errors=True)
                return self.find() or _copy_to_disk(self._folder, blocks, columns, confirm)
        except OSError as error:
            if error.errno in _UNWRITABLE:
                return None
            raise


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:20]


def _find_copy(folder: Path) -> ArrowCopy | None:
    """None where there is no copy, or it is not as it was written."""
    try:
        index, status = Index(**json.loads((folder / _INDEX).read_bytes())), (folder / _ROWS).stat()
    except (OSError, ValueError, TypeError):
        return None
    as_written = (index.bytes, index.mtime_ns) == (status.st_size, status.st_mtime_ns)
    return ArrowCopy(index, folder / _ROWS) if as_written else None


def _copy_to_disk(folder: Path, blocks: Blocks, columns: Columns, confirm: Callable[[], object]) -> ArrowCopy:
    """It is kept only if `confirm` does not raise. The caller keeps other writers out."""
    unfinished = folder.with_name("unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    make_private_folder(unfinished)
    try:
        file = unfinished / _ROWS
        index, sink = _write_with_final_types(partial(_create, file), blocks, columns)
        sink.close()
        confirm()
        # Not synced, which would take as long as the writing: a crash shows in the size.
        status = file.stat()
        index.bytes, index.mtime_ns = status.st_size, status.st_mtime_ns
        write_private(unfinished / _INDEX, json.dumps(asdict(index)).encode())
        shutil.rmtree(folder, ignore_errors=True)
        unfinished.rename(folder)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
    return ArrowCopy(index, folder / _ROWS)


def _create(file: Path) -> Any:
    """It is appended to: a file that was truncated, even from nothing, is flushed by ext4 as it is closed."""
    file.unlink(missing_ok=True)
    file.touch(0o600)
    return pa.OSFile(str(file), "ab")


def _copy_to_memory(blocks: Blocks, columns: Columns) -> ArrowCopy:
    index, sink = _write_with_final_types(pa.BufferOutputStream, blocks, columns)
    return ArrowCopy(index, memory=sink.getvalue())


def _write_with_final_types(
    open_sink: Callable[[], Any], blocks: Blocks, columns: Columns
) -> tuple[Index, Any]:
    """Written with the first block's types. Where a later one widens them, it is all read once more."""
    while True:
        sink = open_sink()
        if index := _write(sink, _batches(blocks(), columns)):
            columns.require_declared()
            columns.warn_of_text()
            return index, sink
        sink.close()


def _batches(blocks: Iterator[Block], columns: Columns) -> Iterator[tuple[Any, int]]:
    """The next block is parsed while this one is typed and written."""
    rows = 0
    with ThreadPoolExecutor(1) as reader:
        next_block = reader.submit(next, blocks, None)
        while (block := next_block.result()) is not None:
            next_block = reader.submit(next, blocks, None)
            yield columns.batch(block, rows), block.rows
            rows += block.rows


def _write(sink: Any, batches: Iterable[tuple[Any, int]]) -> Index | None:
    """None where the schema changed on the way. The other batches are still read, to find the final one."""
    index, schema, writer, is_stable = Index(), pa.schema([]), None, True
    for batch, rows in batches:
        if writer is None:
            schema = batch.schema
        is_stable = is_stable and schema.equals(batch.schema, check_metadata=True)
        if is_stable and rows:
            if writer is None:
                writer = pa.ipc.new_stream(sink, schema)
                # The schema goes out with the first batch, whose own place would then be unknown.
                writer.write_batch(batch[:0])
            index.offsets.append(sink.tell())
            index.starts.append(index.rows)
            index.rows += rows
            writer.write_batch(batch)
    (writer or pa.ipc.new_stream(sink, schema)).close()
    return index if is_stable else None

"""Which tables a file holds, and how many rows each has."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from datamgr import formats
from datamgr.catalog.origins import SourceSpec
from datamgr.catalog.recipe import Recipe
from datamgr.catalog.tables import Layout, Table, find_path
from datamgr.store.holdings import TableRecord
from datamgr.workspace.dataset import Dataset

_EXTENSIONS = re.compile(r"\.[^./]+(\.gz)?$", re.IGNORECASE)
# These say that the bytes are not the data. Any other failure to read is more likely our own reader's.
_FATAL = (formats.TruncatedError, formats.UnsafeError, formats.PointerError)


class TablePlan:
    def __init__(self, recipe: Recipe, source: SourceSpec, paths: Sequence[str]) -> None:
        """`paths` are all of the data files on offer, so that a part names its tables as the whole does."""
        self.warnings: list[str] = []
        self._declared = recipe.tables_at(source)
        self._by_path: defaultdict[str, list[Table]] = defaultdict(list)
        self._stems = Counter(() if self._declared else (_stem(p) for p in paths if formats.is_known(p)))
        for table in self._declared:
            found = sorted(find_path(table.file, list(paths)), key=len)
            if found:
                self._by_path[found[0]].append(table)
            if len(found) > 1:
                self.warnings.append(f"table {table.name}: {len(found)} files match; took {found[0]}.")
            elif not found and not table.optional:
                self.warnings.append(f"table {table.name}: the source has no {table.file}.")

    def measure(self, path: str, file: Path, sha256: str) -> list[TableRecord]:
        """Raises a FormatError where the file is cut short or unsafe."""
        if self._declared:
            tables = self._by_path.get(path, [])
            measured = (_measured(t.name, layout_of(t), path, file, sha256, t.optional) for t in tables)
        elif formats.is_known(path):
            stem = _stem(path) if self._stems[_stem(path)] == 1 else path
            try:
                found = formats.discover(file, name=path)
            except _FATAL:
                raise
            except formats.FormatError:
                found = [("", Layout())]
            named = [
                (f"{stem}/{label}" if label and len(found) > 1 else stem, layout) for label, layout in found
            ]
            measured = (_measured(name, layout, path, file, sha256, False) for name, layout in named)
        else:
            return []
        return [table for table in measured if table]


def layout_of(table: Layout) -> Layout:
    return Layout(**{field: getattr(table, field) for field in Layout.model_fields})


def miscount(dataset: Dataset, table: TableRecord) -> str | None:
    pin = dataset.pins.table(table.name)
    if pin and table.rows is not None and table.rows != pin.rows:
        return f"it has {table.rows:,} rows, where {pin.rows:,} were expected ({pin.evidence})."
    return None


def table_extent(declared: Sequence[Table], held: Sequence[TableRecord]) -> str | None:
    """Where a source offered fewer tables than the recipe names, as a half-written checksum list does."""
    needed = {table.name for table in declared if not table.optional}
    there = needed & {table.name for table in held}
    return None if there == needed else f"{len(there):,} of {len(needed):,} tables"


def warned(table: TableRecord, warning: str | None) -> TableRecord:
    return replace(table, warnings=[*table.warnings, warning]) if warning else table


def _stem(path: str) -> str:
    return _EXTENSIONS.sub("", path.rpartition("/")[2])


def _measured(
    name: str, layout: Layout, path: str, file: Path, sha256: str, optional: bool
) -> TableRecord | None:
    rows, blank, warnings = None, 0, []
    try:
        shape = formats.measure(file, layout, name=path)
    except _FATAL:
        raise
    except formats.FormatError as error:
        if optional and isinstance(error, formats.NotFoundError):
            return None
        warnings.append(f"its rows could not be counted: {error}")
    else:
        rows, blank = shape.rows, shape.blank_rows
        if missing := formats.missing_columns(shape, layout):
            warnings.append(f"it lacks the expected columns {', '.join(missing)}.")
    return TableRecord(
        name=name,
        file=path,
        file_sha256=sha256,
        layout=layout,
        rows=rows,
        blank_rows=blank,
        warnings=warnings,
    )

"""Read a CSV file's rows in bulk. Making a dict of each would take a third of the time that indexing does."""

from collections.abc import Iterator
from itertools import islice

from datamgr.catalog.tables import Layout
from datamgr.formats import File, read_rows
from datamgr.formats.known import format_of
from datamgr.formats.locating import sources_of
from datamgr.formats.readers import csv_blocks, csv_rows
from datamgr.formats.reading import DELIMITED, source_records
from datamgr.leaks.index.columns import SAMPLE_ROWS
from datamgr.leaks.index.extract import Grid, Row

_AT_ONCE = 250  # rows


def read_in_bulk(files: list[File], layout: Layout) -> Iterator[Row | Grid]:
    """The rows of `read_rows`. Those of the sample come one by one, and so do any that are irregular."""
    if layout.aligned or layout.where or layout.path_column or format_of(files[0].name) not in DELIMITED:
        yield from read_rows(files, layout)
        return
    given = 0
    for source in sources_of(files, layout):
        if source.format not in DELIMITED:
            yield from filter(None, source_records(source, []))
            continue
        dialect = csv_rows.find_dialect(source)
        names = tuple(dialect.header.names)
        for batch in map(iter, csv_blocks.read_batches(source, dialect)):
            while records := list(islice(batch, _AT_ONCE)):
                joined = list(map("".join, records))
                is_regular = set(map(len, records)) == {len(names)} and all(map(str.strip, joined))
                if is_regular and given >= SAMPLE_ROWS:
                    yield Grid(names, records, sum(map(len, joined)))
                else:
                    given += len(records := list(filter(csv_rows.is_filled, records)))
                    yield from map(dialect.header.row, records)

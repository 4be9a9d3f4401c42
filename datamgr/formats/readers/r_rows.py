"""R's data frames, by rdata, which runs no R code. A workspace has a table for each."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from datamgr.formats.archives import in_memory
from datamgr.formats.errors import FormatError, NotReadError
from datamgr.formats.known import BY_NAME
from datamgr.formats.readers.workbooks import choose_sheet
from datamgr.formats.rows import Row, unique
from datamgr.formats.source import Source


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    frames, _ = _frames(source)
    frame = frames[choose_sheet(list(frames), lambda name: iter([list(frames[name].columns)]), source)]
    names, *rows = _cells(frame)
    columns += names
    return (dict(zip(names, cells, strict=True)) for cells in rows)


def sheet_names(source: Source) -> list[str]:
    return list(_frames(source)[0])


def sheets(source: Source) -> Iterator[Iterable[Iterable[Any]]]:
    """For the scan, which must not take the frames for all that the file holds."""
    frames, has_others = _frames(source)
    yield from map(_cells, frames.values())
    if has_others:
        raise NotReadError(f"{source.name} holds more than data frames.")


def _cells(frame: Any) -> list[Any]:
    """The header, then the rows."""
    if frame.index.inferred_type == "string" and list(frame.index) != list(
        map(str, range(1, len(frame) + 1))
    ):
        frame = frame.reset_index(names="row_names", allow_duplicates=True)
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    return [unique(list(map(str, frame.columns))), *(list(map(_plain, row)) for row in rows)]


def _plain(cell: Any) -> Any:
    if hasattr(cell, "to_pydatetime"):
        return cell.to_pydatetime(warn=False)
    return cell.tolist() if hasattr(cell, "tolist") else cell


def _frames(source: Source) -> tuple[dict[str, Any], bool]:
    """By name, and whether the file has other objects."""
    rdata = BY_NAME["rdata"].library(source.name)
    import pandas as pd

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pd.array(pd.to_datetime(pd.array(days), unit="D").date, dtype=object),
        "POSIXct": lambda seconds, _: pd.to_datetime(pd.array(seconds), unit="s", utc=True).array,
    }
    with source.open() as stream:
        data = in_memory(stream, source.name).getvalue()
    try:
        with warnings.catch_warnings(action="ignore"):  # of each class that it has no constructor for
            parsed = rdata.parser.parse_data(data)
            found = rdata.conversion.convert(parsed, classes, default_encoding=source.encoding)
    except Exception:  # it raises whatever comes of a bad file
        raise FormatError(f"{source.name} is damaged, or holds objects that only R can read.") from None
    objects = found if isinstance(found, dict) else {"data": found}
    frames = {str(name): one for name, one in objects.items() if isinstance(one, pd.DataFrame)}
    if not frames:
        raise NotReadError(f"{source.name} holds no data frame. Save its rows from R as one.")
    return frames, len(frames) < len(objects)

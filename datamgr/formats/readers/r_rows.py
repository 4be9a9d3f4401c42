"""R's data frames, by rdata, which runs no R code. A workspace has a table for each."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from datamgr.formats.archives import in_memory
from datamgr.formats.errors import FormatError, NotReadError
from datamgr.formats.known import BY_NAME
from datamgr.formats.readers.workbooks import choose_sheet
from datamgr.formats.rows import Row, unique
from datamgr.formats.source import Source

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_UNITS = {unit: timedelta(seconds=seconds) for unit, seconds in _SECONDS.items()}


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    frames, has_others = _frames(source)
    if has_others:
        source.add_note(
            "its file also holds objects that are no data frames, such as matrices, and give no rows"
        )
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
    numbers = list(map(str, range(1, len(frame) + 1)))
    if frame.index.inferred_type == "string" and list(frame.index) != numbers:
        frame = frame.reset_index(names="row_names", allow_duplicates=True)
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
    return [unique(list(map(str, frame.columns))), *(list(map(_plain, row)) for row in rows)]


def _plain(cell: Any) -> Any:
    if hasattr(cell, "to_pydatetime"):
        return cell.to_pydatetime(warn=False)
    if hasattr(cell, "to_pytimedelta"):
        return cell.to_pytimedelta()
    return cell.tolist() if hasattr(cell, "tolist") else cell


def _frames(source: Source) -> tuple[dict[str, Any], bool]:
    """By name, and whether the file has other objects."""
    rdata = BY_NAME["rdata"].library(source.name)
    import pandas as pd

    def each(convert: Callable[[float], object]) -> Callable[..., Any]:
        def construct(numbers: Any, _: object) -> Any:
            finite = (None if pd.isna(one) or math.isinf(one) else float(one) for one in pd.array(numbers))
            return pd.array([None if one is None else convert(one) for one in finite], dtype=object)

        return construct

    def factor(codes: Any, about: Any) -> Any:  # whose levels may include NA, as pandas' categories may not
        levels = pd.array(about["levels"])
        return each(lambda code: levels[int(code) - 1])(codes, about)

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "factor": factor,
        "ordered": factor,
        "Date": each(lambda days: _EPOCH.date() + timedelta(days)),
        "POSIXct": each(lambda seconds: _EPOCH + timedelta(seconds=seconds)),
        "ITime": each(lambda seconds: (_EPOCH + timedelta(seconds=seconds)).time()),
        "difftime": lambda amounts, about: each(lambda n: n * _UNITS[about["units"][0]])(amounts, about),
        # bit64 keeps a whole number in the bytes of a float, and the least of them is NA.
        "integer64": lambda floats, _: pd.arrays.IntegerArray(
            whole := floats.view("int64"), whole == -(2**63)
        ),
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

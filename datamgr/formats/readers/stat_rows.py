"""SAS, Stata and SPSS files, by pyreadstat. A labelled value stays its code."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import IO, Any

from datamgr.formats.errors import FormatError, cut_short, damaged
from datamgr.formats.known import BY_NAME, by_magic
from datamgr.formats.rows import Row, unique
from datamgr.formats.source import Source

_CELLS_AT_ONCE = 4_000_000
_XPT_RECORD = 80
_TIME_FORMAT = re.compile(r"[DM]?TIME|HHMM|MMSS|HOUR|TOD")
_DAY = 86_400  # seconds


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    with source.open_seekable() as stream:
        described = _parse(source, stream, metadataonly=True)[1]
        names = unique(described.column_names)
        columns += names
        step = max(1, _CELLS_AT_ONCE // max(1, len(names)))
        done, formats = 0, described.original_variable_types
        durations = _durations(source, stream, formats)
        # pyreadstat knows only a few of the ways in which Stata can show a date.
        dates = {
            f"extra_{kind}_formats": [one for one in formats.values() if re.match(start, one or "")]
            for kind, start in (("date", "%-?t?d"), ("datetime", "%-?t[cC]"))
        }
        while done % step == 0 and done != described.number_rows:
            cells = _parse(source, stream, row_offset=done, row_limit=step, **dates)[0]
            part = list((cells | {name: one[done : done + step] for name, one in durations.items()}).values())
            if not (part and len(part[0])):
                break
            for cells in zip(*part, strict=True):
                yield {name: cell if cell == cell else None for name, cell in zip(names, cells, strict=True)}
            done += len(part[0])
        if done < (described.number_rows or 0):
            raise cut_short(source.name, "it has fewer rows than its header states")


def _durations(source: Source, stream: IO[bytes], formats: dict[str, str]) -> dict[str, list[Any]]:
    """The columns of times that do not fit in a day, which pyreadstat would wrap round."""
    if not (times := [name for name, form in formats.items() if _TIME_FORMAT.match(form or "")]):
        return {}
    columns = _parse(source, stream, usecols=times, disable_datetime_conversion=True)[0]
    return {
        name: [None if one is None else timedelta(seconds=one) for one in seconds]
        for name, seconds in columns.items()
        if any(one is not None and not 0 <= one < _DAY for one in seconds)
    }


def sheets(source: Source) -> Iterator[Iterable[Iterable[Any]]]:
    """For the scan: the rows, then the labels, which hold the text of a column that was encoded."""
    yield (list(row.values()) for row in read(source, []))
    with source.open_seekable() as stream:
        about = _parse(source, stream, metadataonly=True)[1]
    labels = (label for some in about.value_labels.values() for label in some.values())
    yield ([text] for text in (*about.column_names, *about.column_labels, *about.notes, *labels))


def _parse(source: Source, stream: IO[bytes], **options: Any) -> Any:
    stream.seek(0)
    known = by_magic(stream.read(256))
    form = source.format or (known.name if known else "")
    if form == "xpt" and stream.seek(0, io.SEEK_END) % _XPT_RECORD:
        raise FormatError(f"{source.name} is cut short, or no SAS transport file. Get a complete copy.")
    stream.seek(0)
    library = BY_NAME[form].library(source.name)
    parse = getattr(library, "read_xport" if form == "xpt" else f"read_{form}")
    encoding = None if source.encoding == "utf-8-sig" else source.encoding  # most of them state their own
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse(stream, output_format="dict", encoding=encoding, **options)
    except UnicodeError:
        raise source.wrong_encoding() from None
    except (library.ReadstatError, library.PyreadstatError, ValueError, OverflowError) as error:
        raise source.wrong_encoding() if "encoding" in str(error) else damaged(source.name, form) from None

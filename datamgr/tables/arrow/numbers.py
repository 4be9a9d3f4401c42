"""Whether columns of text are numbers with nothing lost.

It works on their bytes, and on many short columns at once: a regular expression for each cell would be slower
than parsing, and so would a round of numpy calls for each of 5,000 columns.
"""

from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute

from datamgr.formats.rows import MISSING

# A column's facts are bits, each of which says that some cell is so.
EMPTY = 1  # though not null
MARKED = 2  # as missing
INFINITE = 4
FILLED = 8  # with a finite number
TEXT = 16  # no number, or one such as 0389
FRACTION = 32
LONG = 64  # or otherwise more than a float is sure to hold
LONG_WHOLE = 128
PADDED = 256  # as 1.10, which is not 1.1 unless every cell has as many decimals
_WIDTHS = 9  # the bits from here on stand for no point, one decimal, two decimals and so on
ONLY_GAPS = MARKED | INFINITE

_SURE_DIGITS = 15  # a float gives back any number of no more digits than this
_CELLS_AT_ONCE = 50_000
# An exponent needs a sign or a point before it: 1E5 is as likely to be a code.
_SCIENTIFIC = r"^-?[0-9](\.[0-9]+[eE][-+]?|[eE][-+])[0-9]{1,3}$"
# Making these takes longer than casting a short column.
_TO_WHOLE, _TO_FLOAT = compute.CastOptions(pa.int64()), compute.CastOptions(pa.float64())
_ZERO, _NINE, _MINUS, _POINT = b"09-."


def facts_of(columns: list[Any]) -> list[int]:
    """The columns have one length."""
    if not columns or not len(columns[0]):
        return [0] * len(columns)
    step = max(1, _CELLS_AT_ONCE // len(columns[0]))
    groups = (columns[start : start + step] for start in range(0, len(columns), step))
    return [facts for group in groups for facts in _facts(group).tolist()]


def cast(cells: Any, facts: int) -> Any:
    """None where that would lose something. The facts are of the whole column so far."""
    is_whole, is_uneven = not facts & (FRACTION | INFINITE), (facts >> _WIDTHS).bit_count() > 1
    if facts & TEXT or (not is_whole and (facts & LONG_WHOLE or (facts & PADDED and is_uneven))):
        return None
    try:
        found = compute.call_function("cast", [cells], _TO_WHOLE if is_whole else _TO_FLOAT)
    except pa.ArrowInvalid:
        return None
    return found if is_whole or not facts & LONG or _is_exact(cells, found) else None


def _facts(columns: list[Any]) -> Any:
    facts = np.zeros(len(columns), np.int64)

    def note(fact: int, cells: Any) -> None:
        facts[np.asarray(cells).reshape(len(columns), -1).any(axis=1)] |= fact

    text = pa.concat_arrays(columns) if len(columns) > 1 else columns[0]
    present = np.asarray(text.is_valid()) if text.null_count else True
    text = text.fill_null("") if text.null_count else text  # a null may keep its bytes
    data, starts, ends = _bytes_of(text)
    note(EMPTY, (starts == ends) & present)
    if not _is_plain(data):
        note(MARKED, marked := compute.is_in(text, pa.array(MISSING)))
        data, starts, ends = _bytes_of(text := compute.if_else(marked, "", text))
    if not _is_plain(data):
        others = compute.match_substring_regex(text, "[^-.0-9]")
        note(INFINITE, infinite := compute.is_in(text, pa.array(["inf", "-inf", "Inf", "-Inf"])))
        note(FILLED | FRACTION | LONG, scientific := compute.match_substring_regex(text, _SCIENTIFIC))
        note(TEXT, compute.and_not(others, compute.or_(infinite, scientific)))
        data, starts, ends = _bytes_of(compute.if_else(others, "", text))
    if not len(data):
        return facts

    def byte_at(places: Any) -> Any:
        return data.take(places, mode="clip")

    note(FILLED, filled := ends > starts)
    negative = (byte_at(starts) == _MINUS) & filled
    firsts = starts + negative
    lengths, from_zero = ends - firsts, byte_at(firsts) == _ZERO
    note(TEXT, from_zero & (lengths > 1) & (byte_at(firsts + 1) != _POINT))
    note(FRACTION, negative & from_zero)  # as -0
    points = np.flatnonzero(data == _POINT)
    if not len(points):
        note(1 << _WIDTHS, filled)
        note(LONG_WHOLE, lengths > _SURE_DIGITS)
        return facts
    # A cell with two points fails the cast, but it must not shift what is found of its neighbours.
    if len(points) == len(ends) and ((starts <= points) & (points < ends)).all():
        decimals = ends - points - 1
    else:
        owners = np.searchsorted(ends, points, side="right")
        decimals = np.full(len(ends), -1)
        decimals[owners] = ends[owners] - points - 1
    note(TEXT, decimals == 0)
    note(FRACTION, decimals > 0)
    note(PADDED, (byte_at(ends - 1) == _ZERO) & (decimals > 1))
    note(LONG, long := lengths > _SURE_DIGITS)
    note(LONG_WHOLE, long & (decimals < 0))
    widths = filled.astype(np.int64) << (_WIDTHS + decimals.clip(0, 50))
    return facts | np.bitwise_or.reduce(widths.reshape(len(columns), -1), axis=1)


def _bytes_of(text: Any) -> tuple[Any, Any, Any]:
    """Its bytes, and where each cell starts and ends among them."""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, text.offset * 4)
    used = np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]]
    bounds = bounds - bounds[0]
    return used, bounds[:-1], bounds[1:]


def _is_plain(data: Any) -> bool:
    return not len(data) or (data.min() >= _MINUS and data.max() <= _NINE)


def _is_exact(text: Any, floats: Any) -> bool:
    """Whether each cell is what its float prints as: in the fewest digits, or in as many as the cell has."""
    unsure = compute.match_substring_regex(text, rf"^.{{{_SURE_DIGITS + 1}}}|[eE].?[0-9]{{3}}")
    text, floats = text.filter(unsure), floats.filter(unsure)
    respelt = compute.not_equal(text, floats.cast(pa.string()))
    pairs = zip(
        map(Decimal, text.filter(respelt).to_pylist()), floats.filter(respelt).to_pylist(), strict=True
    )
    return all(
        cell == Decimal(repr(number)) or cell == Decimal(f"{number:.{len(cell.as_tuple().digits) - 1}e}")
        for cell, number in pairs
    )

"""Whether a column of text is numbers. It is only if converting it loses nothing, such as a leading zero."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute

_SURE_DIGITS = 15  # a float gives back any number of no more digits than this
# An exponent needs a sign or a point before it: 1E5 is as likely to be a code.
_SCIENTIFIC = r"^-?[0-9](\.[0-9]+[eE][-+]?|[eE][-+])[0-9]{1,3}$"
_ZERO, _NINE, _MINUS, _POINT = b"09-."


class _Cells:
    """The cells that are not empty, as bytes. A regular expression for each would be slower than parsing."""

    def __init__(self, text: Any) -> None:
        _, offsets, data = text.buffers()
        bounds = np.frombuffer(offsets, np.int32, len(text) + 1, text.offset * 4)
        self.data = np.frombuffer(data or b"", np.uint8)
        self.used = self.data[bounds[0] : bounds[-1]]
        self.starts, self.ends = bounds[:-1], bounds[1:]
        filled = self.ends > self.starts
        self.or_null = text
        if not filled.all():
            self.starts, self.ends = self.starts[filled], self.ends[filled]
            present = pa.py_buffer(np.packbits(filled, bitorder="little"))
            self.or_null = pa.Array.from_buffers(
                pa.string(), len(text), [present, pa.py_buffer(bounds), data]
            )

    def decimals(self) -> Any:
        """How many digits follow each cell's point, or -1 where it has none."""
        points = np.flatnonzero(self.used == _POINT) + self.starts[0]
        if len(points) == len(self.starts):
            return self.ends - points - 1
        found = np.full(len(self.starts), -1)
        owners = np.searchsorted(self.ends, points, side="right")
        found[owners] = self.ends[owners] - points - 1
        return found


@dataclass
class Numbers:
    """What the cells so far allow. It only ever widens: from whole numbers, to floats, to text."""

    whole: bool = True
    text: bool = False
    filled: bool = False
    long_whole: bool = False  # a float could not hold it
    padded: bool = False  # as 1.10, which is not 1.1 unless every cell has as many decimals
    decimals: set[int] = field(default_factory=set)

    @property
    def type(self) -> Any:
        lossy = not self.whole and (self.long_whole or (self.padded and len(self.decimals) > 1))
        if self.text or lossy or not self.filled:
            return pa.string()
        return pa.int64() if self.whole else pa.float64()

    def see(self, text: Any) -> Any:
        """Gives the cells as `type`, which they may have changed."""
        if self.text:
            return text
        cells = _Cells(text)
        try:
            numbers = self._read(cells) if len(cells.starts) else cells.or_null
        except pa.ArrowInvalid:
            numbers = None
        self.text = numbers is None or (self.filled and self.type == pa.string())
        return text if self.type == pa.string() else numbers.cast(self.type)

    def _read(self, cells: _Cells) -> Any:
        self.filled = True
        if cells.used.max() <= _NINE:
            return self._read_plain(cells)
        # Refusing the first cell spares a column of prose the rest.
        cells.or_null.drop_null()[:1].cast(pa.float64())
        scientific = compute.match_substring_regex(cells.or_null, _SCIENTIFIC)
        plain = _Cells(cells.or_null.filter(compute.invert(scientific)))
        self.whole = False
        if len(plain.starts) and (plain.used.max() > _NINE or self._read_plain(plain) is None):
            return None
        return cells.or_null.cast(pa.float64()) if _exact(cells.or_null.filter(scientific)) else None

    def _read_plain(self, cells: _Cells) -> Any:
        data, ends = cells.data, cells.ends
        if cells.used.min() < _MINUS:
            return None
        negative = data.take(cells.starts) == _MINUS
        firsts = cells.starts + negative
        lengths = ends - firsts
        if not lengths.all():
            return None
        from_zero = firsts[(data.take(firsts) == _ZERO) & (lengths > 1)]
        if (data.take(from_zero + 1) != _POINT).any():
            return None
        long = lengths > _SURE_DIGITS
        if _POINT not in cells.used:
            self.decimals.add(-1)
            self.long_whole |= bool(long.any())
            self.whole &= not (data.take(firsts[negative]) == _ZERO).any()
            return cells.or_null.cast(pa.int64() if self.whole else pa.float64())

        self.whole = False
        numbers, decimals = cells.or_null.cast(pa.float64()), cells.decimals()
        self.decimals |= {int(decimals.min()), int(decimals.max())}
        self.padded |= bool(((data.take(ends - 1) == _ZERO) & (decimals > 1)).any())
        self.long_whole |= bool((long & (decimals < 0)).any())
        if not decimals.all() or (long.any() and not _exact(cells.or_null.drop_null().filter(long))):
            return None
        return numbers


def _exact(text: Any) -> bool:
    """Whether each cell is the number that its float prints as."""
    printed = text.cast(pa.float64()).cast(pa.string())
    respelt = compute.not_equal(text, printed)
    pairs = zip(text.filter(respelt).to_pylist(), printed.filter(respelt).to_pylist(), strict=True)
    return all(Decimal(cell) == Decimal(number) for cell, number in pairs)

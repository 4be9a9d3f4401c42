"""Reduce text to its letters and digits, so that case, spacing, wrapping and punctuation count for nothing.

The result is a stream of bytes: one for a letter or digit, and four for a Chinese character, which says
about as much as a short word. Every length and position in this package is measured in that stream.
"""

import html
import re
import unicodedata
from functools import cache

import numpy as np
from numpy.typing import NDArray

from datamgr.cached import cached_property

Positions = NDArray[np.int64]
Flags = NDArray[np.bool_]

CELL_BREAK = "\x1f"
PART_BREAK = "\x1e"
SPACE, PUNCTUATION, QUOTE, COLON, DOT, LINE, CELL, PART = range(1, 9)
WIDE_END = 0x80  # the last byte of every wide character
PADDING = 160  # lets a fixed-width read start at any position

_MARKS = {" ": SPACE, "\n": LINE, CELL_BREAK: CELL, PART_BREAK: PART}
_MARKS |= {'"': QUOTE, "'": QUOTE, ":": COLON, ".": DOT}
_CONTINUATIONS = bytes(range(0x80, 0xC0))
_NOT_YET_FOLDED = 0xFFFFFFFF
_LONGEST_KEY = 100
_DIGITS = ord("0") >> 4

_HEX = "[0-9a-fA-F]"
# Every backslash but those that start a printable character's number. `\n` goes with its letter.
_NOT_A_CHARACTER = re.compile(rf"\\(?:[nrt]|u00[01]{_HEX}|(?!u{_HEX}{{4}}|U000{_HEX}{{5}}))")
_BYTES = re.compile(rf"\\x{_HEX}{{2}}(?:\\+x{_HEX}{{2}})*")
_COLOUR = re.compile(r"(?:\x1b|\\u001[bB]|\\x1b)\[[0-9;]*m")
_ENTITIES = re.compile(r"&(?:amp;)*(#?\w{1,31};)")
_IS_WHITE_SPACE = np.array([code in b"nrt" for code in range(256)])
_CONTROLS = dict.fromkeys(range(32), "\t")


def _fold_character(character: str) -> bytes:
    plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    plain = "".join(c for c in plain if unicodedata.category(c) not in ("Mn", "Mc", "Cf"))
    folded = bytearray()
    for c in unicodedata.normalize("NFC", plain):
        if not c.isalnum():
            folded.append(_MARKS.get(c, PUNCTUATION))
        elif c.isascii():
            folded.append(ord(c))
        elif unicodedata.east_asian_width(c) == "W":
            folded += c.encode() + bytes([WIDE_END])
        else:
            folded.append(0xC0 | ord(c) % 63)
    return bytes(folded[:4])


_ASCII = b"".join(_fold_character(chr(code)) for code in range(128)).ljust(256, b"\0")


@cache
def _table() -> NDArray[np.uint32]:
    """The folded bytes of each UTF-16 unit, filled in as characters are met."""
    return np.full(0x10000, _NOT_YET_FOLDED, "<u4")


def _mark(text: str) -> bytes:
    """The stream, with a mark left for whatever lay between its words."""
    if text.isascii():
        return text.encode().translate(_ASCII)
    table = _table()
    units = np.frombuffer(text.encode("utf-16-le", "surrogatepass"), "<u2")
    folded = table.take(units)
    if folded.max() == _NOT_YET_FOLDED:
        for unit in np.flatnonzero(np.bincount(units[folded == _NOT_YET_FOLDED])).tolist():
            table[unit] = int.from_bytes(_fold_character(chr(unit)), "little")
        folded = table.take(units)
    return folded.tobytes().translate(None, b"\0")


class Folded:
    """Several texts folded as one, since a numpy call costs as much as a line of text."""

    def __init__(self, parts: list[str]) -> None:
        if PART_BREAK in "".join(parts):
            parts = [part.replace(PART_BREAK, "\t") for part in parts]
        text = PART_BREAK.join(["", *parts, ""])
        self._marked = np.frombuffer(_mark(unescape(text)), np.uint8)
        in_word = self._marked > PART
        self.stream = b"".join([self._marked.compress(in_word).data, bytes(PADDING)])
        self.size = len(self.stream) - PADDING
        self.has_wide = WIDE_END in self.stream
        edges = np.flatnonzero(in_word[1:] != in_word[:-1])
        self._before, self._last = edges[0::2], edges[1::2]
        # Word n is stream[words[n]:words[n + 1]].
        self.words: Positions = np.zeros(len(self._before) + 1, np.int64)
        np.cumsum(self._last - self._before, out=self.words[1:])
        self.part_words = self._words_after(PART)  # the number of each part's first word
        self.part_starts = self.words[self.part_words]

    def _words_after(self, mark: int) -> Positions:
        return np.searchsorted(self._before, np.flatnonzero(self._marked == mark))

    @cached_property
    def line_starts(self) -> Positions:
        """For each line break, the number of the word that follows it."""
        return self._words_after(LINE)

    @cached_property
    def clause_starts(self) -> Positions:
        """The words that follow anything but a word and one space, and then the end of the text."""
        starts = np.ones(len(self.words), bool)
        before, last = self._before[1:], self._last[:-1]
        after_number = self._marked[last] <= ord("9")
        starts[1:-1] = (before - last > 1) | (self._marked[before] != SPACE) | after_number
        return np.flatnonzero(starts)

    @cached_property
    def is_decimals(self) -> Flags:
        """Whether each word is what follows a number's point."""
        found: Flags = self._marked.take(self._before) == DOT
        dots = self._before[words := np.flatnonzero(found)]
        found[words] = (self._marked[dots - 1] >> 4 == _DIGITS) & (self._marked[dots + 1] >> 4 == _DIGITS)
        return found

    def key_words(self) -> Positions:
        """Those in quotes before a colon, as in JSON."""
        quotes = np.flatnonzero(self._marked == QUOTE)
        closing = np.flatnonzero(self._marked[quotes[1:] + 1] == COLON) + 1
        opens, closes = quotes[closing - 1], quotes[closing]
        short = closes - opens < _LONGEST_KEY
        return spread(*(np.searchsorted(self._before, ends[short]) for ends in (opens, closes)))[0]

    def line_and_cell_at(self, positions: Positions) -> tuple[Positions, Positions]:
        """How many lines of its part, and how many cells of its line, precede each position."""
        word = np.searchsorted(self.words, positions, "right") - 1
        at = self._before[word] + 1
        parts, lines, cells = (np.flatnonzero(self._marked == mark) for mark in (PART, LINE, CELL))
        part_start = parts[np.searchsorted(self.part_starts, positions, "right") - 1]
        line = np.searchsorted(lines, at)
        line_start = np.maximum(np.append(0, lines)[line], part_start)
        cell = np.searchsorted(cells, at) - np.searchsorted(cells, line_start)
        return line - np.searchsorted(lines, part_start), cell

    def characters(self, start: int, end: int) -> int:
        return len(self.stream[start:end].translate(None, _CONTINUATIONS))


def spread(starts: Positions, ends: Positions) -> tuple[Positions, Positions]:
    """Every number in each range, and which range it came from."""
    counts = np.maximum(ends - starts, 0)
    source = np.repeat(np.arange(len(counts)), counts)
    return np.arange(len(source)) + (starts - np.cumsum(counts) + counts)[source], source


def distinct(numbers: Positions) -> Positions:
    """As `np.unique`, which for integers is several times slower and imports much."""
    ordered = np.sort(numbers)
    return ordered[first_of_each(ordered)]


def first_of_each(ordered: NDArray[np.integer]) -> Flags:
    first = np.ones(len(ordered), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    return first


def unescape(text: str) -> str:
    """Undo backslash escapes, HTML entities and terminal colours, without changing the lines."""
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if "\\" in text:
        text = _blank_simple_escapes(text)
    if "\\" in text:
        if "\\u001" in text or "\\x1b" in text:
            text = _COLOUR.sub("", text)
        text = _NOT_A_CHARACTER.sub("\t", _BYTES.sub(_from_bytes, text))
        if "\\" in text:
            text = text.encode("raw_unicode_escape").decode("raw_unicode_escape")
    return _ENTITIES.sub(_from_entity, text) if "&" in text else text


def _blank_simple_escapes(text: str) -> str:
    """JSON has one on nearly every line, and this is several times quicker than a pattern."""
    raw = np.frombuffer(bytearray(text, "utf-8", "surrogatepass"), np.uint8)
    slashes = np.flatnonzero(raw[:-1] == ord("\\"))
    following = raw[slashes + 1]
    white_space = _IS_WHITE_SPACE[following]
    raw[slashes[white_space] + 1] = ord("\t")
    raw[slashes[white_space | (following == ord('"'))]] = ord("\t")
    return str(raw.data, "utf-8", "surrogatepass")


def _from_bytes(found: re.Match[str]) -> str:
    """`\\xe9` is a character in Python's strings, and a part of one in its bytes."""
    raw = bytes.fromhex(found[0].replace("\\", "").replace("x", ""))
    return (raw.decode(errors="ignore") or raw.decode("latin-1")).translate(_CONTROLS)


def _from_entity(found: re.Match[str]) -> str:
    return html.unescape("&" + found[1]).translate(_CONTROLS)

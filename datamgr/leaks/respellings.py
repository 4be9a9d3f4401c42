"""Text as a program respelt it, put back. The original is still matched, so a wrong guess loses nothing.

Each keeps the lines as they were, and gives up at a glance on text that is not of its kind.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from urllib.parse import unquote

from datamgr.leaks.escapes import unescape
from datamgr.leaks.pieces import Piece

_Undo = Callable[[str], str]

_GLANCE, _SAMPLE = 512, 8192
_FEWEST_TOKENS = 12
_MOST_COLUMNS = 12
_PUNCTUATION = "\"'()[]{}#▁.:"
_MANY_OUTSIDE_TAGS = re.compile(r"""O(?<=[\s/'",|t]O)(?:\b.{1,80}?[\s/'",|t]O){5}\b""", re.DOTALL)
_TAG = re.compile(r"""(?:[\t /'",|]|\\t)(?:O|[BIESLU]-[A-Za-z][\w-]*+)(?!\w)""")

_PERCENT = re.compile("%[0-9A-Fa-f]{2}")
_CONTROLS = dict.fromkeys(range(32), "\t")

# GPT-2's tokenizer and its heirs print each byte as a character: a space as Ġ, and 的 as çļĦ.
_BYTE_LEVEL = re.compile("Ġ|[ä-é][\u0122-\u0143]")
_UNPRINTED = [*range(33), *range(127, 161), 173]
_BETWEEN_TOKENS = re.compile(r"""["', \t]+""")
_SPLIT_CHARACTER = re.compile(rb"\n[\n\x80-\xbf]+")
_TOKEN_MARK = re.compile(r"</w>|<0x[0-9A-F]{2}>")


def respelt(piece: Piece) -> Iterator[Piece]:
    tokens = piece
    if undo := _untagging(piece.text):
        yield (tokens := _apply(undo, piece))
    if undo := _detokenizing(tokens.text):
        yield _apply(undo, tokens)
    if "%" in piece.text and _PERCENT.search(piece.text):
        yield _apply(_from_percents, piece)


def _apply(undo: _Undo, piece: Piece) -> Piece:
    return piece._replace(text=undo(piece.text), lead=undo(piece.lead))


def _fields(text: str) -> Iterable[list[str]]:
    return map(str.split, text.replace(",", " ").replace("|", " ").replace(";", " ").split("\n"))


def _untagging(text: str) -> _Undo | None:
    """For a token a line beside its tags, as CoNLL has it, or tags such as B-DRUG amid the words."""
    sample = text[:_SAMPLE]
    if _alike(sample[-_GLANCE:], 2) and (rows := _alike(sample, _FEWEST_TOKENS)):
        columns = map(set, zip(*rows, strict=True))
        words = [sum(cell.strip(_PUNCTUATION).isalpha() for cell in column) for column in columns]
        if max(words) >= max(8, len(rows) / 10):
            return partial(_column, len(rows[0]), words.index(max(words)))
    return partial(_TAG.sub, "\t") if _MANY_OUTSIDE_TAGS.search(text) else None


def _alike(sample: str, fewest: int) -> list[list[str]]:
    """The lines that have the usual number of fields, if most have."""
    if sample.count("\n") < fewest:
        return []
    rows = [row for row in _fields(sample) if row and row[0][0] != "#"]
    widths = list(map(len, rows))
    width = max(set(widths), key=widths.count, default=0)
    regular = 2 <= width <= _MOST_COLUMNS and widths.count(width) >= max(fewest, 0.5 * len(rows))
    return [row for row in rows if len(row) == width] if regular else []


def _column(width: int, position: int, text: str) -> str:
    return "\n".join([row[position] if len(row) == width else "" for row in _fields(text)])


def _detokenizing(text: str) -> _Undo | None:
    if "\\" in text and "\\u01" in text:
        text = unescape(text[text.index("\\u01") :][:_SAMPLE])
    if not text.isascii() and any(mark in text for mark in "Ġäåæçèé") and _BYTE_LEVEL.search(text):
        return _from_byte_level
    return _from_marks if "<" in text and _TOKEN_MARK.search(text) else None


@cache
def _bytes_by_character() -> dict[int, int]:
    return {256 + number: ord("\t") if byte < 32 else byte for number, byte in enumerate(_UNPRINTED)}


def _from_byte_level(text: str) -> str:
    joined = _BETWEEN_TOKENS.sub("", unescape(text)).translate(_bytes_by_character())
    raw = joined.encode("latin-1", "ignore")
    whole = _SPLIT_CHARACTER.sub(lambda rest: rest[0].replace(b"\n", b"") + b"\n" * rest[0].count(b"\n"), raw)
    return whole.decode(errors="ignore")


def _from_marks(text: str) -> str:
    return _TOKEN_MARK.sub("\t", text)


def _from_percents(text: str) -> str:
    """Only the words that have any, or every link would have its page matched twice."""
    lines = []
    for line in text.split("\n"):
        line = " ".join(filter(_PERCENT.search, line.split())) if "%" in line else ""
        lines.append(line and unquote(unquote(line)).translate(_CONTROLS))  # a redirect encodes it again
    return "\n".join(lines)

"""Undo what tokenizers, taggers and URL or mail encoders did to text.

The text is also matched as it came, so a wrong guess loses nothing. Each function keeps the lines as they
were, and first checks a sample, so that it costs little on text that is not of its kind.
"""

import binascii
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from urllib.parse import unquote

from datamgr.leaks.decode.folding import unescape
from datamgr.leaks.decode.pieces import Piece

_Undo = Callable[[str], str]

_PREVIEW, _SAMPLE = 512, 8192
_FEWEST_TOKENS, _FEWEST_WORDS = 12, 8
_NO_NUMBERS = dict.fromkeys(b"0123456789.,|;", " ")
_MOST_COLUMNS = 12
_PUNCTUATION = "\"'()[]{}#▁.:"
_MANY_OUTSIDE_TAGS = re.compile(r"""O(?<=[\s/'",|t]O)(?:\b.{1,80}?[\s/'",|t]O){5}\b""", re.DOTALL)
_MANY_NOUN_TAGS = re.compile(r"N(?:OUN|N[SP]?)(?:\b.{1,200}?N(?:OUN|N[SP]?)){2}\b", re.DOTALL)
# Of Universal Dependencies, and of the Penn Treebank.
_PART_OF_SPEECH = re.compile(
    r"""(?:[\t /_'",|]|\\t)(?:AD[JPV]|AUX|[CS]?CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SPACE|SYM|VERB"""
    r"|CC|CD|[PW]?DT|EX|FW|HYPH|IN|JJ[RS]?|MD|NNP?S?|POS|PRP|RB[RS]?|RP|TO|UH|VB[DGNPZ]?|WP|WRB|-[LR]RB-)(?!\w)"
)
_TAG = re.compile(r"""(?:[\t /'",|]|\\t)(?:O|[BIESLU]-[A-Za-z][\w-]*+)(?!\w)""")
_KEYED_TOKEN = re.compile(r"""(?:token|word)(?:_str)?\\*+["']: ?\\*+(["'])(.{0,40}?)\\*+\1|\n""")
_HIGHLIGHT = re.compile(r"</?(?:span|mark|font)\b[^<>\n]*>")
# These two begin with a rare character, which makes the search several times quicker.
_TOKEN_KEY = re.compile(
    r""":(?<=["']:)(?:(?<=token.:)|(?<=word.:)|(?<=_str.:)|(?<=token\\":)|(?<=word\\":))"""
)
_HIGHLIGHT_END = re.compile("</(?:span|mark|font)")
_SPOT, _STRIDE = 128, 512

_PERCENT = re.compile("%[0-9A-Fa-f]{2}")
_QUOTED_CHARACTER = re.compile("=[C-F][0-9A-F](?:=\n)?=[89AB][0-9A-F]")  # in mail's quoted-printable
_CONTROLS = dict.fromkeys(range(32), "\t")

# GPT-2's tokenizer and its heirs print each byte as a character: a space as Ġ, and 的 as çļĦ.
_BYTE_LEVEL = re.compile("Ġ|[ä-é][\u0122-\u0143]")
_ESCAPED_BYTE = re.compile(r"\\u01")  # quicker than `in`
_UNPRINTED = [*range(33), *range(127, 161), 173]
_BETWEEN_TOKENS = re.compile(r"""["', \t]+""")
_TOKEN_NUMBER = re.compile(r"""(?<=["']), ?[-+\d.e]+[)\]]""")  # as in ('Ġword', 1573)
_SPLIT_CHARACTER = re.compile(rb"\n[\n\x80-\xbf]+")
_TOKEN_MARK = re.compile(r"</w>|<0x[0-9A-F]{2}>")


def other_spellings(piece: Piece) -> Iterator[Piece]:
    untagged = [_apply(undo, piece) for undo in _tag_removers(piece.text)]
    yield from untagged
    for tokens in [piece, *untagged]:
        if undo := _detokenizer(tokens.text):
            yield _apply(undo, tokens)
    if "%" in piece.text and _PERCENT.search(piece.text):
        yield _apply(_from_percents, piece)
    if "=" in piece.text and _QUOTED_CHARACTER.search(piece.text):
        yield _apply(_from_quoted, piece)


def _apply(undo: _Undo, piece: Piece) -> Piece:
    return piece._replace(text=undo(piece.text), lead=undo(piece.lead))


def _fields(text: str) -> Iterable[list[str]]:
    return map(str.split, text.replace(",", " ").replace("|", " ").replace(";", " ").split("\n"))


def _tag_removers(text: str) -> Iterator[_Undo]:
    """For words with something between them: columns, tags, an object for each, or a colour for each."""
    if undo := _by_column(text):
        yield undo
    elif ("O" in text and _MANY_OUTSIDE_TAGS.search(text)) or ("N" in text and _MANY_NOUN_TAGS.search(text)):
        yield _without_tags
    # A passage written in these ways is long enough to cross several of the spots.
    spots = "".join([text[start : start + _SPOT] for start in range(0, len(text), _STRIDE)])
    if _HIGHLIGHT_END.search(spots):
        yield partial(_HIGHLIGHT.sub, "")
    if _TOKEN_KEY.search(spots):
        yield _keyed_tokens


def _without_tags(text: str) -> str:
    return _PART_OF_SPEECH.sub("\t", _TAG.sub("\t", text))


def _keyed_tokens(text: str) -> str:
    return "".join(["\n" if found[0] == "\n" else f"{found[2]}\t" for found in _KEYED_TOKEN.finditer(text)])


def _by_column(text: str) -> _Undo | None:
    """For a token a line beside its tags, as CoNLL has it."""
    sample = text[:_SAMPLE]
    is_regular = _regular_rows(sample[-_PREVIEW:], 2)
    has_words = is_regular and len(set(sample.translate(_NO_NUMBERS).split())) >= _FEWEST_WORDS
    if has_words and (rows := _regular_rows(sample, _FEWEST_TOKENS)):
        columns = map(set, zip(*rows, strict=True))
        words = [sum(cell.strip(_PUNCTUATION).isalpha() for cell in column) for column in columns]
        if max(words) >= max(_FEWEST_WORDS, len(rows) / 10):
            return partial(_column, len(rows[0]), words.index(max(words)))
    return None


def _regular_rows(sample: str, fewest: int) -> list[list[str]]:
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


def _detokenizer(text: str) -> _Undo | None:
    if "\\" in text and (escape := _ESCAPED_BYTE.search(text)):
        text = unescape(text[escape.start() :][:_SAMPLE])
    if not text.isascii() and any(mark in text for mark in "Ġäåæçèé") and _BYTE_LEVEL.search(text):
        return _from_byte_level
    return _from_marks if "<" in text and _TOKEN_MARK.search(text) else None


@cache
def _bytes_by_character() -> dict[int, int]:
    return {256 + number: ord("\t") if byte < 32 else byte for number, byte in enumerate(_UNPRINTED)}


def _from_byte_level(text: str) -> str:
    joined = _BETWEEN_TOKENS.sub("", _TOKEN_NUMBER.sub("", unescape(text))).translate(_bytes_by_character())
    return _decoded(joined.encode("latin-1", "ignore"))


def _from_quoted(text: str) -> str:
    unbroken = re.sub("=0[AD]", "\t", text.replace("=\n", "\n"))
    return _decoded(binascii.a2b_qp(unbroken.encode(errors="ignore")))


def _decoded(raw: bytes) -> str:
    """A line may end within a character."""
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

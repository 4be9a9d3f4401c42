"""Decoders for what is text underneath.

CSV, JSON and source code need no parser: folding drops their punctuation and undoes their escapes. So a
broken file is read as well as a sound one, and findings have the line numbers that an editor shows.
"""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import BinaryIO

from datamgr.leaks.decode.binaries import UTF16_MARKS
from datamgr.leaks.decode.embedded import SHOWN, Embedded, EmbeddedFinder, embedded
from datamgr.leaks.decode.pieces import OVERLAP, PIECE_SIZE, Piece, Unreadable, cut, leaves, table_pieces

LARGEST_PARSED = 128 << 20  # a larger notebook or JSON table is read as plain text only

_MARKUP_ENDINGS = (".html", ".htm", ".xhtml", ".xml", ".svg", ".nxml", ".xsl", ".tei")
_TAG = re.compile(
    r"""(</?[A-Za-z][\w:.-]*+(?:\s++[\w:.-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[\w#%-]++))*+\s*+/?>)"""
)
_ATTRIBUTE = re.compile(r"""([\w:.-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_STYLING = re.compile(r"class|style|xml.*|w(14)?:.*")
_WITHIN_SENTENCE = re.compile(r"<(a|abbr|b|em|font|i|mark|span|strong|sub|sup|u)\s", re.IGNORECASE)
_STRING_PREFIX = re.compile(r"""\n[ \t]*+[bBfFrRuU]{1,2}+(?=["'])""")
_COLUMN_FIRST = re.compile(r"""\s*\{\s*"[^"]*"\s*:\s*(?:\{\s*"\d+"\s*:\s*[^\s{\[]|\[\s*[^\s{\[])""")


def read_text(stream: BinaryIO, name: str, head: bytes) -> Iterator[Piece | Embedded]:
    encoding = "utf-16" if head.startswith(UTF16_MARKS) else "utf-8-sig"  # PowerShell's `>` writes UTF-16
    damaged = False

    def read() -> Iterator[str]:
        nonlocal damaged
        decoder = codecs.getincrementaldecoder(encoding)("surrogateescape" if "8" in encoding else "replace")
        lines = io.IncrementalNewlineDecoder(decoder, translate=True)
        while True:
            data = stream.read(PIECE_SIZE)
            chunk = lines.decode(data, final=not data)
            if not (damaged or chunk.isascii()):
                try:
                    chunk.encode("utf-16-le")
                except UnicodeEncodeError:
                    damaged = True
            yield chunk
            if not data:
                return

    finder = EmbeddedFinder(in_notebook=name.endswith(".ipynb"))
    for piece in _by_kind(finder.watch(read()), name):
        yield piece
        yield from finder.take()
    yield from finder.take()
    if damaged:
        raise Unreadable("not valid UTF-8, so only the text that is valid was read")


def _by_kind(chunks: Iterator[str], name: str) -> Iterator[Piece | Embedded]:
    first = next(chunks)
    chunks = chain([first], chunks)
    if name.endswith(".ipynb"):
        yield from _notebook(chunks)
    elif name.endswith(_MARKUP_ENDINGS) or first[:200].lstrip().startswith("<"):
        yield from _markup(chunks, Piece(""))
    elif name.endswith(".json") and _COLUMN_FIRST.match(first):
        yield from _json_columns(chunks)
    else:
        yield from cut(map(_drop_string_prefixes, chunks) if name.endswith(".py") else chunks)


def _drop_string_prefixes(code: str) -> str:
    return _STRING_PREFIX.sub("\n", code)


def _markup(chunks: Iterable[str], like: Piece) -> Iterator[Piece]:
    """No parser, so no entity is expanded or fetched, and comments, scripts and CDATA are read too."""
    lead = ""
    for piece in cut(chunks, like):
        parts = _TAG.split(piece.text)
        tags = parts[1::2]
        parts[1::2] = map({tag: _tag_text(tag) for tag in set(tags)}.__getitem__, tags)
        text = "".join(parts)
        yield piece._replace(text=text, lead=lead)
        lead = text[-OVERLAP:]


def _tag_text(tag: str) -> str:
    """What its attributes say, on as many lines as it took."""
    values = [one or other for name, one, other in _ATTRIBUTE.findall(tag) if not _STYLING.fullmatch(name)]
    if _WITHIN_SENTENCE.match(tag):
        values = [value for value in values if len(value) > 60 and _may_be_prose(value)]
    text = "\t".join(["", *values, ""])
    return text + "\n" * (tag.count("\n") - text.count("\n"))


def _may_be_prose(value: str) -> bool:
    return " " in value or not value.isascii() or value.count("%") + value.count("+") >= 12


def _parse_json(chunks: Iterator[str]) -> tuple[object, Iterator[str]]:
    """The document, or None if it is broken or too large; and its text again."""
    kept, size = [], 0
    for chunk in chunks:
        kept.append(chunk)
        size += len(chunk)
        if size > LARGEST_PARSED:
            return None, chain(kept, chunks)
    try:
        return json.loads("".join(kept)), iter(kept)
    except (ValueError, RecursionError):
        return None, iter(kept)


def _json_columns(chunks: Iterator[str]) -> Iterator[Piece]:
    """Dataframes are saved a column at a time, which puts an id far from the rest of its row."""
    document, chunks = _parse_json(chunks)
    columns = list(document.values()) if isinstance(document, dict) else []
    shapes = {(type(column), len(column)) if isinstance(column, dict | list) else None for column in columns}
    if not isinstance(document, dict) or len(shapes) != 1 or None in shapes or len(columns) < 2:
        yield from cut(chunks)
        return
    rows = zip(*(column.values() if isinstance(column, dict) else column for column in columns), strict=True)
    yield from table_pieces(rows, Piece("", "columns", lead=" ".join(document) + "\n"))


def _notebook(chunks: Iterator[str]) -> Iterator[Piece | Embedded]:
    document, chunks = _parse_json(chunks)
    if not isinstance(document, dict) or not isinstance(document.get("cells"), list):
        yield from cut(chunks)
        return
    for number, cell in enumerate(document.pop("cells"), 1):
        if isinstance(cell, dict):
            cell.pop("cell_type", None)
            source = _joined(cell.pop("source", None))
            yield from cut([_drop_string_prefixes(source)], Piece("", "notebook", f"cell {number}"))
            for attachment in leaves(cell.pop("attachments", None)):
                yield embedded(f"cell {number} attachment", "image/", attachment)
            like = Piece("", "notebook", f"cell {number} output")
            for kind, content in _outputs(cell):
                if kind.endswith(("html", "xml")):
                    yield from _markup([_joined(content)], like)
                elif kind.startswith(SHOWN):
                    yield embedded(like.label, kind, _joined(content))
                elif content:
                    yield from cut([_joined(content, "" if kind.startswith("text") else "\n")], like)
        if metadata := "\n".join(leaves(cell)):
            yield from cut([metadata], Piece("", "notebook", f"cell {number} metadata"))
    yield from cut(["\n".join(leaves(document))], Piece("", "notebook", "metadata"))


def _joined(value: object, between: str = "") -> str:
    """A notebook keeps its text as a list of lines."""
    if isinstance(value, list):
        with suppress(TypeError):
            return between.join(value)
    return between.join(leaves(value))


def _outputs(cell: dict[str, object]) -> Iterator[tuple[str, object]]:
    outputs = cell.pop("outputs", None)
    for output in outputs if isinstance(outputs, list) else [outputs]:
        if isinstance(output, dict):
            output.pop("output_type", None)
            yield "text", output.pop("text", None)
            if isinstance(output.get("data"), dict):
                yield from output.pop("data").items()
        yield "other", output

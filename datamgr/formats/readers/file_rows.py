"""A row for each file, such as a note or an image: its path and, if it is text, its text."""

import codecs
from collections.abc import Iterator

from datamgr.formats import limits
from datamgr.formats.errors import past_limit
from datamgr.formats.known import by_magic, suffix, unpacked_name
from datamgr.formats.rows import Row, Shape
from datamgr.formats.source import Source
from datamgr.progress import Progress

_COLUMNS = ("path", "text")
_HEAD = 8192


def read(source: Source, columns: list[str]) -> Iterator[Row]:
    columns += _COLUMNS
    yield {"path": source.path, "text": _text(source)}


def measure(source: Source, progress: Progress) -> Shape:
    return Shape(1, 0, list(_COLUMNS))


def _text(source: Source) -> str | None:
    with source.open(check_format=False) as stream:
        head = stream.read(_HEAD)
        known = by_magic(head)
        if known and known.text != "all":
            return None
        try:
            is_text = "\0" not in codecs.getincrementaldecoder(source.encoding)().decode(head)
            content = head + stream.read(limits.LONGEST_ROW + 1 - len(head)) if is_text else b""
            if len(content) > limits.LONGEST_ROW:
                raise past_limit(source.name, f"as one row, it is over {limits.in_mib(limits.LONGEST_ROW)}")
            return content.decode(source.encoding) if is_text else None
        except UnicodeError:
            # A note in another encoding must not pass for an image.
            if suffix(unpacked_name(source.path)) in (".txt", ".text", ".md") or min(head) >= ord("\t"):
                raise source.wrong_encoding() from None
            return None

"""What decoding gives: hashes, skips, and text in pieces that are quick to match and know where they lie.

Workers load this and no decoder, which halves the time that they take to start.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from datamgr.leaks.decode.folding import CELL_BREAK

PIECE_SIZE = 1 << 18
OVERLAP = 2000  # holds any passage that is only just long enough, however it is escaped or indented


class Location(NamedTuple):
    line: int | None = None
    cell: str | None = None


class Piece(NamedTuple):
    text: str
    kind: Literal["lines", "notebook", "page", "sheet", "columns", "strings"] = "lines"
    label: str = ""
    first_line: int = 1
    lead: str = ""  # the end of the piece before, so that a passage cut in two is still found

    def locate(self, line: int, cell: int) -> Location:
        """Cells go by position: a sheet's or column's name may itself be content."""
        line += self.first_line
        if self.kind == "sheet":
            return Location(cell=f"{self.label}, cell {_column_letters(cell)}{line}")
        if self.kind == "columns":
            return Location(cell=f"row {line}, column {cell + 1}")
        if self.kind == "strings":
            return Location(cell="its plain strings")
        if self.kind in ("notebook", "page"):
            return Location(cell=f"{self.label}, line {line}")
        return Location(line=line)


Members = tuple[str, ...]  # the way to a file through the archives that hold it


class Text(NamedTuple):
    members: Members
    piece: Piece


class Skip(NamedTuple):
    members: Members
    reason: str
    may_hide_text: bool = True


class Hashed(NamedTuple):
    members: Members
    sha256: str
    size: int
    borrowed: bool = False  # of a file that this one only shows or points to


Event = Text | Skip | Hashed


class Unreadable(Exception):
    """Its message is the reason to show, and never holds content."""


class NoText(Unreadable):
    """What was left unread is images, weights or the like, in which there is no text to miss."""


def _column_letters(number: int) -> str:
    return ("" if number < 26 else _column_letters(number // 26 - 1)) + chr(ord("A") + number % 26)


def cut(chunks: Iterable[str], like: Piece | None = None) -> Iterator[Piece]:
    piece, rest = like or Piece(""), ""
    for chunk in chunks:
        rest, start = rest + chunk, 0
        while len(rest) - start > PIECE_SIZE:
            end = _cut_point(rest, start + PIECE_SIZE)
            text, start = rest[start:end], end
            yield piece._replace(text=text)
            piece = piece._replace(first_line=piece.first_line + text.count("\n"), lead=text[-OVERLAP:])
        rest = rest[start:]
    if rest:
        yield piece._replace(text=rest)


def _cut_point(text: str, limit: int) -> int:
    """Best between lines, and never within an escape."""
    for mark in "\n, ":
        if (found := text.rfind(mark, limit - PIECE_SIZE // 2, limit)) >= 0:
            return found + 1
    escape = text.rfind("\\", limit - 8, limit)
    return limit if escape < 0 else escape


def table_pieces(rows: Iterable[Iterable[object]], like: Piece) -> Iterator[Piece]:
    """A line for each row, so that a position in the text gives the cell."""
    lines: list[str] = []
    size = 0
    for values in rows:
        row = [value if type(value) is str else "\t".join(leaves(value)) for value in values]
        line = CELL_BREAK.join(row)
        if line.count(CELL_BREAK) >= len(row):
            line = CELL_BREAK.join(cell.replace(CELL_BREAK, "\t") for cell in row)
        lines.append(line.replace("\n", "\t"))
        size += len(line) + 1
        if size >= PIECE_SIZE:
            text = "\n".join(lines) + "\n"
            yield like._replace(text=text)
            like = like._replace(first_line=like.first_line + len(lines), lead=text[-OVERLAP:])
            lines, size = [], 0
    if lines:
        yield like._replace(text="\n".join(lines))


def leaves(value: object) -> Iterator[str]:
    """The cells of a value that may be nested. Keys are structure, not content."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, Mapping):
            pending.extend(reversed(list(item.values())))
        elif isinstance(item, list | tuple):
            pending.extend(reversed(item))
        elif isinstance(item, bytes):
            yield item.decode(errors="ignore") if b"\0" not in item else ""
        elif isinstance(item, float) and item.is_integer():
            yield str(int(item))  # spreadsheets and dataframes turn ids into floats
        elif item is not None:
            yield str(item)

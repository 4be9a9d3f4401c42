"""Step through a JSON text of any size, decoding one value at a time.

The json module does the decoding, because datasets written from Python hold NaN and long integers, which the
streaming parsers reject.
"""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from datamgr.formats import limits
from datamgr.formats.errors import FormatError, cut_short, past_limit

CHUNK = 256 << 10

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_LAST_TOKEN = re.compile(r"[\w.+-]{0,9}\s*", re.ASCII)
_LONGEST_TOKEN = 16  # a number, word or escape this near the buffer's end may go on beyond it
_CAUSES = {
    "a comma with nothing after it": r",\s*[]}]",
    "a comment": r",?(//|/\*|#)",
    "single or curly quotes": r",?['“”‘’]",
    "Python's True, False or None": r",?(True|False|None)\b",
    "a raw tab or line end in a string": r"[\t\r\n]",
}
_ROWS_INSIDE = "(if the rows are inside it, set `rows_at` in the recipe's table)"
_decode = json.JSONDecoder().raw_decode


class Cursor:
    def __init__(self, text: IO[str], name: str) -> None:
        self._text, self._name = text, name
        self._buffer, self._at, self._ended = "", 0, False
        self._lines_before = self._characters_before = 0

    @property
    def position(self) -> int:
        return self._characters_before + self._at

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if self._ended:
                return ""
            self._fill()
        self._at = found.start()
        return found[0]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                at_end = error.msg.startswith("Unterminated") or self._is_near_end(error.pos)
                if self._ended or not at_end:
                    raise self._error_at(error.pos, error.msg.startswith("Unterminated")) from None
            except RecursionError:
                raise self._too_deep() from None
            except ValueError:
                raise past_limit(self._name, "it has a number with thousands of digits") from None
            else:
                if self._ended or not self._is_near_end(end):
                    self._check_depth(value, end)
                    self._at = end
                    return value
            self._fill()

    def skip(self, levels: int = 2) -> None:
        """Pass over a value, which may be far longer than a row."""
        if not levels or (opening := self.peek()) not in ("[", "{"):
            self.value()
            return
        for _ in self.items() if opening == "[" else self.entries():
            self.skip(0 if opening == "[" else levels - 1)

    def items(self) -> Iterator[None]:
        """Stop before each item of an array, for the caller to read it."""
        return self._parts("[", "]")

    def entries(self) -> Iterator[str]:
        """Give each key of an object, and stop before its value for the caller to read it."""
        for _ in self._parts("{", "}"):
            if self.peek() != '"':
                raise self.syntax_error()
            key = self.value()
            self._expect(":")
            yield key

    def syntax_error(self) -> FormatError:
        return self._error_at(self._at, False)

    def _parts(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._at += 1
                yield
        self._expect(closing)

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise self.syntax_error()
        self._at += 1

    def _is_near_end(self, position: int) -> bool:
        return position + _LONGEST_TOKEN > len(self._buffer)

    def _fill(self) -> None:
        self._lines_before += self._buffer.count("\n", 0, self._at)
        self._characters_before += self._at
        kept, self._at = self._buffer[self._at :], 0
        room = limits.LONGEST_ROW + _LONGEST_TOKEN - len(kept)
        if room <= 0:
            raise past_limit(
                self._name, f"a row {_ROWS_INSIDE} is over {limits.in_mib(limits.LONGEST_ROW)} long"
            )
        more = self._text.read(min(room, max(CHUNK, len(kept))))
        self._buffer, self._ended = kept + more, not more
        if len(kept) > limits.MIB and sum(map(self._buffer.count, ",[{")) > limits.MOST_VALUES:
            raise past_limit(self._name, f"a row {_ROWS_INSIDE} has over {limits.MOST_VALUES:,} values")

    def _check_depth(self, value: Any, end: int) -> None:
        text = self._buffer[self._at : end]
        if text.count("[") + text.count("{") < limits.DEEPEST:
            return
        level = [value]
        for _ in range(limits.DEEPEST + 1):
            if not (containers := [part for part in level if type(part) in (dict, list)]):
                return
            level = [
                inner for part in containers for inner in (part.values() if type(part) is dict else part)
            ]
        raise self._too_deep()

    def _too_deep(self) -> FormatError:
        return past_limit(self._name, f"its values are nested over {limits.DEEPEST} deep")

    def _error_at(self, position: int, in_string: bool) -> FormatError:
        line = self._lines_before + self._buffer.count("\n", 0, position) + 1
        if self._ended and (in_string or _LAST_TOKEN.fullmatch(self._buffer, position)):
            return cut_short(self._name, f"its JSON stops unfinished at line {line}")
        ahead = self._buffer[position : position + _LONGEST_TOKEN * 4]
        if self._buffer[max(position - _LONGEST_TOKEN * 4, 0) : position].rstrip().endswith(","):
            ahead = "," + ahead
        cause = next((f": it has {cause}" for cause, sign in _CAUSES.items() if re.match(sign, ahead)), "")
        return FormatError(
            f"{self._name} is not valid JSON at line {line}{cause}. "
            "Mend it or get a fresh copy; if it is not JSON, set `format` in the recipe's table."
        )

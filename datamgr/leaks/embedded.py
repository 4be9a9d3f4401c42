"""Files that travel inside text, as the Base64 `data:` links of notebooks and pages."""

import base64
import binascii
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

LONGEST_LINK = 128 << 20
PICTURES = ("image/", "audio/", "video/", "font/", "application/font", "application/x-font")

# An f-string that was given bytes writes b'...'.
_START = re.compile(r"base64,(?:\\n|\s)*+(?:b(?:\\*'|&#39;|&#x27;))?")
_KIND = re.compile(r"data:([^\s;,]*)(?:;[^;,]*)*; ?\Z")
_LONGEST_KIND = 200
# As addresses, HTML templates and some JSON writers escape them.
_PLUS, _SLASH = r"%2[Bb]|&#43;|&#x2[Bb];|\\+u002[Bb]", r"%2[Ff]|&#47;|&#x2[Ff];|\\+u002[Ff]"
_ESCAPED = rf"\\+/|{_PLUS}|{_SLASH}"
_DIGIT = rf"(?:[\w+/-]|{_ESCAPED})"
_BREAK = r"""(?:\\+n(?:",\s*")?|\n)[ \t]*+"""  # within JSON too, where a notebook lists its lines
_PAYLOAD = re.compile(rf"(?:{_DIGIT}{{60,76}}+{_BREAK})*+(?:[\w+/-]++|{_ESCAPED})*+", re.ASCII)
_MAY_GO_ON = re.compile(r'[\w+/\\%&#;",\s-]*+', re.ASCII)


class Embedded(NamedTuple):
    name: str  # by position, since the name that it was given may be content
    data: bytes | None  # None if it is damaged or too large
    is_picture: bool = False


def embedded(name: str, kind: str, payload: str) -> Embedded:
    digits = re.sub(_BREAK, "", payload)
    if any(mark in digits for mark in "%&\\"):
        digits = re.sub(_SLASH, "/", re.sub(_PLUS, "+", digits))
    try:
        data = base64.urlsafe_b64decode(digits.encode(errors="ignore") + b"==")
    except binascii.Error:  # cut short, as a log or a dataframe shows it
        data = base64.urlsafe_b64decode(re.sub(r"[^A-Za-z0-9+/_-]", "", digits)[:-1] + "==")
    return Embedded(name, data, kind.lower().startswith(PICTURES) and "svg" not in kind)


class Links:
    """Watches text go by, and keeps the files that it finds until they are taken."""

    def __init__(self) -> None:
        self._found: list[Embedded] = []
        self._count = 0

    def watch(self, chunks: Iterable[str]) -> Iterator[str]:
        waiting, size, is_open = [""], 0, False
        for chunk in chunks:
            waiting.append(chunk)
            size += len(chunk)
            if not (is_open and _MAY_GO_ON.fullmatch(chunk)):
                rest, is_open = self._read("".join(waiting), last=False)
                waiting, size = [rest], len(rest)
            elif size > LONGEST_LINK:
                self._found.append(Embedded(self._next_name(), None))
                waiting, size, is_open = [""], 0, False
            yield chunk
        self._read("".join(waiting), last=True)

    def within(self, text: str) -> list[Embedded]:
        """For text that ends where a cell does, and so cuts no link."""
        self._read(text, last=True)
        return self.take()

    def take(self) -> list[Embedded]:
        found, self._found = self._found, []
        return found

    def _read(self, text: str, last: bool) -> tuple[str, bool]:
        """Gives what the next chunk may complete, and whether that is a link under way."""
        end = 0
        for start in _START.finditer(text):
            kind = _KIND.search(text, max(start.start() - _LONGEST_KIND, end), start.start())
            if kind and (payload := _PAYLOAD.match(text, start.end())):
                if not last and _MAY_GO_ON.fullmatch(text, payload.end()):
                    return text[kind.start() :], True
                end = payload.end()
                if len(payload[0]) >= 16:  # less is the code that makes a link
                    self._found.append(embedded(self._next_name(), kind[1], payload[0]))
        return text[max(len(text) - _LONGEST_KIND - 8, end) :], False

    def _next_name(self) -> str:
        self._count += 1
        return f"data link {self._count}"

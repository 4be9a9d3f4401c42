"""Files that travel inside text: in `data:` links, bare as in mail and logs, or behind a Git LFS pointer."""

import base64
import binascii
import heapq
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from datamgr.formats.known import POINTER, by_magic
from datamgr.leaks.decode.binaries import UTF16_MARKS, has_no_text

LONGEST_LINK = 128 << 20
PICTURES = ("image/", "audio/", "video/", "font/", "application/font", "application/x-font")
SHOWN = (*PICTURES, "application/pdf")  # what a notebook's own reader decodes, since it knows the cell

# It begins with a literal, which makes the search quick. An f-string that was given bytes writes b'...'.
_START = re.compile(r"64(?<=(?i:base64))(?:,|%2[Cc])(?:\\n|\s)*+(?:b(?:\\*'|&#39;|&#x27;))?")
_KIND = re.compile(r"data(?::|%3A)([^\s;,]*)(?:;[^;,]*)*(?:; ?|%3B)base\Z", re.IGNORECASE)
_LONGEST_KIND = 400  # or a mail's headers
# As addresses, HTML templates and some JSON writers escape them.
_PLUS, _SLASH = r"%2[Bb]|&#43;|&#x2[Bb];|\\+u002[Bb]", r"%2[Ff]|&#47;|&#x2[Ff];|\\+u002[Ff]"
_ESCAPED = rf"\\+/|{_PLUS}|{_SLASH}"
_DIGIT = rf"(?:[\w+/-]|{_ESCAPED})"
# As JSON, a notebook's list of lines, YAML, XML and a quoted mail have it. In a cell it has become a tab.
_BREAK = r"""(?:(?:\\+[rn](?:",\s*")?|\\?[\r\n\t]|&#(?:1[03]|x[ADad]);)[ >]*+){1,8}+"""
# A line too long to be wrapped is another value, as where a hash comes before it.
_LINES = rf"(?:{_DIGIT}{{60,80}}+{_BREAK}(?![\w+/-]{{81}}))*+"
_PAYLOAD = re.compile(rf"{_LINES}(?:[\w+/-]++|{_ESCAPED})*+", re.ASCII)
_ANY_BREAK = re.compile(_BREAK)
_MAY_GO_ON = re.compile(r'[\w+/\\%&#;",>\s-]*+', re.ASCII)

_AS_A = bytes(65 if re.match(rb"[\w+/-]", bytes([byte])) else 32 for byte in range(256))
_ESCAPES = (b"\\/", b"%2B", b"%2F", b"\\u002B")
_LINE = b"A" * 60  # Base64 is wrapped at no fewer characters
_SHORTEST_BARE = 80  # digits; fewer hold neither a passage nor a file that counts
_PREVIEW = 800  # digits, which reach a tar's or a DICOM file's mark
_HEX = re.compile("[0-9A-Fa-f]*")
_CONTROLS = bytes([*range(9), *range(14, 27)])
_IN_MAIL = re.compile(r"Content-Transfer-Encoding: *base64", re.IGNORECASE)
_HEADERS_END = re.compile(r"\n[ >]*\r?\n[ >]*\Z")
_OUTPUT = re.compile(rf'"(?:{"|".join(SHOWN)})[\w.+-]*":[\s\[]*"\Z')

SMALLEST_POINTER, LARGEST_POINTER = 120, 1024
_FIELDS = re.compile(rb"^oid sha256:([0-9a-f]{64})\s+size (\d{1,20})", re.MULTILINE)


class Embedded(NamedTuple):
    name: str  # by position, since the name that it was given may be content
    data: bytes | None  # None if it is damaged or too large
    is_picture: bool = False
    is_guess: bool = False  # nothing but its looks says that it is a file


def embedded(name: str, kind: str, payload: str) -> Embedded:
    kind = kind.lower().replace("%2f", "/")
    return Embedded(name, _from_base64(_digits(payload)), kind.startswith(PICTURES) and "svg" not in kind)


def _digits(payload: str) -> str:
    digits = _ANY_BREAK.sub("", payload)
    if any(mark in digits for mark in "%&\\"):
        digits = re.sub(_SLASH, "/", re.sub(_PLUS, "+", digits)).replace("\\", "")
    return digits


def _from_base64(digits: str) -> bytes:
    try:
        return base64.urlsafe_b64decode(digits.encode(errors="ignore") + b"==")
    except binascii.Error:  # cut short, as a log or a dataframe shows it
        return base64.urlsafe_b64decode(re.sub(r"[^A-Za-z0-9+/_-]", "", digits)[:-1] + "==")


def _from_hex(digits: str) -> bytes:
    length = found.end() if (found := _HEX.match(digits)) else 0
    return bytes.fromhex(digits[: length - length % 2])


def _guess(payload: str) -> bytes | None:
    """None for a hash, a key or a gene. An escape or a prefix before it may put the digits out of step."""
    preview = _digits(payload[:_PREVIEW])
    decode = _from_hex if _HEX.fullmatch(preview, 3, _SHORTEST_BARE) else _from_base64
    for skipped in range(4):
        if _is_a_file(decode(preview[skipped:] + "AA")[:-2]):  # with those, any length decodes
            return decode(_digits(payload)[skipped:])
    return None


def _is_a_file(head: bytes) -> bool:
    start = head[:120]
    is_text = len(start.decode(errors="ignore").encode().translate(None, _CONTROLS)) > 0.88 * len(start)
    return len(head) > 30 and (is_text or head.startswith(UTF16_MARKS) or bool(by_magic(head)))


def _bare_runs(text: str) -> Iterator[tuple[int, bool]]:
    """Where each long run of Base64 digits begins. A pattern would take longer than the rest of the scan."""
    raw = text.encode("ascii", "replace")
    if len(raw) > 4096 and _has_only_short_words(raw):  # for less, numpy takes longer than it saves
        return
    for escape in _ESCAPES:
        raw = raw.replace(escape, b"/" * len(escape))
    marks, at = raw.translate(_AS_A), 0
    while at >= 0 and (at := marks.find(_LINE, at)) >= 0:
        if not text.startswith(("----", "____"), at):
            yield at, False
        at = marks.find(b" ", at)


def _has_only_short_words(raw: bytes) -> bool:
    """Eight bytes at a time. A line of Base64 fills six such steps with no space and nothing beyond ASCII."""
    codes = np.frombuffer(raw, np.uint8, len(raw) - len(raw) % 8)
    gaps = ((codes <= ord(" ")) | (codes == ord("?"))).view(np.uint64) != 0
    return bytes(6) not in gaps.tobytes()


class EmbeddedFinder:
    """Watches text go by, and keeps the files that it finds until they are taken."""

    def __init__(self, in_notebook: bool = False) -> None:
        self._in_notebook = in_notebook
        self._found: list[Embedded] = []
        self._count = 0

    def watch(self, chunks: Iterable[str]) -> Iterator[str]:
        waiting, size, is_open = [""], 0, False
        for chunk in chunks:
            waiting.append(chunk)
            size += len(chunk)
            if size > LONGEST_LINK or not (is_open and _MAY_GO_ON.fullmatch(chunk)):
                rest, is_open = self._read("".join(waiting), last=False)
                if len(rest) > LONGEST_LINK:
                    self._found.append(Embedded(self._next_name(), None))
                    rest, is_open = "", False
                waiting, size = [rest], len(rest)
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
        """Gives what the next chunk may complete, and whether that is a file under way."""
        end = 0
        for at, is_link in heapq.merge(((m.start(), True) for m in _START.finditer(text)), _bare_runs(text)):
            if at < end:
                continue
            lead = max(at - _LONGEST_KIND, end)
            link = _START.match(text, at) if is_link else None
            kind = link and _KIND.search(text, lead, at)
            if (link and not kind) or not (payload := _PAYLOAD.match(text, link.end() if link else at)):
                continue
            near_end = len(text) - payload.end() < _LONGEST_KIND
            if not last and near_end and _MAY_GO_ON.fullmatch(text, payload.end()):
                if kind or len(payload[0]) < _PREVIEW:
                    return text[lead:], bool(kind)
                if _IN_MAIL.search(text, lead, at) or _guess(payload[0][:_PREVIEW]):
                    return text[lead:], True
            end = payload.end()
            if kind:
                if len(payload[0]) >= 16:  # less is the code that makes a link
                    self._found.append(embedded(self._next_name(), kind[1], payload[0]))
            elif len(payload[0]) >= _SHORTEST_BARE:
                self._keep_bare(payload[0], text[lead:at])
        return text[max(len(text) - _LONGEST_KIND - len(_LINE), end) :], False

    def _keep_bare(self, payload: str, lead: str) -> None:
        if self._in_notebook and _OUTPUT.search(lead):
            return
        is_guess = not (_IN_MAIL.search(lead) and _HEADERS_END.search(lead))
        if data := _guess(payload) if is_guess else _from_base64(_digits(payload)):
            is_picture = has_no_text(by_magic(data))
            self._found.append(Embedded(self._next_name("encoded file"), data, is_picture, is_guess))

    def _next_name(self, what: str = "data link") -> str:
        self._count += 1
        return f"{what} {self._count}"


class Pointer(NamedTuple):
    sha256: str
    size: int


def pointer_in(head: bytes) -> Pointer | None:
    """With Git LFS a commit holds a pointer, and a push sends the file that it stands for."""
    found = _FIELDS.search(head) if by_magic(head) is POINTER else None
    return Pointer(found[1].decode(), int(found[2])) if found else None

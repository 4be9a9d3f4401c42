"""Take off what HTTP and the APIs wrap round a request's content. The scan's engine reads what is left."""

import base64
import binascii
import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from email import message_from_bytes, message_from_string
from itertools import pairwise
from typing import NamedTuple, cast
from urllib.parse import unquote_to_bytes

import h11

from datamgr.guarding.wire import Headers

LARGEST_BODY = 256 << 20  # as sent, and once decompressed; a file for OpenAI's batch API may have 200 MB
DEEPEST = 8

_DATA_ADDRESS = re.compile(rb"data:([\w.+/-]*(?:;[\w.+=-]+)*),((?:[\w%+/=.~!*'()-]|\\/)+)")
_BASE64 = re.compile(r"[A-Za-z0-9+/_\r\n-]{64,}+={0,2}\s*")
_MIXED = re.compile(r"(?=[^a-z]*[a-z])(?=[^A-Z]*[A-Z])(?!(?i:[ACGTN\s])*+\Z)")  # no hash, gene or protein
_DIGITS = bytes(65 if re.match(rb"[A-Za-z0-9+/]", bytes([byte])) else 32 for byte in range(256))
_LINE = 60  # Base64 is wrapped at no fewer characters
_RUN = re.compile(rb"(?<![A-Za-z0-9+/])(?:[A-Za-z0-9+/]{%d,}+\r?\n?)++[A-Za-z0-9+/]*+" % _LINE)
_LINKED = re.compile(rb"[\w+/-]{16}")  # less is a prompt about the code that makes a `data:` address
_SURELY_A_FILE = 1024  # characters of Base64, under any name
_FILE_FIELD = re.compile(r"data|bytes|content|sample|image|audio|file|b64|base64", re.I)
# What a service gave the program, to be handed back.
_OPAQUE_FIELD = re.compile(r"signature|encrypted|redacted|token|cursor", re.I)
_TOKEN_FIELD = re.compile(r"inputs?|prompt|tokens|\w*(input|token)_ids")
_FEWEST_TOKENS = 16
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_SMALL_FIELD = 4096


class Unreadable(Exception):
    """Its message is the reason to show. The engine's own would import numpy before every run."""


@dataclass
class Message:
    method: bytes = b"POST"
    target: bytes = field(default=b"", repr=False)
    headers: Headers = field(default_factory=list, repr=False)
    body: bytes = field(default=b"", repr=False)
    unheld: str | None = None  # why the body is not all here

    def header(self, name: bytes) -> str:
        return b",".join([value for key, value in self.headers if key.lower() == name]).decode("latin-1")


class Part(NamedTuple):
    data: bytes
    name: str = "part.json"  # the engine then also knows a table that is written by column
    must_read: bool = True  # False for a second look at something, or a guess


def parts_of(message: Message) -> Iterator[Part | Unreadable]:
    values = (value for name, value in message.headers if name.lower() != b"content-length")
    yield _as_text(unquote_to_bytes(b"\n".join([message.target, *values])))
    yield from _form(message.target.partition(b"?")[2], 0)
    if message.header(b"upgrade"):
        yield Unreadable("a WebSocket, or another change of protocol")
    if not message.body or message.unheld:
        return
    body = message.body
    try:
        for coding in reversed(message.header(b"content-encoding").lower().replace(",", " ").split()):
            body = _decompressed(body, coding)
    except Unreadable as error:
        yield _as_text(body)
        yield error
    else:
        yield from _typed(body, message.header(b"content-type"), "", 0)


def _as_text(data: bytes) -> Part:
    return Part(b"\n" + data.replace(b"\0", b" "), "text", must_read=False)


def _decompressed(body: bytes, coding: str) -> bytes:
    try:
        if coding in ("gzip", "x-gzip"):
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(LARGEST_BODY + 1)
        elif coding == "deflate":
            inflater = zlib.decompressobj(15 if body[0] & 15 == 8 else -15)  # sent with or without its header
            body = inflater.decompress(body, LARGEST_BODY + 1) + inflater.unused_data
        elif coding in ("br", "zstd"):
            import pyarrow

            with pyarrow.input_stream(memoryview(body), "brotli" if coding == "br" else coding) as stream:
                body = stream.read(LARGEST_BODY + 1)
        elif coding == "aws-chunked":
            body = _unchunked(body)
        elif coding not in ("identity", "utf-8"):
            raise Unreadable("compressed in a way that is not known")
    except (OSError, EOFError, ValueError, IndexError, zlib.error, h11.ProtocolError):
        raise Unreadable("compressed, and damaged") from None
    if len(body) > LARGEST_BODY:
        raise Unreadable(f"over {LARGEST_BODY >> 20} MiB once decompressed")
    return body


def _unchunked(body: bytes) -> bytes:
    """S3's chunks are HTTP's own, inside the body."""
    reader = h11.Connection(h11.SERVER)
    for data in (b"PUT / HTTP/1.1\r\nHost: s3\r\nTransfer-Encoding: chunked\r\n\r\n", body, b""):
        reader.receive_data(data)
    reader.next_event()
    chunks = []
    while isinstance(event := reader.next_event(), h11.Data):
        chunks.append(event.data)
    return b"".join([*chunks, reader.trailing_data[0]])


def _typed(data: bytes, kind: str, name: str, depth: int) -> Iterator[Part | Unreadable]:
    if kind.lower().startswith("multipart/"):
        yield from _multipart(data, kind, depth)
        return
    # curl calls every body a form, so it is read as it stands too.
    yield from _content(Part(data, name) if name else Part(data), depth)
    if kind.lower().startswith("application/x-www-form-urlencoded"):
        yield from _form(data, depth)


def _multipart(data: bytes, kind: str, depth: int) -> Iterator[Part | Unreadable]:
    """Split here, since `email` takes eleven times a form's size to parse it."""
    boundary = b"--" + message_from_string(f"Content-Type: {kind}").get_boundary("").encode("latin-1")
    starts = [found.start() for found in re.finditer(re.escape(boundary), data)] if len(boundary) > 2 else []
    if depth > DEEPEST or len(starts) < 2 or not data.startswith(b"--", starts[-1] + len(boundary)):
        yield _as_text(data)
        yield Unreadable("a damaged multipart form")
        return
    small = [data[: starts[0]], data[starts[-1] :]]  # for file names, and a row that is spread over fields
    for start, end in pairwise(starts):
        gap = _BLANK_LINE.search(data, start, end)
        small.append(data[start : end if not gap or end - start < _SMALL_FIELD else gap.end()])
        if not gap:
            continue
        head = message_from_bytes(data[start + len(boundary) : gap.end()].lstrip())
        content = data[gap.end() : end - 1 - data.endswith(b"\r\n", 0, end)]
        if head["content-transfer-encoding"] not in (None, "binary", "8bit", "7bit"):
            head.set_payload(content.decode("ascii", "surrogateescape"))
            content = cast(bytes, head.get_payload(decode=True))
        if head.get_content_maintype() == "multipart":
            yield from _multipart(content, str(head["content-type"]), depth + 1)
        elif content:
            yield from _content(Part(content, head.get_filename() or "part.json"), depth + 1)
    yield _as_text(b"".join(small))


def _form(data: bytes, depth: int) -> Iterator[Part | Unreadable]:
    if not data:
        return
    fields = [unquote_to_bytes(one.replace(b"+", b" ")) for one in data.split(b"&")]
    yield _as_text(b"\t".join(fields))
    for name, _, value in (one.partition(b"=") for one in fields):
        yield from _within(value, depth)
        yield from _encoded(name.decode("latin-1"), value.decode("latin-1"), depth)


def _content(part: Part, depth: int) -> Iterator[Part | Unreadable]:
    if depth > DEEPEST:
        yield Unreadable(f"encoded over {DEEPEST} deep")
        return
    yield part
    yield from _within(part.data, depth)


def _within(data: bytes, depth: int) -> Iterator[Part | Unreadable]:
    """Files that travel inside text."""
    for kind, payload in _DATA_ADDRESS.findall(data):
        content: bytes | None = unquote_to_bytes(payload.replace(b"\\/", b"/"))
        if content and kind.endswith(b";base64") and _LINKED.match(content):
            content = _from_base64(content)
            yield from _content(Part(content), depth + 1) if content else [Unreadable("damaged Base64")]
        elif content:
            yield _as_text(content)
    try:
        yield from _values(data, depth)
    except RecursionError:
        yield Unreadable("JSON that is nested too deeply")


def _values(data: object, depth: int) -> Iterator[Part | Unreadable]:
    pending: list[tuple[str, object]] = [("", data)]
    while pending:
        name, value = pending.pop()
        if isinstance(value, bytes):  # text, which is JSON in its turn in a tool's arguments and results
            for one in documents(value):
                yield from _amid_text(name, one, depth) if isinstance(one, bytes) else _values(one, depth)
        elif isinstance(value, str):
            if is_encoded := _BASE64.fullmatch(value):
                yield from _encoded(name, value, depth)
            # A word on a line above Base64 fits the alphabet, and puts the rest out of step.
            if len(value) >= _FEWEST_TOKENS and (not is_encoded or "\n" in value[:_LINE]):
                pending.append((name, value.encode(errors="replace")))
        elif isinstance(value, dict):
            if value.get("type") != "redacted_thinking":
                pending += [(_meaning(key, value), item) for key, item in value.items()]
        elif isinstance(value, list):
            numbers = len(value) >= _FEWEST_TOKENS and all(type(item) is int for item in value)
            if numbers and _TOKEN_FIELD.fullmatch(name):
                yield Unreadable("token ids in place of text")
            pending += [] if numbers else [(name, item) for item in value]


def _meaning(key: str, fields: dict[str, object]) -> str:
    """The name that says what a field holds."""
    if key == "content" and "role" in fields:  # a chat's message, where elsewhere it is a file
        return "text"
    if (
        key == "data" and "datatype" in fields and isinstance(fields[key], list)
    ):  # Triton's or KServe's tensor
        return str(fields.get("name", key))
    return key


def documents(data: bytes) -> Iterator[object]:
    """What is JSON or JSON Lines, one at a time to spare memory. Then the rest, as bytes."""
    if data[:64].lstrip(codecs.BOM_UTF8 + b" \t\r\n")[:1] not in (b"{", b"["):
        yield data
        return
    with suppress(ValueError):
        yield json.loads(data, strict=False)
        return
    rest = []
    for line in io.BytesIO(data):
        try:
            yield json.loads(line, strict=False)
        except ValueError:
            rest.append(line)
    yield b"".join(rest)


def _amid_text(name: str, text: bytes, depth: int) -> Iterator[Part | Unreadable]:
    """Base64 in a prompt, in XML or in a printed value. It is a guess, unless it is long and all there is."""
    if b"A" * _LINE not in text.translate(_DIGITS):  # far quicker than the pattern
        return
    for run in _RUN.finditer(text):
        digits = b"".join(run[0].split())
        if _MIXED.match(digits.decode()) and not text.endswith(b";base64,", 0, run.start()):
            # The word on the next line may have been taken for its end.
            content = _from_base64(digits[:-1] if len(digits) % 4 == 1 else digits)
            is_file = len(digits) >= _SURELY_A_FILE and len(text) - len(run[0]) <= len("b'=='\r\n")
            must_read = is_file and not _OPAQUE_FIELD.search(name)
            yield from _content(Part(content or b"", must_read=must_read), depth + 1)


def _encoded(name: str, value: str, depth: int) -> Iterator[Part | Unreadable]:
    """A field that is all Base64. A short one under an unknown name is more likely an id than a file."""
    if _BASE64.fullmatch(value) and _MIXED.match(value) and (content := _from_base64(value.encode())):
        is_file = len(value) >= _SURELY_A_FILE or _FILE_FIELD.search(name)
        # Words that are joined by dashes or line breaks fit the alphabet too.
        is_prose = 12 * sum(map(value.count, "-_\n")) > len(value)
        if len(value) < _SURELY_A_FILE:  # and so does a path, which has few capitals
            is_prose |= sum(map(str.islower, value)) > 5 * sum(map(str.isupper, value))
        must_read = bool(is_file) and not is_prose and not _OPAQUE_FIELD.search(name)
        with suppress(UnicodeDecodeError):  # the Hub is sent a file's start, which may end within a character
            content = codecs.getincrementaldecoder("utf-8")().decode(content).encode()
        yield from _content(Part(content, must_read=must_read), depth + 1)


def _from_base64(text: bytes) -> bytes | None:
    try:
        return base64.urlsafe_b64decode(text + b"==")
    except binascii.Error:
        return None

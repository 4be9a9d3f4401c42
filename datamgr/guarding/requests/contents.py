"""Take off what HTTP and the APIs wrap round a request's content. The scan's engine reads what is left.

It finds text in Base64 by itself. Base64 is decoded here only where it is surely a file, which must be read.
"""

import base64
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

Headers = list[tuple[bytes, bytes]]
LARGEST_BODY = 256 << 20  # as sent, and once decompressed; a file for OpenAI's batch API may have 200 MB
DEEPEST = 8

_BASE64 = re.compile(r"""(?:b')?([A-Za-z0-9+/_\r\n-]{64,})={0,2}'?\s*""")  # as Python prints bytes, too
_MIXED = re.compile(r"(?=[^a-z]*[a-z])(?=[^A-Z]*[A-Z])(?!(?i:[ACGTN\s])*+\Z)")  # no hash, gene or protein
_SURELY_A_FILE = 1024  # characters of Base64, under any name
_FILE_FIELD = re.compile(r"data|bytes|content|sample|image|audio|file|b64|base64", re.I)
# What a service gave the program, to be handed back.
_OPAQUE_FIELD = re.compile(r"signature|encrypted|redacted|token|cursor", re.I)
_TOKEN_FIELD = re.compile(r"inputs?|prompt|tokens|\w*(input|token)_ids")
_FEWEST_TOKENS = 16
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_SMALL_FIELD = 4096
_JSON = json.JSONDecoder(strict=False)
_LINE = re.compile(r".+")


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
    yield from _form(message.target.partition(b"?")[2])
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
        kind = message.header(b"content-type")
        yield from (
            _multipart(body, kind, 0) if kind.lower().startswith("multipart/") else _content(Part(body), 0)
        )
        # curl calls every body a form, so it has been read as it stands too.
        if kind.lower().startswith("application/x-www-form-urlencoded"):
            yield from _form(body)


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


def _form(data: bytes) -> Iterator[Part | Unreadable]:
    if not data:
        return
    fields = [unquote_to_bytes(one.replace(b"+", b" ")) for one in data.split(b"&")]
    yield _as_text(b"\t".join(fields))
    for name, _, value in (one.partition(b"=") for one in fields):
        yield from [Part(value)] if b";base64," in value else _files_in(name.decode("latin-1"), value, 0)


def _content(part: Part, depth: int) -> Iterator[Part | Unreadable]:
    if depth > DEEPEST:
        yield Unreadable(f"encoded over {DEEPEST} deep")
        return
    yield part
    try:
        yield from _files_in("", part.data, depth)
    except RecursionError:
        yield Unreadable("JSON that is nested too deeply")


def _files_in(name: str, value: object, depth: int) -> Iterator[Part | Unreadable]:
    """`name` is that of the field which has this value."""
    if isinstance(value, str | bytes) and len(value) >= _FEWEST_TOKENS:
        # Text may be JSON in its turn, as a tool's arguments and results are.
        for one in documents(value):
            yield from _encoded(name, one, depth) if isinstance(one, str) else _files_in(name, one, depth)
    elif isinstance(value, dict) and value.get("type") != "redacted_thinking":
        for key, item in value.items():
            yield from _files_in(_meaning(key, value), item, depth)
    elif isinstance(value, list):
        if len(value) < _FEWEST_TOKENS or not all(type(item) is int for item in value):
            for item in value:
                yield from _files_in(name, item, depth)
        elif _TOKEN_FIELD.fullmatch(name):
            yield Unreadable("token ids in place of text")


def _meaning(key: str, fields: dict[str, object]) -> str:
    """The name that says what a field holds."""
    if key == "content" and "role" in fields:  # a chat's message, where elsewhere it is a file
        return "text"
    if key == "data" and "datatype" in fields and isinstance(fields[key], list):  # a tensor, as Triton has it
        return str(fields.get("name", key))
    return key


def documents(text: str | bytes) -> Iterator[object]:
    """What is JSON or JSON Lines, one at a time to spare memory. Then the rest, as text."""
    text = text if isinstance(text, str) else text.decode("utf-8-sig", "replace")
    if text[:64].lstrip()[:1] not in ("{", "["):
        yield text
        return
    with suppress(ValueError):
        yield _JSON.decode(text)
        return
    rest = []
    for line in _LINE.finditer(text):
        try:
            yield _JSON.decode(line[0])
        except ValueError:
            rest.append(line[0])
    yield "\n".join(rest)


def _encoded(name: str, text: str, depth: int) -> Iterator[Part | Unreadable]:
    """A field that is all Base64. A short one under an unknown name is more likely an id than a file."""
    if not (found := _BASE64.fullmatch(text)) or not _MIXED.match(value := found[1]):
        return
    try:
        content = base64.urlsafe_b64decode(value + "==")
    except ValueError:  # a digit too many
        content = base64.urlsafe_b64decode(value.rstrip()[:-1] + "==")
    is_file = len(value) >= _SURELY_A_FILE or _FILE_FIELD.search(name)
    # Words that are joined by dashes or line breaks fit the alphabet too.
    is_prose = 12 * sum(map(value.count, "-_\n")) > len(value)
    if len(value) < _SURELY_A_FILE:  # and so does a path, which has few capitals
        is_prose |= sum(map(str.islower, value)) > 5 * sum(map(str.isupper, value))
    must_read = bool(is_file) and not is_prose and not _OPAQUE_FIELD.search(name)
    with suppress(UnicodeDecodeError):  # the Hub is sent a file's start, which may end within a character
        content = codecs.getincrementaldecoder("utf-8")().decode(content).encode()
    yield from _content(Part(content, must_read=must_read), depth + 1)

"""Whether a request only asks for something: all that may leave once guarded data has been read.

An address may name a file, a repository or a package. Any other may have only plain words and short numbers.
"""

import base64
import re
import zlib
from contextlib import suppress
from urllib.parse import parse_qsl, unquote, urlsplit

from datamgr.guarding.requests.contents import Message

_LONGEST_PATH = 600
_SEGMENT = re.compile(r"[\w.~@=:!/*-]*(\+[\w.~@=:!/*-]*){0,2}", re.ASCII)  # as in torch-2.1+cpu.whl
_PHRASE = re.compile(r"([a-z]+[_+-]){3,}[a-z]+", re.IGNORECASE)  # as in /wiki/Chest_pain_and_fever
_NAMES_A_PROJECT = re.compile(r"/(api/(models|datasets|spaces)|simple|pypi|repos)/")
_NAMES_A_FILE = re.compile(
    rf"{_NAMES_A_PROJECT.pattern}|/(resolve|raw|releases|archive|main|master|packages|info)/|/git-upload-pack$"
    r"|/files/\d+$|\.(whl|conda|zip|tar|t?gz|bz2|xz|zst|bin|pth?|ckpt|safetensors|h5|npz|gguf|onnx|model)$"
)
_NAME_OR_NUMBER = re.compile(r"([a-z]+[_+.:=-])?([A-Z][a-z]+([_+.-]?[A-Z][a-z]*)*|[A-Z]*-?\d{5,})")
_ENDING = re.compile(r"\.[a-z]{2,4}$")
# A date, as in a version or a signature, and a request's UUID would now and then be an id by chance.
_DATE = re.compile(r"\b20[0-3]\d[01]\d[0-3]\d\b")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_VALUE = re.compile(r"[\w.~@=:/+*-]{0,200}", re.ASCII)
# What hubs, package indexes, git and object stores ask by. `q`, `text` or `age` would carry data.
_KEY = re.compile(
    r"service|download|dl|raw|rev(ision)?|ref|branch|tag|version(id)?|v|format|alt|export|confirm|id|uuid|path"
    r"|filename|recursive|expand|blobs|full|securitystatus|limit|page|per_page|cursor|config|split|prefix"
    r"|delimiter|list-type|encoding-type|max-keys|(continuation-|page|access_)?token|partnumber|location"
    r"|generation|write|etag|(api-)?version|x-id|/.*",
    re.IGNORECASE,
)
_SIGNATURE = re.compile(r"(x-\w+-)?signature|sig", re.IGNORECASE)
_HEADER_WITH_SPACES = re.compile(
    rb"user-agent|accept(-\w+)?|authorization|cookie|range|if-[\w-]+|cache-control|connection|te|date"
    rb"|content-type|amz-sdk-request|x-(amz|goog|ms)-[\w-]+|x-stainless-[\w-]+",
    re.IGNORECASE,
)
_HEADER_VALUE = re.compile(rb"[\w.~@=:/+*;-]{0,300}")
_GIT_LINE = re.compile(
    rb"((want|have|shallow) [0-9a-f]{40,64}( +[\w-]+(=\S+)?)*|[a-z-]{4,16}(=\S+)?"
    rb"|(ref-prefix|want-ref|filter|deepen(-\w+)?|packfile-uris) \S+)?\n?"
)
_LFS_WORDS = re.compile(
    rb'"(operation|objects|oid|size|transfers|ref|name|hash_algo|download|sha256|basic|ssh|lfs-standalone-file'
    rb'|refs/[\w./-]+|HEAD|[0-9a-f]{40,64})"|(?<="size":) ?\d+|[][{}:,\s]'
)
_LONGEST_FETCH = 4 << 20
_WORDS = re.compile(rb"[ -~]*[a-zA-Z]{2} [ -~]*[a-zA-Z]{2}[ -~]*")


def is_download(message: Message, given_by_a_server: bool = False) -> bool:
    """An address that a server gave, in a redirect, carries nothing of the program's."""
    if message.header(b"upgrade") or message.unheld:
        return False
    for name, value in message.headers:
        if not (_HEADER_WITH_SPACES.fullmatch(name) or _HEADER_VALUE.fullmatch(value)):
            return False
    address = urlsplit(message.target.decode("latin-1"))
    if not (given_by_a_server or (_is_a_name(address.path) and _only_selects(address.query))):
        return False
    if not given_by_a_server and any(map(_NAME_OR_NUMBER.fullmatch, free_words(message))):
        return False
    if message.method in (b"GET", b"HEAD"):
        return not message.body
    if message.method != b"POST" or len(message.body) > _LONGEST_FETCH:
        return False
    if address.path.endswith("/info/lfs/objects/batch"):
        return b'"download"' in message.body and not _LFS_WORDS.sub(b"", message.body)
    return address.path.endswith("/git-upload-pack") and _is_git_fetch(message)


def chosen_text(message: Message) -> str:
    """What the program has chosen of a download's address and headers."""
    values = (value for name, value in message.headers if not _HEADER_WITH_SPACES.fullmatch(name))
    headers = _UUID.sub("", b"\n".join(values).decode("latin-1"))
    return _DATE.sub("", f"{unquote(message.target)}\n{headers}")


def free_words(message: Message) -> list[str]:
    """The parts of an address that names no file or project."""
    address = urlsplit(message.target.decode("latin-1"))
    if _NAMES_A_FILE.search(address.path) or _is_signed(address.query):
        return []
    parts = [*unquote(address.path).split("/"), *(value for _, value in parse_qsl(address.query))]
    return [_ENDING.sub("", part) for part in parts if part not in ("True", "False")]


def _is_signed(query: str) -> bool:
    """Whoever keeps the file made such an address."""
    return any(_SIGNATURE.fullmatch(key) and len(value) >= 20 for key, value in parse_qsl(query))


def _is_a_name(path: str) -> bool:
    segments = list(map(unquote, path.split("/")))
    if _PHRASE.fullmatch(segments[-1]) and not _NAMES_A_PROJECT.search(path):
        return False
    return len(path) <= _LONGEST_PATH and all(_SEGMENT.fullmatch(s) and not _hides_words(s) for s in segments)


def _only_selects(query: str) -> bool:
    return _is_signed(query) or all(
        _KEY.fullmatch(key) and _is_a_name(key) and _VALUE.fullmatch(value) and not _hides_words(value)
        for key, value in parse_qsl(query, keep_blank_values=True)
    )


def _hides_words(text: str) -> bool:
    for decode in (bytes.fromhex, lambda digits: base64.urlsafe_b64decode(digits + "==")):
        with suppress(ValueError):
            if len(text) >= 12 and _WORDS.fullmatch(decode(text)):
                return True
    return False


def _is_git_fetch(message: Message) -> bool:
    """Each line of the body is a command, a capability, a ref or a commit's id."""
    body = message.body
    try:
        if message.header(b"content-encoding"):
            body = zlib.decompressobj(31).decompress(body, _LONGEST_FETCH)
        at = 0
        while at < len(body):
            length = max(int(body[at : at + 4], 16), 4)
            if not _GIT_LINE.fullmatch(body[at + 4 : at + length]):
                return False
            at += length
    except (ValueError, zlib.error):
        return False
    return True

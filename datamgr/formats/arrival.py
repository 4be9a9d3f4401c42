"""Tell from a file's first bytes that something other than the data arrived."""

import re
from pathlib import Path

from datamgr.formats.names import suffix

HEAD = 64 << 10
GZIP = (b"\x1f\x8b",)
ZIP = (b"PK\3\4", b"PK\5\6", b"PK\7\x08")
POINTER = "a Git LFS pointer, not the file that it stands for"

_POINTER = re.compile(rb"(\xef\xbb\xbf)?version https://(git-lfs|hawser)\.github\.com/spec/v1\s")
_PROLOGUE = re.compile(rb"(?:\xef\xbb\xbf|\s|<\?xml[^>]*>|<!--.*?-->)*+", re.DOTALL)
_PAGE = re.compile(rb"<(!doctype\s+html|html)[\s>]", re.IGNORECASE)
_PART_OF_PAGE = re.compile(rb"<(head|body|meta|script|title|h1|center|form)[\s>]", re.IGNORECASE)
_PAGE_SUFFIXES = (".html", ".htm", ".xhtml", ".shtml")
_MARKUP_SUFFIXES = (".xml", ".md", ".markdown", ".rst", ".vue", ".svg")

# The most telling first: nearly any page has a link to log in.
_PAGE_KINDS = {
    "a bot challenge": rb"just a moment|cf[-_]chl|verify (that )?you are (a )?human|checking your browser",
    "a quota or rate limit notice": rb"quota|too many (requests|users)|rate.limit",
    "a download confirmation": rb"virus scan warning|download anyway",
    "a login page": rb"type=[\"']?password|<(title|h1)[^<]*(log|sign).?(in|on)\b",
    "a CAPTCHA": rb"captcha",
    "an error page": rb"<(title|h1)[^<]*(not found|forbidden|denied|error|unavailable|\b[45]\d\d\b)",
    "a request to log in": rb"\b(log|sign).?in\b",
}
_MAGIC = {
    ".gz": ("gzip", GZIP),
    ".tgz": ("gzip", GZIP),
    ".zip": ("zip", ZIP),
    ".xlsx": ("xlsx", ZIP),
    ".xlsm": ("xlsx", ZIP),
    ".parquet": ("Parquet", (b"PAR1", b"PARE")),
    ".bz2": ("bzip2", (b"BZh",)),
    ".xz": ("xz", (b"\xfd7zXZ\0",)),
}
_OTHERS = {
    GZIP: "gzip data",
    ZIP: "a zip archive",
    (b"%PDF-",): "a PDF",
    (b"\xd0\xcf\x11\xe0",): "an old or password-protected Office file",
    (b"<?xml",): "an XML document",
    (b'{"',): "a JSON document",
}


def check_arrival(file: Path, name: str) -> str | None:
    """A phrase for what arrived in place of `name`, or None if nothing looks wrong."""
    with open(file, "rb", buffering=0) as stream:
        return describe(stream.read(HEAD), name)


def describe(head: bytes, name: str) -> str | None:
    ending = suffix(name)
    if _POINTER.match(head):
        return POINTER
    if ending not in _PAGE_SUFFIXES and _is_page(head, ending):
        lowered = head.lower()
        kind = next((kind for kind, signs in _PAGE_KINDS.items() if re.search(signs, lowered)), None)
        return f"an HTML page (it looks like {kind})" if kind else "an HTML page"
    if ending not in _MAGIC:
        return None
    expected, magic = _MAGIC[ending]
    if head.startswith(magic):
        return None
    if not head:
        return f"an empty file where {expected} was expected"
    other = next((what for start, what in _OTHERS.items() if head.startswith(start)), "something else")
    return f"{other} where {expected} was expected"


def _is_page(head: bytes, ending: str) -> bool:
    start = prologue.end() if (prologue := _PROLOGUE.match(head)) else 0
    if _PAGE.match(head, start):
        return True
    return ending not in _MARKUP_SUFFIXES and bool(_PART_OF_PAGE.match(head, start))

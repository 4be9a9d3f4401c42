"""Tell from a file's first bytes that something other than the data arrived."""

import io
import re
from pathlib import Path

from datamgr.catalog.globs import is_side_file
from datamgr.formats.archives.zips import is_last_of_split
from datamgr.formats.known import POINTERS, TAR, XLS, ZIP, by_magic, by_suffix, suffix

HEAD = 64 << 10

_PROLOGUE = re.compile(rb"(?:\xef\xbb\xbf|\s|<\?xml[^>]*>|<!--.*?-->)*+", re.DOTALL)
_PAGE = re.compile(rb"<(!doctype\s+html|html)[\s>]", re.IGNORECASE)
_PART_OF_PAGE = re.compile(rb"<(head|body|meta|script|title|h1|center|form)[\s>]", re.IGNORECASE)
_PAGE_SUFFIXES = (".html", ".htm", ".xhtml", ".shtml")
_MARKUP_SUFFIXES = (".xml", ".md", ".markdown", ".rst", ".vue", ".svg")

# The most specific first: nearly any page has a link to log in.
_PAGE_KINDS = {
    "a bot challenge": rb"just a moment|cf[-_]chl|verify (that )?you are (a )?human|checking your browser",
    "a quota or rate limit notice": rb"quota|too many (requests|users)|rate.limit",
    "a download confirmation": rb"virus scan warning|download anyway",
    "a login page": rb"type=[\"']?password|<(title|h1)[^<]*(log|sign).?(in|on)\b",
    "a CAPTCHA": rb"captcha",
    "an error page": rb"<(title|h1)[^<]*(not found|forbidden|denied|error|unavailable|\b[45]\d\d\b)",
    "a request to log in": rb"\b(log|sign).?in\b",
}


def check_arrival(file: Path | str, name: str, content: bytes | None = None) -> str | None:
    """A phrase for what arrived in place of `name`, or None if nothing looks wrong."""
    if is_side_file(name):
        return None
    with io.FileIO(file) if content is None else io.BytesIO(content) as stream:
        found = describe(stream.read(HEAD), name)
        return None if found and by_suffix(name) is ZIP and is_last_of_split(stream) else found


def describe(head: bytes, name: str) -> str | None:
    ending, expected, found = suffix(name), by_suffix(name), by_magic(head)
    if found and found.what in POINTERS:
        return found.what
    if ending not in _PAGE_SUFFIXES and _is_page(head, ending):
        lowered = head.lower()
        kind = next((kind for kind, signs in _PAGE_KINDS.items() if re.search(signs, lowered)), None)
        return f"an HTML page (it looks like {kind})" if kind else "an HTML page"
    if not expected or expected.text or (found and found.magic == expected.magic):
        return None
    if head and (expected is XLS or expected.extra):  # programs save text as .xls, and models as .sav
        return None
    if expected is TAR and (found.role if found and not found.text else b"\0" in head):
        return None  # it may be compressed, and the oldest kind of tar has no magic bytes
    unknown = "something else" if head else "an empty file"
    return f"{found.what if found else unknown} where {expected.name} was expected"


def _is_page(head: bytes, ending: str) -> bool:
    start = prologue.end() if (prologue := _PROLOGUE.match(head)) else 0
    if _PAGE.match(head, start):
        return True
    return ending not in _MARKUP_SUFFIXES and bool(_PART_OF_PAGE.match(head, start))

"""What a reply's headers say about which bytes it carries."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from datamgr.transfer.retrying import http_date

if TYPE_CHECKING:
    import httpx

_CONTENT_RANGE = re.compile(r"bytes (\d{1,18})-(\d{1,18})/(\d{1,18})")


class Edition(NamedTuple):
    """One state of a remote file. Bytes of two editions are never joined."""

    size: int | None
    validator: str | None  # fit for If-Range
    encoding: str
    is_page: bool


class Extent(NamedTuple):
    start: int
    end: int
    size: int


def content_length(response: httpx.Response) -> int | None:
    text = response.headers.get("content-length", "")
    return int(text) if text.isdecimal() and "transfer-encoding" not in response.headers else None


def extent_of(response: httpx.Response) -> Extent | None:
    """The part that a 206 carries, unless its headers contradict each other."""
    match = _CONTENT_RANGE.fullmatch(response.headers.get("content-range", ""))
    if not match:
        return None
    start, end, size = int(match[1]), int(match[2]) + 1, int(match[3])
    sound = start < end <= size and content_length(response) in (None, end - start)
    return Extent(start, end, size) if sound else None


def edition_of(response: httpx.Response, size: int | None) -> Edition:
    headers = response.headers
    return Edition(
        size,
        _validator(headers),
        headers.get("content-encoding", "").strip().lower().removeprefix("identity"),
        headers.get("content-type", "").lower().startswith("text/html"),
    )


def continues(edition: Edition, response: httpx.Response, size: int | None) -> bool:
    """Some servers honour Range and ignore If-Range, so the reply's own validator is compared too."""
    other = edition_of(response, size)
    if (other.size, other.encoding) != (edition.size, edition.encoding):
        return False
    if edition.validator is None:
        return True
    if edition.validator == response.headers.get("last-modified"):
        return True
    # A 206 that answers If-Range must repeat an ETag, but may leave out Last-Modified.
    if response.status_code == 206 and http_date(edition.validator):
        return "last-modified" not in response.headers
    return edition.validator == other.validator


def _validator(headers: httpx.Headers) -> str | None:
    if etag := headers.get("etag"):
        # RFC 9110 allows neither a weak ETag in If-Range, nor a date where there is an ETag.
        return None if etag.startswith("W/") or not etag.isascii() else etag
    text: str = headers.get("last-modified", "")
    modified, now = http_date(text), http_date(headers.get("date", ""))
    # A file dated this very second could change again under the same date.
    return text if modified and now and modified < now else None

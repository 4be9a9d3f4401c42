"""Reading a reply: which bytes its headers say it carries, a small body, and failures put into words."""

from __future__ import annotations

import re
import ssl
import zlib
from http.client import responses
from typing import TYPE_CHECKING, NamedTuple

from datamgr.errors import AccessDeniedError, DatamgrError, GoneError, TransferError
from datamgr.transfer.retrying import TEMPORARY_STATUSES, NetworkError, RetryableError, http_date, retry_after
from datamgr.transfer.routes import shown

if TYPE_CHECKING:
    import httpx

GZIP = ("gzip", "x-gzip")
UNREADABLE = ("br", "compress", "deflate", "zstd")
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


def edition_of(response: httpx.Response) -> Edition:
    headers, size = response.headers, content_length(response)
    if response.status_code == 206:
        size = extent.size if (extent := extent_of(response)) else None
    return Edition(
        size,
        _validator(headers),
        headers.get("content-encoding", "").strip().lower().removeprefix("identity"),
        headers.get("content-type", "").lower().startswith("text/html"),
    )


def continues(edition: Edition, response: httpx.Response) -> bool:
    """Some servers honour Range and ignore If-Range, so the reply's own validator is compared too."""
    other = edition_of(response)
    if (other.size, other.encoding) != (edition.size, edition.encoding):
        return False
    if edition.validator is None or edition.validator == response.headers.get("last-modified"):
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


def is_compression(encoding: str) -> bool:
    """Other labels, such as `UTF-8` or `aws-chunked`, are mistakes that say nothing about the bytes."""
    return any(name.strip() in GZIP + UNREADABLE for name in encoding.split(","))


def read_reply(response: httpx.Response, limit: int, where: str) -> httpx.Response:
    """A copy with its body read and decoded. Only a success must be whole: an error page is cut to fit."""
    import httpx

    # httpx would decode without a bound.
    packed = response.headers.get("content-encoding", "").lower() in (*GZIP, "deflate")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    body = bytearray()
    try:
        for chunk in response.iter_raw():
            body += inflater.decompress(chunk, limit + 1 - len(body)) if packed else chunk
            if len(body) > limit or inflater.unused_data:
                break
        intact = not (packed and body) or inflater.eof
    except zlib.error:
        intact = False
    if response.is_success and len(body) > limit:
        raise TransferError(f"{where} sent more than {limit:,} bytes where a page or a list was expected.")
    if response.is_success and not intact:
        raise RetryableError(f"{where} sent a compressed reply that is damaged. Try again later.")
    copy = httpx.Response(response.status_code, content=bytes(body[:limit]), request=response.request)
    copy.headers = response.headers
    return copy


def status_error(response: httpx.Response, where: str) -> DatamgrError:
    status = response.status_code
    # The server's own reason phrase and page are left out: either could hold anything.
    answer = f"{where} answered {status} {responses.get(status, '')}".rstrip()
    if status in (401, 403):
        return AccessDeniedError(
            f"{answer}: access was denied. Check that the address is current and that you may use it."
        )
    if status in (404, 410):
        return GoneError(f"{answer}. The file may have been moved or withdrawn; check the address.")
    if status == 407:
        return NetworkError(f"{answer}. Put the proxy's user name and password in its variable.")
    if status in TEMPORARY_STATUSES:
        wait = retry_after(response)
        asked = f" and asks for a wait of {wait:,.0f} s" if wait else ""
        return NetworkError(f"{answer}{asked}. Try again later.")
    return TransferError(f"{answer}, which is not what was asked for. Check the address.")


def network_failure(error: httpx.TransportError, where: str, timeout: float, proxy: str | None) -> Exception:
    """httpx's own text is used only where it comes from the system: elsewhere it can quote a header."""
    import httpx

    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return NetworkError(
            f"The certificate of {where} is not trusted: {cause.verify_message}. If your network inspects "
            "TLS, name its authority's PEM file in SSL_CERT_FILE or REQUESTS_CA_BUNDLE."
        )
    if isinstance(error, httpx.LocalProtocolError):
        return TransferError(
            f"The request to {where} cannot be sent: a header holds a character that HTTP does not allow. "
            "Check your token for stray spaces or line ends."
        )
    if isinstance(error, httpx.ProxyError):
        what = "the proxy refused to connect"
    elif isinstance(error, httpx.ConnectTimeout):
        what = f"no connection within {timeout:g} s"
    elif isinstance(error, httpx.TimeoutException):
        what = f"it stalled, sending nothing for {timeout:g} s"
    elif isinstance(error, httpx.ConnectError):
        what = f"no connection ({cause.strerror})" if cause and cause.strerror else "no connection"
    else:
        what = "the connection was cut before the reply was complete"
    through = f" through the proxy {shown(proxy)}" if proxy else ""
    return RetryableError(f"Could not get {where}{through}: {what}. Check the network and try again.")

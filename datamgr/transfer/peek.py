"""A file's size and headers, without its bytes."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from datamgr.transfer.auth import Access
from datamgr.transfer.client import Call, Client
from datamgr.transfer.editions import content_length, edition_of, extent_of

if TYPE_CHECKING:
    import httpx


class Peek(NamedTuple):
    size: int | None
    disposition: str
    is_page: bool
    url: str  # where the redirects ended


def peek(client: Client, url: str, access: Access | None = None, *, head: bool = True) -> Peek:
    """A HEAD where that tells; signed links, CDNs and scripts often answer only a GET truly."""
    response = client.request("HEAD", url, access=access, retry=False) if head else None
    if response is None or response.status_code != 200 or not content_length(response):
        stop = client.progress.cancelled
        call = Call("GET", url, stop, access, {"Range": "bytes=0-0"}, consume=lambda _: None)
        response = client.patience.last_reply(lambda: client.send(call), lambda r: client.wait_for(r, access))
    if response.status_code == 416:
        return Peek(0, "", False, url)
    if response.status_code not in (200, 206):
        raise client.error_for(response, url, access)
    edition = edition_of(response, _size(response))
    size = None if edition.encoding else edition.size
    return Peek(size, response.headers.get("content-disposition", ""), edition.is_page, str(response.url))


def _size(response: httpx.Response) -> int | None:
    if response.status_code == 200:
        return content_length(response)
    return extent.size if (extent := extent_of(response)) else None

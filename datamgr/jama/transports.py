"""The two ways to make one request. Neither follows a redirect, retries or keeps a cookie."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import httpx

from datamgr.catalog.config import Config
from datamgr.errors import TransferError
from datamgr.jama.pages import MAX_PAGE_BYTES
from datamgr.progress import Progress
from datamgr.transfer import Client
from datamgr.transfer.hosts import CA_VARIABLES, proxy_for
from datamgr.transfer.routes import Routes, origin_of, shown

# Takes the address before any rewrite, and headers.
Get = Callable[[str, Mapping[str, str]], httpx.Response]


@contextmanager
def open_transport(name: str, config: Config, progress: Progress) -> Iterator[Get]:
    yield from TRANSPORTS[name](config, progress)


def _httpx(config: Config, progress: Progress) -> Iterator[Get]:
    def get(address: str, headers: Mapping[str, str]) -> httpx.Response:
        sent = {"Accept-Encoding": "gzip", **headers}
        return client.request(
            "GET", address, headers=sent, follow_redirects=False, retry=False, limit=MAX_PAGE_BYTES
        )

    with Client(config.rewrite, connections=1, timeout=config.network.timeout, progress=progress) as client:
        yield get


def _cloudscraper(config: Config, progress: Progress) -> Iterator[Get]:
    import cloudscraper
    import requests

    routes = Routes(config.rewrite)
    authorities = next(filter(None, map(os.environ.get, CA_VARIABLES)), True)

    def get(address: str, headers: Mapping[str, str]) -> httpx.Response:
        requested = routes.rewritten(address)
        proxy = proxy_for(origin_of(requested))
        scraper.cookies.clear()
        try:
            with scraper.get(
                requested,
                headers=headers,
                allow_redirects=False,
                stream=True,
                timeout=config.network.timeout,
                proxies={"all": proxy} if proxy else {},
                verify=authorities,
            ) as reply:
                body = bytearray()
                for chunk in reply.iter_content(2**16):
                    progress.raise_if_cancelled()
                    body += chunk
                    if len(body) > MAX_PAGE_BYTES:
                        raise TransferError(f"{shown(requested)} sent more than {MAX_PAGE_BYTES:,} bytes.")
                received = [
                    (name.encode("latin-1"), value.encode("latin-1"))
                    for name, value in reply.raw.headers.items()
                    if name.lower() != "content-encoding"
                ]
                return httpx.Response(reply.status_code, headers=received, content=bytes(body))
        except (requests.RequestException, OSError, ValueError) as error:
            # Its own text can quote a header.
            raise TransferError(f"Could not get {shown(requested)} ({type(error).__name__}).") from None

    # Its challenge solver would get round a block, with requests that heed neither robots.txt nor the delay.
    with cloudscraper.create_scraper(disableCloudflareV1=True) as scraper:
        scraper.trust_env = False  # or it would send what it finds in .netrc
        yield get


TRANSPORTS = {"httpx": _httpx, "cloudscraper": _cloudscraper}

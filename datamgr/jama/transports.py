"""The two ways to make one request, and the cookies that go with it, which live in memory only.

Neither way follows a redirect, retries or keeps a cookie by itself.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from pathlib import Path

import httpx

from datamgr.catalog.config import Config
from datamgr.catalog.reading import read_small_file
from datamgr.errors import TransferError, UsageError
from datamgr.jama.pages import MAX_PAGE_BYTES
from datamgr.progress import Progress
from datamgr.transfer import Client
from datamgr.transfer.hosts import CA_VARIABLES, proxy_for
from datamgr.transfer.routes import Routes, origin_of, shown

# Takes the address before any rewrite, and headers.
Get = Callable[[str, Mapping[str, str]], httpx.Response]
MAX_COOKIE_FILE_BYTES = 16 * 2**20
_SENDABLE = re.compile(r"[\x20-\x3a\x3c-\x7e]*")


@contextmanager
def _httpx(config: Config, progress: Progress) -> Iterator[Get]:
    def get(address: str, headers: Mapping[str, str]) -> httpx.Response:
        sent = {"Accept-Encoding": "gzip", **headers}
        return client.request(
            "GET", address, headers=sent, follow_redirects=False, retry=False, limit=MAX_PAGE_BYTES
        )

    with Client(config.rewrite, connections=1, timeout=config.network.timeout, progress=progress) as client:
        yield get


@contextmanager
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


class Cookies:
    def __init__(self, cookies: Iterable[Cookie] = ()) -> None:
        policy = DefaultCookiePolicy(strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain)
        self._jar = httpx.Cookies(CookieJar(policy))
        for cookie in cookies:
            self._jar.jar.set_cookie(cookie)

    def header(self, address: str, requested: str) -> str:
        """For a request to `requested`, which the user's `[rewrite]` may have put in place of `address`."""
        if not origin_of(requested).is_private:
            return ""
        pairs: dict[str, str] = {}
        for url in (address, requested):
            request = httpx.Request("GET", _as_secure(url))
            self._jar.set_cookie_header(request)
            pairs |= {p.partition("=")[0]: p for p in request.headers.get("Cookie", "").split("; ") if p}
        return "; ".join(pairs.values()).strip()

    def update(self, address: str, requested: str, set_cookie: Iterable[str]) -> None:
        headers = [("Set-Cookie", value) for value in set_cookie if value.isascii() and value.isprintable()]
        if not headers:
            return
        for url in {address, requested}:
            request = httpx.Request("GET", _as_secure(url))
            self._jar.extract_cookies(httpx.Response(200, headers=headers, request=request))


def read_cookies(file: Path) -> Cookies:
    """`MozillaCookieJar` would drop session cookies, which carry the sign-in, and quote a bad line."""
    data = read_small_file(file, MAX_COOKIE_FILE_BYTES)
    cookies = []
    for number, line in enumerate(data.decode("utf-8-sig", "replace").split("\n"), 1):
        entry = line.strip(" \r").removeprefix("#HttpOnly_")
        if entry.strip() and not entry.startswith("#"):
            try:
                cookies.append(_cookie(entry))
            except (ValueError, OverflowError):
                raise UsageError(
                    f"{file}: line {number} is not a cookie in Netscape format (seven fields with tabs "
                    "between them, in UTF-8). Export them again as cookies.txt, not as JSON or a header."
                ) from None
    if not cookies:
        raise UsageError(f"{file}: holds no cookies. Sign in to the journal and export them again.")
    # An export holds every site's cookies, and one that no header can carry should not spoil the rest.
    return Cookies(cookie for cookie in cookies if _SENDABLE.fullmatch(f"{cookie.name}{cookie.value}"))


def _cookie(entry: str) -> Cookie:
    from requests.cookies import create_cookie

    domain, subdomains, path, secure, expires, name, *value = entry.split("\t", 6)
    shared = subdomains.upper() == "TRUE"
    host = domain.lower().lstrip(".")
    if "." not in host:
        host += ".local"  # as the jar spells such a host
    cookie: Cookie = create_cookie(name, "".join(value), domain=f".{host}" if shared else host)
    cookie.domain_specified, cookie.path, cookie.secure = shared, path or "/", secure.upper() == "TRUE"
    cookie.expires = max(int(float(expires or 0)), 0) or None
    return cookie


def _as_secure(url: str) -> httpx.URL:
    return httpx.URL(url).copy_with(scheme="https")

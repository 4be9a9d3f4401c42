"""Cookies from a browser's export, and those that a site sets during a run. They live in memory only."""

import re
from collections.abc import Iterable
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from pathlib import Path

import httpx

from datamgr.catalog.reading import read_small_file
from datamgr.errors import UsageError
from datamgr.transfer.routes import origin_of

MAX_COOKIE_FILE_BYTES = 16 * 2**20
_SENDABLE = re.compile(r"[\x20-\x3a\x3c-\x7e]*")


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
    domain, subdomains, path, secure, expires, name, *value = entry.split("\t", 6)
    shared = subdomains.upper() == "TRUE"
    host = domain.lower().lstrip(".")
    if "." not in host:
        host += ".local"  # as the jar spells such a host
    return Cookie(
        version=0,
        name=name,
        value="".join(value),
        port=None,
        port_specified=False,
        domain=f".{host}" if shared else host,
        domain_specified=shared,
        domain_initial_dot=shared,
        path=path or "/",
        path_specified=True,
        secure=secure.upper() == "TRUE",
        expires=max(int(float(expires or 0)), 0) or None,
        discard=True,
        comment=None,
        comment_url=None,
        rest={},
    )


def _as_secure(url: str) -> httpx.URL:
    return httpx.URL(url).copy_with(scheme="https")

"""Every request that datamgr's sources make: rewritten, signed, redirected, limited and retried."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from datamgr.catalog.config import MOST_CONNECTIONS
from datamgr.errors import AccessDeniedError, DatamgrError, TransferError, UsageError
from datamgr.progress import Progress
from datamgr.transfer.auth import Access, LoginRenewals
from datamgr.transfer.hosts import Host, ssl_context_from_environment
from datamgr.transfer.replies import content_length, edition_of, network_failure, read_reply, status_error
from datamgr.transfer.retrying import (
    BUSY_STATUSES,
    LONGEST_WAIT,
    TEMPORARY_STATUSES,
    NetworkError,
    RetryPolicy,
    retry_after,
)
from datamgr.transfer.routes import Origin, Routes, origin_of, shown
from datamgr.version import VERSION

if TYPE_CHECKING:
    import httpx

USER_AGENT = f"datamgr/{VERSION}"
MOST_REDIRECTS = 20
MOST_RESIGNINGS = 3
REPLY_LIMIT = 256 * 2**20
ERROR_PAGE_LIMIT = 2**20
SECRET_HEADERS = frozenset({"authorization", "cookie"})
PLAIN_HTTP = "Credentials are never sent over plain HTTP; use an https:// address in the recipe or [rewrite]."


@dataclass(frozen=True)
class Call:
    method: str
    url: str  # before any rewrite
    stop: threading.Event
    access: Access | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    data: Mapping[str, str] | None = field(default=None, repr=False)  # a form, which is kept secret
    follow_redirects: bool = True
    limit: int = ERROR_PAGE_LIMIT
    # Takes a successful reply while it is open, in place of reading it into memory.
    consume: Callable[[httpx.Response], None] | None = None


# For a GET whose answer's headers give the whole size, where ranges are honoured.
FIRST_BYTE: dict[str, Any] = {"headers": {"Range": "bytes=0-0"}, "consume": lambda _: None}


class Client:
    def __init__(
        self,
        rewrite: Mapping[str, str],
        *,
        connections: int = 6,
        retries: int = 4,
        timeout: float = 30.0,
        backoff: float = 0.5,
        contact: str = "",
        progress: Progress | None = None,
    ) -> None:
        self._user_agent = f"{USER_AGENT} ({contact})" if contact else USER_AGENT
        self.connections = max(1, min(connections, MOST_CONNECTIONS))
        self.timeout = timeout
        self.progress = progress or Progress()
        self.retry_policy = RetryPolicy(retries, backoff, self.progress)
        self._routes = Routes(rewrite)
        self.rewritten = self._routes.rewritten
        self._ssl_context = functools.cache(ssl_context_from_environment)
        self._lock = threading.Lock()
        self._hosts: dict[Origin, Host] = {}
        self._renewals: dict[Access, LoginRenewals] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            for host in self._hosts.values():
                host.close()

    def describe(self, url: str) -> str:
        """An address for a message: redacted, and with its rewrite if it has one."""
        actual = self.rewritten(url)
        return shown(url) if actual == url else f"{shown(url)} (rewritten to {shown(actual, url)})"

    def request(
        self, method: str, url: str, *, retry: bool = True, limit: int = REPLY_LIMIT, **options: Any
    ) -> httpx.Response:
        """The last reply, whatever its status, with its body read. `options` are those of `Call`."""
        call = Call(method.upper(), url, self.progress.cancelled, limit=limit, **options)
        policy = self.retry_policy if retry else replace(self.retry_policy, retries=0)
        return policy.last_reply(lambda: self.send(call), lambda reply: self.wait_for(reply, call.access))

    def error_for(self, response: httpx.Response, url: str, access: Access | None = None) -> DatamgrError:
        # A refusal by a CDN says nothing about the user's account with the source.
        if self._is_refused_by_cdn(response, access):
            return NetworkError(
                f"{self.describe(url)} granted the download, but its content network kept refusing the "
                "signed address (403). What had arrived is kept. Try again later."
            )
        if access and response.is_client_error and self._routes.belongs(str(response.url), access.origin):
            withheld = not origin_of(str(response.url)).is_private and access.headers()
            if withheld and response.status_code in (401, 403):
                return AccessDeniedError(f"{self.describe(url)} denied access. {PLAIN_HTTP}")
            if explained := access.refusal(response, url):
                return explained
        return status_error(response, self.describe(url))

    def wait_for(self, response: httpx.Response, access: Access | None) -> float | None:
        """Seconds to wait before trying again, or None if the failure is not a temporary one."""
        told_to_wait = access and response.status_code == 403 and "retry-after" in response.headers
        if not (response.status_code in TEMPORARY_STATUSES or told_to_wait):
            return 0 if self._is_refused_by_cdn(response, access) else None
        hint = access.wait_hint(response) if access else None
        return (retry_after(response) or 0) if hint is None else hint

    def _is_refused_by_cdn(self, response: httpx.Response, access: Access | None) -> bool:
        if not (access and access.redirects_to_cdn and response.status_code == 403 and response.history):
            return False
        return origin_of(str(response.url)) != origin_of(str(response.history[0].url))

    def send(self, call: Call) -> httpx.Response:
        """One try, with its redirects and any new login. A network failure raises `RetryableError`."""
        if call.access is None:
            return self._follow(call)[0]
        with self._lock:
            renewals = self._renewals.setdefault(call.access, LoginRenewals(call.access))
        for resignings in range(MOST_RESIGNINGS + 1):
            signed_at = renewals.count
            response, signed = self._follow(call)
            if not signed or response.status_code not in call.access.renews_after:
                if response.status_code < 400 or response.status_code == 404:
                    renewals.accepted(signed_at)
                break
            if not renewals.refused(signed_at, response, may_renew=resignings == 0):
                break
        return response

    def _follow(self, call: Call) -> tuple[httpx.Response, bool]:
        """The last reply, and whether it was the source's own answer to a signed request."""
        import httpx

        asked, where = call.url, self.describe(call.url)
        history: list[httpx.Response] = []
        cookies: httpx.Cookies | None = None  # of this chain alone
        signed = True
        while len(history) <= MOST_REDIRECTS:
            actual = self.rewritten(call.url)
            origin = origin_of(actual)
            is_own = call.access is not None and self._routes.belongs(call.url, call.access.origin)
            signed = signed and is_own and origin.is_private
            request = self._build(call, actual, where)
            if signed and call.access:
                call.access.sign(request)
            logged_in = call.data is not None or not SECRET_HEADERS.isdisjoint(request.headers)
            if cookies:
                cookies.set_cookie_header(request)
            response = self._exchange(call, request, self._host(origin), asked, where)
            response.history = list(history)
            location = call.access.next_address(asked, response) if call.access else None
            if location is None and response.has_redirect_location:
                location = response.headers["location"]
            if location is None or not call.follow_redirects:
                return response, signed
            history.append(response)
            # An account's cookies are for its `Access` to send, and to its own origin alone.
            if "set-cookie" in response.headers and not logged_in:
                cookies = cookies or httpx.Cookies()
                cookies.extract_cookies(response)
            call = replace(call, url=self._routes.redirected(actual, location, asked))
            if response.status_code in (301, 302, 303) and call.method != "HEAD":
                call = replace(call, method="GET", data=None)
            if origin_of(self.rewritten(call.url)) != origin:
                if call.data is not None:
                    raise TransferError(f"{where} redirects a form to another site. It was not sent on.")
                private = SECRET_HEADERS | {"referer"}
                headers = {name: text for name, text in call.headers.items() if name.lower() not in private}
                call = replace(call, headers=headers)
        raise TransferError(f"{where} redirects more than {MOST_REDIRECTS} times. Check the address.")

    def _build(self, call: Call, actual: str, where: str) -> httpx.Request:
        import httpx

        has_secret = call.data is not None or any(name.lower() in SECRET_HEADERS for name in call.headers)
        if has_secret and not origin_of(actual).is_private:
            raise UsageError(f"Nothing was sent to {where}. {PLAIN_HTTP}")
        headers = {"user-agent": self._user_agent, "accept": "*/*", "accept-encoding": "identity"}
        headers |= {name.lower(): value for name, value in call.headers.items()}
        extensions = {"timeout": httpx.Timeout(self.timeout).as_dict()}
        try:
            encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
            return httpx.Request(call.method, actual, headers=encoded, data=call.data, extensions=extensions)
        except (httpx.InvalidURL, UnicodeError):
            raise TransferError(f"{where} leads to an address that is not valid. Nothing was sent.") from None

    def _exchange(
        self, call: Call, request: httpx.Request, host: Host, asked: str, where: str
    ) -> httpx.Response:
        import httpx

        try:
            with host.connection(call.stop) as transport:
                response = transport.handle_request(request)
                response.request = request
                try:
                    if response.status_code in BUSY_STATUSES:
                        pause = retry_after(response) or 0
                        host.slow_down(pause if call.consume and pause <= LONGEST_WAIT else 0)
                    is_interstitial = call.access and call.access.is_interstitial(asked, response)
                    if not response.is_success or is_interstitial:
                        return read_reply(response, min(call.limit, ERROR_PAGE_LIMIT), where)
                    if call.consume is None:
                        return read_reply(response, call.limit, where)
                    call.consume(response)
                    return response
                finally:
                    response.close()
        except httpx.TransportError as error:
            raise network_failure(error, where, self.timeout, host.proxy) from None
        except UnicodeError:  # from the resolver, for a host name with an empty or overlong label
            raise TransferError(f"{where} leads to a host name that is not valid.") from None

    def _host(self, origin: Origin) -> Host:
        with self._lock:
            if origin not in self._hosts:
                self._hosts[origin] = Host(origin, self.connections, self._ssl_context)
            return self._hosts[origin]


class Peek(NamedTuple):
    size: int | None
    disposition: str
    is_page: bool
    url: str  # where the redirects ended


def peek(client: Client, url: str, access: Access | None = None, *, head: bool = True) -> Peek:
    """A file's size and headers, without its bytes. Signed links and CDNs often answer only a GET truly."""
    response = client.request("HEAD", url, access=access, retry=False) if head else None
    if response is None or response.status_code != 200 or not content_length(response):
        response = client.request("GET", url, access=access, **FIRST_BYTE)
    if response.status_code == 416:
        return Peek(0, "", False, url)
    if response.status_code not in (200, 206):
        raise client.error_for(response, url, access)
    edition = edition_of(response)
    size = None if edition.encoding else edition.size
    return Peek(size, response.headers.get("content-disposition", ""), edition.is_page, str(response.url))

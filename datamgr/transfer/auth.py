"""What signs a source's requests, and explains its refusals."""

from __future__ import annotations

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from datamgr.errors import DatamgrError, LoginNeededError

if TYPE_CHECKING:
    import httpx

# Writes a file's members in a form that depends on nothing else. False if it cannot be read as an archive.
Repacker = Callable[[Path, Path], bool]


class Access:
    """Sends fixed headers, if any; a source overrides what it needs. Any thread may call any method."""

    redirects_to_cdn = False  # by signed addresses, which the CDN now and then refuses
    renews_after: tuple[int, ...] = (401, 403)

    def __init__(self, origin: str, headers: dict[str, str] | None = None) -> None:
        self.origin = origin  # before any rewrite
        self._headers = headers or {}

    def headers(self) -> dict[str, str]:
        return self._headers

    def sign(self, request: httpx.Request) -> None:
        """Add secrets. Called for each try, and only for the origin as rewritten, over HTTPS or loopback."""
        for name, value in self.headers().items():
            request.headers[name] = value

    def renew(self, response: httpx.Response) -> bool:
        """Log in again after one of those statuses, and say whether the request is worth repeating.

        Connections that are refused together cause one call, and share its outcome.
        """
        return False

    def refusal(self, response: httpx.Response, url: str) -> DatamgrError | None:
        """Explain a 4xx, or leave it to the general message."""
        return None

    def wait_hint(self, response: httpx.Response) -> float | None:
        """Seconds to wait before a retry, where the source says so by other means than Retry-After."""
        return None

    def is_interstitial(self, url: str, response: httpx.Response) -> bool:
        """Whether a success, by its headers, is a page on the way to the file at `url`."""
        return False

    def next_address(self, url: str, response: httpx.Response) -> str | None:
        """Where such a page or a redirect leads, if not to its `Location`. Raises if it leads nowhere."""
        return None

    def repacker(self, url: str) -> Repacker | None:
        """For an archive that is made afresh for each request."""
        return None


class LoginRenewals:
    """Turns the refusals that many connections meet into one login."""

    def __init__(self, access: Access) -> None:
        self.count = 0  # a request notes this before it is signed
        self._access = access
        self._lock = threading.RLock()
        self._outcome: bool | DatamgrError = False
        self._login_untested = False
        self._renewing = False

    def accepted(self, signed_at: int) -> None:
        if signed_at == self.count:
            self._login_untested = False

    def refused(self, signed_at: int, response: httpx.Response, *, may_renew: bool) -> bool:
        """Whether to send the request again."""
        with self._lock:
            if self._renewing:  # the login's own request
                return False
            if signed_at == self.count:
                # If the last login was never accepted, another will not be, and may lock the account.
                if may_renew and not self._login_untested:
                    self._renew(response)
                elif not isinstance(self._outcome, DatamgrError):
                    return False
            if isinstance(self._outcome, DatamgrError):
                raise self._outcome
            return self._outcome

    def _renew(self, response: httpx.Response) -> None:
        self._renewing = True
        try:
            self._outcome = self._access.renew(response)
        except DatamgrError as error:
            self._outcome = error
        finally:
            self._renewing = False
        self._login_untested = self._outcome is True or isinstance(self._outcome, LoginNeededError)
        self.count += 1

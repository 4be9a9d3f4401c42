"""Hosts that limit programs, and that a plain address leads to as well as their own kind of source."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from datamgr.errors import DatamgrError, GoneError, TransferError
from datamgr.sources.answers import bearer, setting
from datamgr.sources.interface import Source
from datamgr.transfer import Access
from datamgr.transfer.retrying import retry_after

if TYPE_CHECKING:
    import httpx

GITHUB = "github"
RAW = "https://raw.githubusercontent.com"
RAW_WAIT = 60.0  # what GitHub asks for where it names no time
ZENODO = "https://zenodo.org"


def github_token() -> str:
    return setting("GH_TOKEN") or setting("GITHUB_TOKEN")


class RawAccess(Access):
    """Sends the token only once the limit is reached, so that a stale one spoils no other download."""

    renews_after = (429,)

    def __init__(self, source: Source) -> None:
        super().__init__(RAW)
        self._source = source

    def renew(self, response: httpx.Response) -> bool:
        token = github_token() or ((saved := self._source.saved_login(GITHUB)) and saved.token)
        if self._headers or not token:
            return False
        self._headers = bearer(token, GITHUB)
        return True

    def wait_hint(self, response: httpx.Response) -> float | None:
        return RAW_WAIT if response.status_code == 429 and retry_after(response) is None else None

    def refusal(self, response: httpx.Response, url: str) -> DatamgrError | None:
        reached = "GitHub's rate limit was reached. What had arrived is kept; run this again later."
        if response.status_code == 429:
            more = "" if self._headers else " It is higher with `datamgr login github` or GITHUB_TOKEN."
            return TransferError(reached + more)
        if "Authorization" in response.request.headers and response.status_code in (401, 404):
            return TransferError(f"{reached} Your token did not get the file either: it may have expired.")
        return None


class ZenodoAccess(Access):
    def wait_hint(self, response: httpx.Response) -> float | None:
        reset = response.headers.get("X-RateLimit-Reset", "")
        told = response.status_code == 429 and reset.isdecimal() and "Retry-After" not in response.headers
        return max(0.0, float(reset) - time.time()) if told else None

    def refusal(self, response: httpx.Response, url: str) -> DatamgrError | None:
        # Zenodo itself refuses in JSON. The firewall's page may bear the type of the file that was asked for.
        if response.status_code == 403 and not response.content.lstrip().startswith(b"{"):
            return TransferError(
                "Zenodo's firewall turned this request away (403), as it does some programs and networks. "
                "Zenodo asks programs for an address: give yours as `contact` under [network]. Or try again "
                "later, or download the files in a browser and use `datamgr adopt`."
            )
        if response.status_code == 410:
            return GoneError(f"Zenodo has removed the record at {url}. Its page says why.")
        return None

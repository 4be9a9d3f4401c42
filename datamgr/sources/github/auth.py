"""GitHub's token and allowances. The token goes to its API alone."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from datamgr.errors import DatamgrError, GoneError, TransferError
from datamgr.sources.credentials import TokenAccess
from datamgr.sources.generated import repack
from datamgr.sources.interface import Credential
from datamgr.transfer.auth import Repacker

if TYPE_CHECKING:
    import httpx

GITHUB = "github"
API = "https://api.github.com"
SITE = "https://github.com"


class GitHubAccess(TokenAccess):
    hands_over = True

    def __init__(self, repo: str, token: str | None, spare: Callable[[], Credential | None]) -> None:
        super().__init__(API, GITHUB, token, spare)
        self._repo = repo

    def repacker(self, url: str) -> Repacker | None:
        is_archive = url.startswith(f"{SITE}/{self._repo}/archive/")
        return partial(repack, top=self._repo.partition("/")[2]) if is_archive else None

    def wait_hint(self, response: httpx.Response) -> float | None:
        reset = response.headers.get("x-ratelimit-reset", "")
        spent = response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal()
        return max(0.0, float(reset) - time.time()) + 1 if spent else None

    def refusal(self, response: httpx.Response, url: str) -> DatamgrError | None:
        wait = self.wait_hint(response)
        limited = wait is not None or b"rate limit" in response.content
        if response.status_code == 429 or (response.status_code == 403 and limited):
            more = "" if self._headers else " It is higher with `datamgr login github` or GITHUB_TOKEN."
            return TransferError(
                "GitHub's rate limit was reached. What had arrived is kept; run this again in "
                f"{(wait or 60) / 60 + 0.5:,.0f} min.{more}"
            )
        if response.status_code in (404, 409, 422):
            return GoneError(
                f"GitHub has no public repository {self._repo}, or it has no such branch, tag, commit or "
                f"release. Check the link against {SITE}/{self._repo}"
            )
        return None

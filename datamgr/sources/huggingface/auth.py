"""What the Hugging Face Hub's refusals mean, and how long it wants us to wait."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from datamgr.errors import (
    AccessDeniedError,
    DatamgrError,
    GoneError,
    LoginNeededError,
    Requirement,
    TransferError,
)
from datamgr.sources.credentials import TokenAccess
from datamgr.sources.interface import Credential
from datamgr.transfer.retrying import retry_after

if TYPE_CHECKING:
    import httpx

HUGGINGFACE = "huggingface"
HOW_TO_LOG_IN = "run `datamgr login huggingface` or set HF_TOKEN"

_BUDGET = re.compile(r"\br\s*=\s*0\s*;\s*t\s*=\s*([0-9]{1,9})")
_BAD_TOKEN = re.compile(r"Invalid credentials in Authorization header|token (has|is) expired")


def _said(response: httpx.Response) -> str:
    return f"{response.headers.get('X-Error-Message', '')} {response.text[:2000]}"


def token_not_accepted(endpoint: str) -> LoginNeededError:
    url = f"{endpoint}/settings/tokens"
    return LoginNeededError(
        "The Hugging Face Hub did not accept the token: it is wrong, expired or revoked.\n"
        f"Make a new one at {url} and {HOW_TO_LOG_IN}.",
        HUGGINGFACE,
        [Requirement("token", "The token was not accepted. Make a new one", url)],
    )


class HubAccess(TokenAccess):
    hands_over = True

    def __init__(
        self,
        endpoint: str,
        token: str | None,
        repo: str,
        revision: str,
        spare: Callable[[], Credential | None],
    ) -> None:
        super().__init__(endpoint, HUGGINGFACE, token, spare)
        self._endpoint, self._repo, self._revision = endpoint, repo, revision
        self._page = f"{endpoint}/datasets/{repo}"

    def rejects_token(self, response: httpx.Response) -> bool:
        return response.status_code == 401 and bool(_BAD_TOKEN.search(_said(response)))

    def wait_hint(self, response: httpx.Response) -> float | None:
        spent = _BUDGET.search(response.headers.get("RateLimit", ""))
        return int(spent[1]) + 1 if spent else None

    def refusal(self, response: httpx.Response, url: str) -> DatamgrError | None:
        status, code = response.status_code, response.headers.get("X-Error-Code")
        message = response.headers.get("X-Error-Message", "")
        if code == "EgressLimitReached":
            return TransferError(
                f"The Hub's download allowance for {self._repo} is used up. Try again later."
            )
        if status == 429:
            return self._rate_limited(response)
        if self.rejects_token(response) or (status == 401 and self.rejected and not self._headers):
            return token_not_accepted(self._endpoint)
        if status == 403 and "enable access to public gated repositories" in _said(response):
            return self._token_is_too_narrow()
        if code == "GatedRepo":
            return self._gated()
        if message.startswith("Access to this resource is disabled"):
            return AccessDeniedError(
                f"The Hub has disabled the dataset {self._repo}, so nobody can download it. See {self._page}",
                [Requirement("disabled", "The dataset is disabled. Read the notice", self._page)],
            )
        if code == "RevisionNotFound":
            return GoneError(
                f"The Hub's dataset {self._repo} has no revision {self._revision!r}. Name a branch, tag or "
                f"commit that is listed at {self._page}"
            )
        if code == "RepoNotFound" or status == 401:
            return self.missing_or_private()
        if status == 403 and not code:
            return self._probably_gated()
        return None

    def missing_or_private(self) -> AccessDeniedError:
        """The Hub answers both alike, so that private names stay private."""
        advice = "use a token that can read it" if self._headers else HOW_TO_LOG_IN
        return AccessDeniedError(
            f"The Hub has no dataset {self._repo} that you can see: it is missing (not found) or private.\n"
            f"Check the name at {self._page} and, if it is private, {advice}.",
            [Requirement("missing", "The dataset is missing or private. Check its name", self._page)],
        )

    def _token_is_too_narrow(self) -> AccessDeniedError:
        url, text = f"{self._endpoint}/settings/tokens", "Enable access to public gated repositories"
        return AccessDeniedError(
            f"The Hub's dataset {self._repo} is gated, and your fine-grained token may not read gated "
            f"repositories.\n{text} in the token's settings at {url}",
            [Requirement("token", f"{text} in the token's settings", url)],
        )

    def _gated(self) -> AccessDeniedError:
        ask = [Requirement("gated", "The dataset is gated. Ask for access", self._page)]
        start = f"The Hub's dataset {self._repo} is gated"
        if not self._headers:
            return LoginNeededError(
                f"{start}, and no token was found.\nAsk for access at {self._page} and {HOW_TO_LOG_IN}.",
                HUGGINGFACE,
                ask,
            )
        return AccessDeniedError(
            f"{start}, and your token has not been granted access.\nAsk for access, or see whether your "
            f"request is pending, at {self._page}",
            ask,
        )

    def _probably_gated(self) -> AccessDeniedError:
        """A proxy of the Hub may drop the header that gives the cause."""
        advice = "use a token that has been granted it" if self._headers else HOW_TO_LOG_IN
        return AccessDeniedError(
            f"The Hub denied access to {self._repo} (403) and gave no cause. The dataset is probably gated.\n"
            f"Ask for access at {self._page} and {advice}.",
            [Requirement("gated", "The dataset is probably gated. Ask for access", self._page)],
        )

    def _rate_limited(self, response: httpx.Response) -> TransferError:
        wait = self.wait_hint(response) or retry_after(response)
        when = f"in {wait:,.0f} seconds" if wait else "in five minutes"
        more = "" if self._headers else f" The limit is higher with a token: {HOW_TO_LOG_IN}."
        return TransferError(
            f"The Hub's rate limit was reached. What had arrived is kept; run this again {when}.{more}"
        )

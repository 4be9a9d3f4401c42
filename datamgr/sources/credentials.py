"""What the services share in reading a credential and sending it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from datamgr.errors import UsageError
from datamgr.sources.interface import Credential
from datamgr.transfer import Access, Client

if TYPE_CHECKING:
    import httpx


def bearer(token: str, service: str) -> dict[str, str]:
    # Checked here because the HTTP library's own complaint would quote the token.
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise UsageError(
            f"The {service} token holds a space, a line break or a character outside ASCII, so it was not "
            "sent. Copy it again, with nothing around it."
        )
    return {"Authorization": f"Bearer {token.strip()}"}


def setting(variable: str) -> str:
    return os.environ.get(variable, "").strip()


class TokenAccess(Access):
    """If the token is rejected, tries the saved login, and then no token: public data needs none."""

    def __init__(
        self, origin: str, service: str, token: str | None, saved_login: Callable[[], Credential | None]
    ) -> None:
        super().__init__(origin, bearer(token, service) if token else {})
        self._service, self._saved_login = service, saved_login
        self.rejected: list[str] = []  # Authorization headers

    def rejects_token(self, response: httpx.Response) -> bool:
        return response.status_code == 401

    def renew(self, response: httpx.Response) -> bool:
        sent = response.request.headers.get("Authorization")
        if sent is None or sent in self.rejected or not self.rejects_token(response):
            return False
        self.rejected.append(sent)
        saved = self._saved_login()
        headers = bearer(saved.token, self._service) if saved and saved.token else {}
        self._headers = {} if headers.get("Authorization") in self.rejected else headers
        return True

    def ask(self, client: Client, method: str, url: str, **options: Any) -> httpx.Response:
        """The client renews a login once for each request, and here two tokens may be rejected in turn."""
        response = client.request(method, url, access=self, **options)
        return client.request(method, url, access=self, **options) if self.renew(response) else response

    def notes(self, title: str) -> list[str]:
        instead = "the saved login was used" if self._headers else "none was sent"
        told = f"{title} did not accept a token, which is wrong, expired or revoked, so {instead}."
        return [told] if self.rejected else []

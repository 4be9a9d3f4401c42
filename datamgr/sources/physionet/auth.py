"""Logging in to PhysioNet.

It reads Basic authentication only from a few named programs, and we keep our own name. That leaves a token
or the login form.
"""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from datamgr.errors import AccessDeniedError, DatamgrError, LoginNeededError, TransferError
from datamgr.sources.credentials import bearer, setting
from datamgr.sources.interface import Credential
from datamgr.sources.physionet import pages, refusals
from datamgr.sources.physionet.account import Account
from datamgr.sources.physionet.refusals import ORIGIN, PHYSIONET, Project
from datamgr.transfer import Access, Client
from datamgr.words import as_typed

if TYPE_CHECKING:
    import httpx

LOGIN = f"{ORIGIN}/login/"
# Any credentialed project will do: the answer shows whether the token names an account.
_TOKEN_TEST = Project("mimiciii", "1.4").files + "LICENSE.txt"


def log_in(client: Client, username: str, password: str) -> dict[str, str]:
    """The header of a new session. The password is sent once, whatever the answer."""
    form = client.request("GET", LOGIN)
    if form.status_code != 200:
        raise client.error_for(form, LOGIN, None)
    token, cookie = pages.csrf_token(form.content), _cookie(form, "csrftoken")
    if not token or not cookie:
        raise TransferError(
            f"The page at {LOGIN} is not the login form that datamgr knows, so the password was not sent. "
            "Look at it in a browser; PHYSIONET_TOKEN needs no form."
        )
    answer = client.request(
        "POST",
        LOGIN,
        access=Access(ORIGIN, cookie),
        headers={"Referer": client.rewritten(LOGIN)},
        data={"csrfmiddlewaretoken": token, "username": username, "password": password},
        follow_redirects=False,
        retry=False,
    )
    if answer.is_redirect and (session := _cookie(answer, "sessionid")):
        return session
    if b"enter a correct username" in answer.content:
        raise refusals.wrong_password()
    if b"has not been activated" in answer.content:
        raise refusals.inactive_account()
    if answer.status_code == 429 or answer.is_server_error:
        raise client.error_for(answer, LOGIN, None)
    raise refusals.login_failed(answer.status_code)


def _cookie(response: httpx.Response, name: str) -> dict[str, str]:
    for header in response.headers.get_list("Set-Cookie"):
        pair = header.partition(";")[0].strip()
        if pair.startswith(f"{name}="):
            return {"Cookie": pair}
    return {}


def from_environment() -> Credential | None:
    token, username = setting("PHYSIONET_TOKEN"), setting("PHYSIONET_USERNAME")
    # Spaces at its ends are part of a password; the line end of a file that it was read from is not.
    password = as_typed(os.environ.get("PHYSIONET_PASSWORD", "")).rstrip("\r\n")
    if username and password:
        return Credential(token or None, as_typed(username), password)
    return Credential(token) if token else None


def check(credential: Credential, client: Client) -> bool:
    if credential.username and credential.password:
        _login_of(client, credential).session = log_in(client, credential.username, credential.password)
        return True
    if not credential.token:
        return False
    answer = client.request("GET", _TOKEN_TEST, access=Access(ORIGIN, bearer(credential.token, PHYSIONET)))
    if answer.status_code == 401 or (answer.status_code == 403 and pages.is_signed_out(answer.content)):
        raise refusals.token_not_accepted()
    return answer.status_code == 200 or pages.is_signed_in(answer.content)


@dataclass
class _Login:
    session: dict[str, str] = field(default_factory=dict, repr=False)
    error: AccessDeniedError | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


# The projects of one command share a login, so that a wrong password is tried once and not once for each.
_LOGINS: WeakKeyDictionary[Client, dict[Credential, _Login]] = WeakKeyDictionary()


def _login_of(client: Client, credential: Credential) -> _Login:
    return _LOGINS.setdefault(client, {}).setdefault(credential, _Login())


def account_of(credential: Credential, client: Client) -> Account | None:
    """Its pages take a session, and no token."""
    session = _login_of(client, credential).session
    return Account(client, session) if session else None


class PhysioNetAccess(Access):
    """Starts with the token or with nothing, and logs in when first refused: an open project never does."""

    def __init__(self, project: Project, credential: Credential, client: Client) -> None:
        super().__init__(ORIGIN)
        self._project, self._credential, self._client = project, credential, client
        self._token = bearer(credential.token, PHYSIONET) if credential.token else {}
        self._login = _login_of(client, credential)

    def headers(self) -> dict[str, str]:
        return dict(self._login.session or self._token)

    def renew(self, response: httpx.Response) -> bool:
        with self._login.lock:
            return not pages.is_signed_in(response.content) and self._log_in()

    def refusal(self, response: httpx.Response, url: str) -> DatamgrError | None:
        if response.status_code == 404 and pages.is_site_page(response.content):
            return TransferError(
                f"PhysioNet has no project {self._project.slug} with a version {self._project.version}. "
                f"Check both against {self._project.latest}"
            )
        if response.status_code not in (401, 403, 451):
            return None
        with self._login.lock:
            return self._explain(response)

    def _explain(self, response: httpx.Response) -> AccessDeniedError:
        project = self._project
        if pages.is_signed_in(response.content) and not self._login.session:
            self._log_in()  # the project's page takes no notice of a token
        page = self.project_page()
        section = pages.files_section(page)
        if closed := refusals.closed_to_everyone(project, section):
            return closed
        if error := self._login.error:  # copied, since each project adds its own name to the message
            return LoginNeededError(str(error), PHYSIONET, error.requirements)
        if self._login.session:
            if pages.is_signed_out(page):
                return refusals.session_not_kept(project)
            standing = Account(self._client, self._login.session).standing(project)
            return refusals.unmet_requirements(project, section, standing) or refusals.unknown_cause(project)
        if not self._token:
            return refusals.no_credential(project)
        if response.status_code == 401 or pages.is_signed_out(response.content):
            return refusals.token_not_accepted()
        return refusals.unknown_cause(project, token_only=True)

    def _log_in(self) -> bool:
        username, password = self._credential.username, self._credential.password
        if not (username and password) or self._login.error:
            return False
        try:
            self._login.session = log_in(self._client, username, password)
        except AccessDeniedError as error:
            self._login.error = error
        return self._login.error is None

    def project_page(self) -> bytes:
        try:
            page = self._client.request("GET", self._project.page, access=Access(ORIGIN, self._login.session))
        except TransferError:
            return b""
        return page.content if page.status_code == 200 else b""

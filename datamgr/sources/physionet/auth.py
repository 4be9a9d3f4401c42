"""Logging in to PhysioNet, and what its own pages then show of the account. They are only ever read.

It reads Basic authentication only from a few named programs, and we keep our own name. That leaves a token
or the login form.
"""

from __future__ import annotations

import os
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from datamgr.dates import parse_date
from datamgr.errors import AccessDeniedError, DatamgrError, LoginNeededError, TransferError
from datamgr.sources.answers import bearer, get, get_optional, one_line, setting
from datamgr.sources.interface import Credential
from datamgr.sources.physionet import pages, refusals
from datamgr.sources.physionet.refusals import ORIGIN, PHYSIONET, Project
from datamgr.store.holdings import AccountStanding
from datamgr.store.log import now
from datamgr.transfer import Access, Client
from datamgr.words import as_typed

if TYPE_CHECKING:
    import httpx
    from bs4 import Tag

LOGIN = f"{ORIGIN}/login/"
# Any credentialed project will do: the answer shows whether the token names an account.
_TOKEN_TEST = Project("mimiciii", "1.4").files + "LICENSE.txt"
_DAY = re.compile(r"([A-Z][a-z]{2})[a-z]*\.? (\d\d?), (\d{4})")
_GROUPS = ("active", "under review", "expired", "rejected")
# Of several requests, the first of these counts: one that is pending follows one that has lapsed.
_REVIEW_STATES = ("pending", "accepted", "revoked", "rejected")


def log_in(client: Client, username: str, password: str) -> dict[str, str]:
    """The header of a new session. The password is sent once, whatever the answer."""
    form = get(client, LOGIN)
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
    if answer.status_code == 429 or answer.is_server_error:
        raise client.error_for(answer, LOGIN, None)
    raise refusals.login_refused(answer.status_code, answer.content)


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


def standing(
    credential: Credential, client: Client, project: Project | None = None, title: str = ""
) -> AccountStanding | None:
    """The account's pages take a session, and no token."""
    session = _login_of(client, credential).session
    return _Account(client, session).standing(project, title) if session else None


class PhysioNetAccess(Access):
    """Starts with the token or with nothing, and logs in when first refused: an open project never does."""

    def __init__(self, project: Project, credential: Credential, client: Client) -> None:
        super().__init__(ORIGIN)
        self._project, self._credential, self._client = project, credential, client
        self._token = bearer(credential.token, PHYSIONET) if credential.token else {}
        self.login = _login_of(client, credential)

    def headers(self) -> dict[str, str]:
        return dict(self.login.session or self._token)

    def renew(self, response: httpx.Response) -> bool:
        with self.login.lock:
            return not pages.is_signed_in(response.content) and self._log_in()

    def refusal(self, response: httpx.Response, url: str) -> DatamgrError | None:
        if response.status_code == 404 and pages.is_site_page(response.content):
            return TransferError(
                f"PhysioNet has no project {self._project.slug} with a version {self._project.version}. "
                f"Check both against {self._project.latest}"
            )
        if response.status_code not in (401, 403, 451):
            return None
        with self.login.lock:
            return self._explain(response)

    def _explain(self, response: httpx.Response) -> AccessDeniedError:
        project = self._project
        if pages.is_signed_in(response.content) and not self.login.session:
            self._log_in()  # the project's page takes no notice of a token
        page = self.project_page()
        section = pages.files_section(page)
        if closed := refusals.closed_to_everyone(project, section):
            return closed
        if error := self.login.error:  # copied, since each project adds its own name to the message
            return LoginNeededError(str(error), PHYSIONET, error.requirements)
        if self.login.session:
            if pages.is_signed_out(page):
                hint = "It took the password but did not recognise the new session: a proxy may drop cookies."
                return refusals.unknown_cause(project, hint)
            account = standing(self._credential, self._client, project)
            return refusals.unmet_requirements(project, section, account) or refusals.unknown_cause(project)
        if not self._token:
            return refusals.no_credential(project)
        if response.status_code == 401 or pages.is_signed_out(response.content):
            return refusals.token_not_accepted()
        hint = f"PhysioNet gives its reasons only after a password login. {refusals.HOW_TO_LOG_IN}."
        return refusals.unknown_cause(project, hint)

    def _log_in(self) -> bool:
        username, password = self._credential.username, self._credential.password
        if not (username and password) or self.login.error:
            return False
        try:
            self.login.session = log_in(self._client, username, password)
        except AccessDeniedError as error:
            self.login.error = error
        return self.login.error is None

    def project_page(self) -> bytes:
        return get_optional(self._client, self._project.page, Access(ORIGIN, self.login.session))


class _Account:
    def __init__(self, client: Client, session: dict[str, str]) -> None:
        self._client, self._access = client, Access(ORIGIN, session)

    def standing(self, project: Project | None, title: str) -> AccountStanding | None:
        """The table of agreements names a project by its `title`. None where no page could be read."""
        credentialing, since = self._credentialing()
        training = self._training()
        agreed = self._agreed(f"{title} (v{project.version})") if project and title else None
        review = self._review(project) if project and not agreed else None
        if not (credentialing or training or agreed or review):
            return None
        return AccountStanding(
            at=now(),
            credentialing=credentialing,
            since=since,
            training=training,
            agreed_on=agreed,
            review=review,
        )

    def _credentialing(self) -> tuple[str | None, date | None]:
        for notice in self._select("/settings/credentialing/", "div.alert-warning"):
            text = one_line(notice.get_text(" "), 2000)
            if notice.select_one("i.fa-check"):
                return "credentialed", _day(text)
            if "credential" in text.lower():  # the site's other notices share the class
                return ("pending", applied) if (applied := _day(text)) else ("not credentialed", None)
        return None, None

    def _training(self) -> dict[str, list[str]]:
        courses = {}
        for heading in self._select("/settings/certification/", "div.mb-3 h4"):
            state, group = one_line(heading.get_text()).lower(), heading.find_parent("div", class_="mb-3")
            names = [one_line(item.get_text(" "), 120) for item in group.select("li")] if group else []
            if state in _GROUPS and (names := [n.removesuffix(" View") for n in names if n != "N/A"]):
                courses[state] = names
        return courses

    def _agreed(self, project: str) -> date | None:
        for row in self._select("/settings/agreements/", "tr"):
            cells = [one_line(cell.get_text(" "), 2000) for cell in row.select("td")]
            if one_line(project, 2000) in cells:
                return _day(cells[0])
        return None

    def _review(self, project: Project) -> str | None:
        cells = self._select(project.requests, "td:nth-child(3)")
        said = " ".join(cell.get_text(" ") for cell in cells).lower()
        return next((state for state in _REVIEW_STATES if state in said), None)

    def _select(self, path: str, selector: str) -> list[Tag]:
        page = get_optional(self._client, ORIGIN + path, self._access, follow_redirects=False, retry=False)
        return pages.parse(page).select(selector)


def _day(text: str) -> date | None:
    with suppress(DatamgrError):
        if match := _DAY.search(text):
            return parse_date(f"{match[2]} {match[1]} {match[3]}")
    return None

"""Asking a service: tokens and rate limits, its JSON, and the licence and citation in that."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from datamgr.catalog.recipe import Citation
from datamgr.errors import DatamgrError, GoneError, LoginNeededError, Requirement, TransferError, UsageError
from datamgr.transfer import Access, Client
from datamgr.transfer.retrying import retry_after

if TYPE_CHECKING:
    import httpx

    from datamgr.sources.interface import Source

Answer = TypeVar("Answer", bound=BaseModel)

GITHUB = "github"
GITHUB_LOGIN = "run `datamgr login github` or set GITHUB_TOKEN"
RAW = "https://raw.githubusercontent.com"
RAW_WAIT = 60.0  # what GitHub asks for where it names no time
ZENODO = "https://zenodo.org"

# By a licence's address, its full name, or Zenodo's older spelling. A name without a version is not guessed.
_SPDX = {
    r"creativecommons\.org/publicdomain/zero/1\.0|^cc-zero$|^cc0$|^creative commons zero 1\.0": "CC0-1.0",
    r"opensource\.org/licenses?/mit\b|^mit[- ]license$": "MIT",
    r"apache\.org/licenses/license-2\.0|^apache ?2\.0$|^apache license,? (version )?2\.0$": "Apache-2.0",
    r"opendatacommons\.org/licenses/by/1|^odc-by$|^open data commons attribution license v1": "ODC-By-1.0",
    r"opendatacommons\.org/licenses/odbl/1|^(odc-)?odbl$|open database license v1": "ODbL-1.0",
    r"opensource\.org/licenses?/bsd-3-clause/?$|^(the )?(3-clause bsd|bsd 3-clause) license$": "BSD-3-Clause",
    r"gnu\.org/licenses/gpl-3\.0|^gnu general public license,? version 3$": "GPL-3.0",
}
_CC_ADDRESS = re.compile(r"creativecommons\.org/licenses/(by[a-z-]*)/(\d\.\d)")
_CC_NAME = re.compile(r"creative commons attribution([a-z -]*?) (\d\.\d) international( public license)?")
_CC_PARTS = {"noncommercial": "-NC", "noderivatives": "-ND", "sharealike": "-SA"}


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


def github_token() -> str:
    return setting("GH_TOKEN") or setting("GITHUB_TOKEN")


def token_not_accepted(title: str, service: str, url: str) -> LoginNeededError:
    return LoginNeededError(
        f"{title} did not accept the token: it is wrong, expired or revoked.\n"
        f"Make a new one at {url} and run `datamgr login {service}`. One in the environment comes first.",
        service,
        [Requirement("token", "The token was not accepted. Make a new one", url)],
    )


def check_token(client: Client, origin: str, path: str, token: str | None, refusal: LoginNeededError) -> bool:
    access = Access(origin, bearer(token or "", refusal.service))
    if (status := client.request("GET", origin + path, access=access).status_code) == 401:
        raise refusal
    return status == 200


def rate_limited(title: str, how_to_log_in: str, access: Access, response: httpx.Response) -> TransferError:
    wait = access.wait_hint(response) or retry_after(response)
    when = f"in {wait:,.0f} seconds" if wait else "later"
    more = "" if access.headers() else f" It is higher with a token: {how_to_log_in}."
    return TransferError(
        f"{title}'s rate limit was reached. What had arrived is kept; run this again {when}.{more}"
    )


def seconds_to_reset(response: httpx.Response) -> float | None:
    reset = response.headers.get("X-RateLimit-Reset", "")
    return max(0.0, float(reset) - time.time()) if reset.isdecimal() else None


class TokenAccess(Access):
    """If the token is rejected, tries the saved login, and then no token: public data needs none."""

    redirects_to_cdn = True

    def __init__(self, origin: str, service: str, token: str | None, source: Source) -> None:
        super().__init__(origin, bearer(token, service) if token else {})
        self._service, self._source = service, source
        self.rejected: list[str] = []  # Authorization headers

    def rejects_token(self, response: httpx.Response) -> bool:
        return response.status_code == 401

    def renew(self, response: httpx.Response) -> bool:
        sent = response.request.headers.get("Authorization")
        if sent is None or sent in self.rejected or not self.rejects_token(response):
            return False
        self.rejected.append(sent)
        saved = self._source.saved_login(self._service)
        headers = bearer(saved.token, self._service) if saved and saved.token else {}
        self._headers = {} if headers.get("Authorization") in self.rejected else headers
        return True

    def notes(self, title: str) -> list[str]:
        instead = "the saved login was used" if self._headers else "none was sent"
        told = f"{title} did not accept a token, which is wrong, expired or revoked, so {instead}."
        return [told] if self.rejected else []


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
        if response.status_code == 429:
            return rate_limited("GitHub", GITHUB_LOGIN, self, response)
        if "Authorization" in response.request.headers and response.status_code in (401, 404):
            error = rate_limited("GitHub", GITHUB_LOGIN, self, response)
            return error.amend(after="Your token did not get the file either: it may have expired.")
        return None


class ZenodoAccess(Access):
    def wait_hint(self, response: httpx.Response) -> float | None:
        is_untold = response.status_code == 429 and "Retry-After" not in response.headers
        return seconds_to_reset(response) if is_untold else None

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


def get(
    client: Client, url: str, access: Access | None = None, accept: str = "*/*", *, gone: str = ""
) -> httpx.Response:
    """`gone` is the message for a 404."""
    response = ask(client, "GET", url, access, headers={"Accept": accept})
    if gone and response.status_code == 404:
        raise GoneError(gone)
    if response.status_code != 200:
        raise client.error_for(response, url, access)
    return response


def get_optional(client: Client, url: str, access: Access | None = None, **options: Any) -> bytes:
    """A page that a download can do without. Empty if it cannot be read."""
    with suppress(TransferError):
        if (response := client.request("GET", url, access=access, **options)).status_code == 200:
            return response.content
    return b""


def ask(client: Client, method: str, url: str, access: Access | None, **options: Any) -> httpx.Response:
    """The client renews a login once for each request, and two tokens may be rejected in turn."""
    response = client.request(method, url, access=access, **options)
    if isinstance(access, TokenAccess) and access.renew(response):
        return client.request(method, url, access=access, **options)
    return response


def at(*paths: str, default: Any = None) -> Any:
    """A field that is read from the first of these dotted paths that an answer has."""
    return Field(default, validation_alias=AliasChoices(*(AliasPath(*path.split(".")) for path in paths)))


def parse(model: type[Answer], answer: bytes, message: str, advice: str = "Check any proxy.") -> Answer:
    try:
        return model.model_validate_json(answer)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        place = " ".join(str(part) for part in problem["loc"] if isinstance(part, str)) or "the answer"
        raise TransferError(
            f"{message} ({one_line(place)}: {problem['msg']}). Nothing was downloaded. {advice}"
        ) from None


def one_line(text: str, most: int = 300) -> str:
    """A source's words, fit for a terminal."""
    return "".join(filter(str.isprintable, " ".join(text.split())))[:most]


def spdx_id(*spellings: str | None) -> str | None:
    """Of the first spelling that is known, or else the last spelling as it stands."""
    given = [one_line(text) for text in spellings if text]
    for text in map(str.lower, given):
        if found := next((spdx for pattern, spdx in _SPDX.items() if re.search(pattern, text)), None):
            return found
        if match := _CC_ADDRESS.search(text):
            return f"CC-{match[1].upper()}-{match[2]}"
        if match := _CC_NAME.fullmatch(text):
            parts = re.findall(r"[a-z]+", match[1])
            if set(parts) <= _CC_PARTS.keys():
                return f"CC-BY{''.join(_CC_PARTS[part] for part in parts)}-{match[2]}"
    return given[-1] if given else None


def citation(
    venue: str, authors: Sequence[str], title: str, date: str, doi: str | None, version: str | None
) -> Citation | None:
    """Of the dataset itself. Its key is for `add` to give."""
    if not (authors and title):
        return None
    return Citation(
        key="dataset",
        authors=[one_line(author) for author in authors],
        title=one_line(title),
        year=int(year[0]) if (year := re.search(r"\b[12][0-9]{3}\b", date)) else None,
        venue=venue,
        version=one_line(version) if version else None,
        doi=one_line(doi) if doi else None,
    )

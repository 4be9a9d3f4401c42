"""Asking a service: sending it a token, and reading its JSON and the licence and citation in that."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from datamgr.catalog.recipe import Citation
from datamgr.errors import GoneError, TransferError, UsageError
from datamgr.transfer import Access, Client

if TYPE_CHECKING:
    import httpx

    from datamgr.sources.interface import Source

Answer = TypeVar("Answer", bound=BaseModel)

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

"""What a project's public page says of it. One request, which needs no login and has no rate limit."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field, ValidationError

from datamgr.errors import GoneError, TransferError
from datamgr.sources.answers import citation, spdx_id
from datamgr.sources.interface import Statement
from datamgr.sources.physionet import pages
from datamgr.sources.physionet.refusals import ORIGIN, Project
from datamgr.transfer import Client

if TYPE_CHECKING:
    from bs4 import BeautifulSoup

_PROJECT_LINK = re.compile(r"/content/([^/]+)/([0-9]+(?:\.[0-9]+)*)/?$")


class _Creator(BaseModel):
    name: str = ""
    given: str = Field("", alias="givenName")
    family: str = Field("", alias="familyName")


class _LinkedData(BaseModel):
    name: str = ""
    date: str = Field(default="", alias="datePublished")
    identifier: str | None = None
    creator: list[_Creator] = Field(default_factory=list)


def latest_version(client: Client, slug: str) -> str:
    url = f"{ORIGIN}/content/{slug}/"
    response = client.request("GET", url, follow_redirects=False)
    if response.status_code == 404:
        raise GoneError(f"PhysioNet has no project {slug}. Check the name at {url}")
    if not response.has_redirect_location:
        raise client.error_for(response, url)
    if match := _PROJECT_LINK.search(response.headers["location"]):
        return match[2]
    raise TransferError(f"PhysioNet did not name the latest version of {slug}. See {url}")


def project_page(client: Client, project: Project) -> bytes:
    response = client.request("GET", project.page)
    if response.status_code == 404:
        raise GoneError(f"PhysioNet has no {project}. See {project.latest}")
    if response.status_code != 200:
        raise client.error_for(response, project.page)
    return response.content


def statement(project: Project, page: bytes) -> Statement:
    document = pages.parse(page)
    about = _linked_data(document)
    authors = [name for one in about.creator if (name := one.name or f"{one.given} {one.family}".strip())]
    doi = about.identifier and about.identifier.partition("doi.org/")[2]
    links = document.select('div.card:has(> h5:-soup-contains("Parent Projects")) a[href]')
    parents = filter(None, (_PROJECT_LINK.search(str(link["href"])) for link in links))
    policy = pages.tier(page)
    return Statement(
        keys={},
        licence=spdx_id(pages.licence_name(page, project.slug)),
        version=project.version,
        title=about.name,
        citation=citation("PhysioNet", authors, about.name, about.date, doi, project.version),
        parents=[f"physionet://{match[1]}/{match[2]}" for match in parents],
        publishes_parents=policy == pages.OPEN,
        access=None if policy == pages.OPEN else policy or "its page shows no policy that datamgr knows",
        signed_for=policy is not None,
    )


def title(page: bytes) -> str:
    return _linked_data(pages.parse(page)).name


def _linked_data(document: BeautifulSoup) -> _LinkedData:
    for script in document.select('script[type="application/ld+json"]'):
        with suppress(ValidationError):
            return _LinkedData.model_validate_json(script.string or "")
    return _LinkedData()

"""What PhysioNet's pages say. Touches neither disk nor network."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import unquote

from pydantic import BaseModel, Field, ValidationError

from datamgr.sources.answers import citation, spdx_id
from datamgr.sources.interface import Statement
from datamgr.sources.physionet.refusals import CREDENTIALED_ONLY, Project

if TYPE_CHECKING:
    from bs4 import BeautifulSoup

OPEN = "Open Access"
_TIERS = (OPEN, "Restricted Access", "Credentialed Access", "Contributor Review")
_PAGE_CHROME = "head, nav, header, footer, script, style, noscript, form, .alert"
_HEADINGS = "h1, h2, h3, h4, h5, h6"
_INDEX_LINE = re.compile(r'<a href="([^"/]+)">[^<]*</a>\s+\S+ \S+\s+([0-9]{1,18})\s*$', re.MULTILINE)

PROJECT_LINK = re.compile(r"/content/([^/]+)/([0-9]+(?:\.[0-9]+)*)/?$")


def parse(page: bytes) -> BeautifulSoup:
    from bs4 import BeautifulSoup

    return BeautifulSoup(page.decode(errors="replace"), "lxml")


def _one_line(text: str) -> str:
    return " ".join(text.split())


def is_signed_in(page: bytes) -> bool:
    """The menu is all that differs between "who are you?" and "not for you"."""
    return b'id="nav_logout"' in page


def is_signed_out(page: bytes) -> bool:
    return b'id="nav_login"' in page and not is_signed_in(page)


def is_site_page(page: bytes) -> bool:
    """An unknown project gets the site's own 404, and an unknown file gets the web server's."""
    return b"404: Not Found" in page


def csrf_token(page: bytes) -> str | None:
    field = parse(page).select_one("input[name=csrfmiddlewaretoken][value]")
    return str(field["value"]) if field else None


def files_section(page: bytes) -> str:
    """The words from the Files heading on. The authors' description above it could say anything."""
    document = parse(page)
    start = document.find(id="files")
    if start is None:
        return ""
    start.insert_before("\0")
    # `get_text` leaves out scripts, one of which repeats the description for search engines.
    return _one_line(document.get_text(" ").rpartition("\0")[2])


def shell_commands(page: bytes) -> list[str]:
    """The ways to download that follow the Files heading. The authors write what is above it."""
    start = parse(page).find(id="files")
    shown = start.find_all_next("pre", class_="shell-command") if start else []
    return [_one_line(command.get_text()) for command in shown]


def tier(page: bytes) -> str | None:
    """By its badge. The licence does not tell: a project under contributor review can be CC0."""
    badges = (_one_line(badge.get_text()).title() for badge in parse(page).select("span.badge"))
    by_its_files = "Credentialed Access" if CREDENTIALED_ONLY in files_section(page) else None
    return next((badge for badge in badges if badge in _TIERS), by_its_files)


def licence_name(page: bytes, slug: str) -> str | None:
    link = parse(page).select_one(f'a[href*="/{slug}/view-license/"]')
    return (_one_line(link.get_text())[:200] or None) if link else None


def agreement_text(page: bytes) -> str | None:
    """The agreement alone, so that its hash survives a new menu, footer or form token."""
    document = parse(page)
    for element in document.select(f'{_PAGE_CHROME}, a:-soup-contains("Back to ")'):
        element.extract()
    content = document.select_one(".container:has(h1)") or document.find("main") or document
    for numbered in content.select("ol"):
        for number, clause in enumerate(numbered.find_all("li", recursive=False), 1):
            clause.insert(0, f"{number}. ")
    for block in content.select(f"{_HEADINGS}, p, li, div, tr, br"):
        block.insert_before("\0")
        block.insert_after("\0")
    lines = [line for block in content.get_text().split("\0") if (line := _one_line(block))]
    # A project with no agreement still has the page, with headings and nothing under them.
    for heading in content.select(_HEADINGS):
        heading.extract()
    return "\n".join(lines) + "\n" if content.get_text().replace("\0", "").strip() else None


def index_sizes(page: bytes) -> dict[str, int]:
    """File names and sizes in a folder's index. Long link texts are cut, so the name comes from the link."""
    return {unquote(name): int(size) for name, size in _INDEX_LINE.findall(page.decode(errors="replace"))}


class _Creator(BaseModel):
    name: str = ""
    given: str = Field("", alias="givenName")
    family: str = Field("", alias="familyName")


class _LinkedData(BaseModel):
    name: str = ""
    date: str = Field(default="", alias="datePublished")
    identifier: str | None = None
    creator: list[_Creator] = Field(default_factory=list)


def statement(project: Project, page: bytes) -> Statement:
    document = parse(page)
    about = _linked_data(document)
    authors = [name for one in about.creator if (name := one.name or f"{one.given} {one.family}".strip())]
    doi = about.identifier and about.identifier.partition("doi.org/")[2]
    links = document.select('div.card:has(> h5:-soup-contains("Parent Projects")) a[href]')
    parents = filter(None, (PROJECT_LINK.search(str(link["href"])) for link in links))
    policy = tier(page)
    return Statement(
        keys={},
        licence=spdx_id(licence_name(page, project.slug)),
        version=project.version,
        title=about.name,
        citation=citation("PhysioNet", authors, about.name, about.date, doi, project.version),
        parents=[f"physionet://{match[1]}/{match[2]}" for match in parents],
        publishes_parents=policy == OPEN,
        access=None if policy == OPEN else policy or "its page shows no policy that datamgr knows",
        signed_for=policy is not None,
    )


def title(page: bytes) -> str:
    return _linked_data(parse(page)).name


def _linked_data(document: BeautifulSoup) -> _LinkedData:
    for script in document.select('script[type="application/ld+json"]'):
        with suppress(ValidationError):
            return _LinkedData.model_validate_json(script.string or "")
    return _LinkedData()

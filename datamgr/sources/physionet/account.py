"""What PhysioNet's own pages show of the account that is logged in. They are only ever read."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date
from typing import TYPE_CHECKING

from datamgr.dates import parse_date
from datamgr.errors import DatamgrError, TransferError
from datamgr.sources.answers import one_line
from datamgr.sources.physionet import pages
from datamgr.sources.physionet.refusals import ORIGIN, Project
from datamgr.store.holdings import AccountStanding
from datamgr.store.log import now
from datamgr.transfer import Access, Client

if TYPE_CHECKING:
    from bs4 import Tag

_DAY = re.compile(r"([A-Z][a-z]{2})[a-z]*\.? (\d\d?), (\d{4})")
_GROUPS = ("active", "under review", "expired", "rejected")


class Account:
    def __init__(self, client: Client, session: dict[str, str]) -> None:
        self._client, self._access = client, Access(ORIGIN, session)

    def standing(self, project: Project | None = None, title: str = "") -> AccountStanding | None:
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
        cells = self._select(f"/request-access-status/{project.slug}/{project.version}/", "td:last-child")
        said = [cell.get_text(" ").lower() for cell in cells]
        return next((s for s in ("accepted", "pending", "rejected") if any(s in cell for cell in said)), None)

    def _select(self, path: str, selector: str) -> list[Tag]:
        """Nothing, if the page cannot be read."""
        with suppress(TransferError):
            reply = self._client.request(
                "GET", ORIGIN + path, access=self._access, follow_redirects=False, retry=False
            )
            if reply.status_code == 200:
                return pages.parse(reply.content).select(selector)
        return []


def _day(text: str) -> date | None:
    with suppress(DatamgrError):
        if match := _DAY.search(text):
            return parse_date(f"{match[2]} {match[1]} {match[3]}")
    return None

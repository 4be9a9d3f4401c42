"""A run through the missing articles, and when to give up on it.

Requests go one at a time, and heed robots.txt, the delay and Retry-After.
"""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from urllib.parse import urljoin, urlsplit

import httpx
from protego import Protego

from datamgr.catalog.config import Config
from datamgr.catalog.jama import Journal
from datamgr.errors import AccessDeniedError, CheckFailedError, DatamgrError, TransferError
from datamgr.jama.cases import Article, State
from datamgr.jama.pages import Page, Reading, UnreadablePageError
from datamgr.jama.transports import Cookies, Get
from datamgr.progress import Progress
from datamgr.transfer.retrying import (
    LONGEST_WAIT,
    TEMPORARY_STATUSES,
    RetryableError,
    RetryPolicy,
    retry_after,
)
from datamgr.transfer.routes import Routes

ROBOT_NAME = "datamgr"
MOST_REDIRECTS = 10
_ROBOTS_BYTES = 512 * 2**10  # as much as RFC 9309 asks a crawler to read
DISALLOWED = Reading("no access", "robots.txt disallows it")
_AGENT_LINE = re.compile(r"(?i)(?<![^\r\n])([ \t]*user[- ]?agent[ \t]*:?[ \t]*)([a-z_-]+)[^\s#]*")
RATE_LIMITED = Reading("challenged", "too many requests, HTTP 429")


class ComeBackLaterError(TransferError):
    """The journal asked for a longer pause than a run should sit through."""


def _whole_token(line: re.Match[str]) -> str:
    """Protego would take a group for `data` as ours. RFC 9309, 2.2.1, matches the whole product token."""
    return line[1] + (ROBOT_NAME if line[2].lower() == ROBOT_NAME else "another")


class Visitor:
    def __init__(
        self, journal: Journal, get: Get, config: Config, cookies: Cookies, delay: float, progress: Progress
    ) -> None:
        self._journal, self._transport, self._cookies = journal, get, cookies
        self._retry_policy = RetryPolicy(config.network.retries, config.network.backoff, progress)
        self._routes, self._progress = Routes(config.rewrite), progress
        self._robots = Protego.parse("")
        self._not_before = self._last_reply = float("-inf")
        self.delay = delay
        self.requests = 0

    def read_robots(self) -> None:
        """As RFC 9309 has it: a missing file permits everything, and an unreachable one nothing."""
        _, reply = self._follow(urljoin(self._journal.site, "/robots.txt"))
        if reply.status_code == 429 or self._is_challenge(reply):
            raise AccessDeniedError(
                "the journal answered the request for robots.txt with a challenge or block."
            )
        if reply.status_code >= 500 or reply.status_code in TEMPORARY_STATUSES:
            raise TransferError(f"the journal's robots.txt could not be read (HTTP {reply.status_code}).")
        if reply.status_code == 200:
            text = reply.content[:_ROBOTS_BYTES].decode("utf-8-sig", "replace")
            self._robots = Protego.parse(_AGENT_LINE.sub(_whole_token, text))
        rate = self._robots.request_rate(ROBOT_NAME)
        asked = max(
            self._robots.crawl_delay(ROBOT_NAME) or 0, rate.seconds / max(rate.requests, 1) if rate else 0
        )
        if asked > LONGEST_WAIT:
            raise AccessDeniedError(f"the journal's robots.txt asks for {asked:g} s between requests.")
        if asked > self.delay:
            self.delay = asked
            self._progress.note(f"The journal's robots.txt asks for {asked:g} s between requests.")

    def allows(self, address: str) -> bool:
        elsewhere = urlsplit(address).netloc != urlsplit(self._journal.site).netloc
        return elsewhere or bool(self._robots.can_fetch(address, ROBOT_NAME))

    def visit(self, link: str) -> Reading:
        try:
            return self._classify(*self._follow(link))
        except AccessDeniedError as error:
            return Reading("no access", str(error))
        except UnreadablePageError as error:
            return Reading("failed", f"the page {error}")
        except (httpx.InvalidURL, UnicodeError):
            return Reading("failed", "it leads to an address that is not valid")
        except ComeBackLaterError:
            raise
        except TransferError as error:
            return Reading("failed", str(error).rstrip("."))

    def _classify(self, address: str, reply: httpx.Response) -> Reading:
        status = f"HTTP {reply.status_code}"
        if self._is_challenge(reply):
            return Reading("challenged", f"a challenge page, {status}")
        if reply.status_code == 429:
            return RATE_LIMITED
        if reply.status_code in (404, 410):
            return Reading("gone", status)
        if reply.status_code in (401, 402, 403, 451):
            return Reading("no access", status)
        if reply.status_code != 200:
            return Reading("failed", status)
        if not reply.content.strip():
            return Reading("failed", "the page is empty")
        return Page(reply.content, self._journal).read(address)

    def _is_challenge(self, reply: httpx.Response) -> bool:
        if reply.headers.get("cf-mitigated") == "challenge":
            return True
        if reply.status_code not in (403, 429, 503):
            return False
        try:
            page = Page(reply.content, self._journal)
        except UnreadablePageError:
            return False
        return page.is_challenge() and not page.is_abstract()

    def _follow(self, address: str) -> tuple[str, httpx.Response]:
        """The address where the redirects end, before any rewrite, and what was there."""
        for _ in range(MOST_REDIRECTS + 1):
            if not self.allows(address):
                raise AccessDeniedError("it leads to an address that robots.txt disallows")
            reply = self._retry_policy.last_reply(partial(self._get, address), self._wait_for)
            if not reply.has_redirect_location:
                return address, reply
            address = self._next_hop(address, reply.headers["location"])
        raise TransferError(f"the journal redirected more than {MOST_REDIRECTS} times.")

    def _next_hop(self, address: str, location: str) -> str:
        site = self._journal.site.rstrip("/") + "/"
        mirror, sent_to = self._routes.rewritten(site), self._routes.rewritten(address)
        target = self._routes.redirected(sent_to, location)
        if target.startswith(mirror):
            return site + target.removeprefix(mirror)
        # A mirror under a path may leave that path out of the addresses that it gives.
        return urljoin(address, location)

    def _wait_for(self, reply: httpx.Response) -> float | None:
        if reply.status_code not in TEMPORARY_STATUSES or self._is_challenge(reply):
            return None
        asked = retry_after(reply) or 0
        if asked > LONGEST_WAIT:
            raise ComeBackLaterError(f"the journal asks to be left alone for {asked / 60:,.0f} minutes.")
        if asked:  # it binds the next page too, once the retries of this one have run out
            self._progress.note(f"The journal asks for a pause of {asked:.0f} s.")
            self._not_before = time.monotonic() + asked
        return 0

    def _get(self, address: str) -> httpx.Response:
        wait = max(self._not_before, self._last_reply + self.delay) - time.monotonic()
        if wait > 0:
            self._progress.cancelled.wait(wait)
        self._progress.raise_if_cancelled()
        requested = self._routes.rewritten(address)
        cookie = self._cookies.header(address, requested)
        self.requests += 1
        try:
            reply = self._transport(address, {"Cookie": cookie} if cookie else {})
        except TransferError as error:
            raise RetryableError(error) from None
        finally:
            self._last_reply = time.monotonic()
        self._cookies.update(address, requested, reply.headers.get_list("set-cookie"))
        return reply


# How many pages of a kind, with no case between them, end the run. Once a case has been read, withdrawn
# articles say nothing of the rest, and pages in a new layout are worth keeping for a mended recipe.
_LIMITS: dict[State, int] = {"challenged": 2, "no access": 5, "failed": 5}
_PROBE_LIMITS = _LIMITS | {"no access": 3, "failed": 3, "layout changed": 3, "gone": 10}


def crawl(
    articles: Sequence[Article], visitor: Visitor, progress: Progress, *, probe: bool = True
) -> Iterator[tuple[Article, Reading]]:
    """Every reading is yielded before the error that it may cause, so that it is recorded.

    The probe is the run's first pages, under a stricter limit until one of them gives a case.
    """
    visitor.read_robots()
    allowed = []
    for article in articles:
        if visitor.allows(article.link):
            allowed.append(article)
        else:
            yield article, DISALLOWED
    if not allowed:
        raise AccessDeniedError("the journal's robots.txt does not allow these articles to be fetched.")

    since_a_case: Counter[State] = Counter()
    for article in allowed:
        reading = visitor.visit(article.link)
        yield article, reading
        state = reading.state
        if state == "ok":
            if probe:
                progress.note("Full-text access is confirmed.")
            probe = False
            since_a_case.clear()
            continue
        since_a_case[state] += 1
        count = since_a_case[state]
        if reading == RATE_LIMITED or count == (_PROBE_LIMITS if probe else _LIMITS).get(state):
            raise _giving_up(reading, count)
    if probe and len(allowed) in (since_a_case["challenged"], since_a_case["no access"]):
        raise _giving_up(reading, len(allowed))


def _giving_up(last: Reading, count: int) -> DatamgrError:
    pages = "the page" if count == 1 else f"{count} pages in a row"
    if last.state == "challenged":
        return AccessDeniedError(
            f"the journal blocked {pages} ({last.detail}), and datamgr does not work round that. "
            "Ask the publisher to allow the retrieval, or `datamgr adopt` pages that you saved in a browser."
        )
    if last.state == "no access":
        return AccessDeniedError(
            f"there was no full-text access to {pages} ({last.detail}). Use your institution's network, "
            "or sign in with a browser and give its cookies with --cookies."
        )
    if last.state == "layout changed":
        return CheckFailedError(
            f"no case could be read from {pages} ({last.detail}). They are kept: mend the selector in a "
            "copy of the recipe."
        )
    return TransferError(f"{pages} could not be fetched ({last.detail}). Check the network and [rewrite].")

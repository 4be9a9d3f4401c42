"""What a page is, and the case that it holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from bs4 import BeautifulSoup, Comment, Tag, UnicodeDammit
from bs4.exceptions import ParserRejectedMarkup

from datamgr.catalog.jama import Journal
from datamgr.jama.cases import Case, State, article_number, is_abstract

MAX_PAGE_BYTES = 16 * 2**20
MAX_TAGS = 200_000
MAX_DEPTH = 256

# Only what HTML itself folds: a no-break or thin space is part of the text.
_HTML_SPACE = re.compile(r"[ \t\n\r\f]+")
_END = re.compile(r"</(body|html)", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    state: State
    detail: str = ""  # in our words, never the page's
    case: Case | None = None
    # The page of a case is kept, and one in a new layout, to be read again once the recipe is mended.
    page: bytes | None = field(default=None, repr=False, compare=False)


class UnreadablePageError(Exception):
    """Its text completes "the page ..."."""


class Page:
    def __init__(self, data: bytes, journal: Journal) -> None:
        self._data, self._journal, self._selectors = data, journal, journal.selectors
        text = _decode(data)
        try:
            # The doctype stops Beautiful Soup warning that the text looks like XML or a file name.
            self._soup = _ShallowSoup(f"<!DOCTYPE html>{text}", "lxml")
        except (ParserRejectedMarkup, UnicodeError):
            raise UnreadablePageError("is not HTML") from None
        self._ends = _END.search(text) is not None

    def article_number(self) -> int | None:
        return next(filter(None, map(article_number, self._own_addresses())), None)

    def is_challenge(self) -> bool:
        title = _text(self._soup.title)
        return title.startswith(tuple(self._journal.challenge_titles)) or self._has(self._selectors.challenge)

    def is_abstract(self) -> bool:
        return self._has(self._selectors.abstract_only)

    def read(self, address: str = "") -> Reading:
        """`address` is where the request ended, after any redirects."""
        selectors = self._selectors
        quiz, body = self._soup.select_one(selectors.quiz), self._soup.select_one(selectors.body)
        reading = self._case(quiz, body)
        if reading.case and not self._ends and self._journal.body_ends_at not in _text(body):
            return Reading("failed", "the page is cut short")
        if reading.case and reading.case.explanation:
            return reading
        if self.is_abstract() or is_abstract(address):
            return Reading("no access", "only the abstract was served")
        # A whole article may carry a sign-in form or a CAPTCHA of its own, in a menu or a comment box.
        if quiz is None and body is None and self.article_number() is None:
            if self._has(selectors.sign_in):
                return Reading("no access", "a sign-in page was served")
            if self.is_challenge():
                return Reading("challenged", "a challenge page was served")
            if address and article_number(urlsplit(address).path) is None:
                return Reading("no access", "the request was sent on to a page that is no article")
        return reading

    def _case(self, quiz: Tag | None, body: Tag | None) -> Reading:
        selectors = self._selectors
        if quiz is None or body is None:
            return self._unmatched("selectors.quiz" if quiz is None else "selectors.body")
        question = _text(quiz.select_one(selectors.question))
        options = tuple(_text(option) for option in quiz.select(selectors.option))
        if not question or not options:
            return self._unmatched("selectors.option" if question else "selectors.question")
        history, diagnosis, explanation = self._sections(body)
        if not history:
            return self._unmatched("headings.case")
        kind = _text(self._soup.select_one(selectors.article_type))
        has_image = body.select_one(selectors.image) is not None
        case = Case(history, question, options, diagnosis, explanation, kind, has_image)
        return Reading("ok", case=case, page=self._data)

    def _unmatched(self, key: str) -> Reading:
        return Reading("layout changed", f"nothing matches the recipe's `journal.{key}`", page=self._data)

    def _sections(self, body: Tag) -> tuple[tuple[str, ...], str, tuple[str, ...]]:
        headings = self._journal.headings
        history: list[str] = []
        explanation: list[str] = []
        section: list[str] | None = None
        diagnosis = previous = ""
        for text in self._paragraphs(body):
            if text in headings.case:
                section = history
            elif text in headings.discussion:
                section = explanation
            elif text in headings.diagnosis or text in headings.next_step:
                pass
            elif previous in headings.diagnosis:
                diagnosis = text
            elif previous in headings.next_step:
                pass  # it gives the answer away
            elif section is not None and text and text.count(" ") >= self._journal.fewest_spaces:
                section.append(text)
            previous = text
        return tuple(history), diagnosis, tuple(explanation)

    def _paragraphs(self, body: Tag) -> Iterator[str]:
        wanted = {id(paragraph) for paragraph in body.select(self._selectors.paragraph)}
        waiting = [(tag, False) for tag in reversed(body.find_all(recursive=False))]
        while waiting:
            tag, searched = waiting.pop()
            # An outer div's text holds that of every div within it, so those need no second search.
            if tag.name == "div" and not searched:
                if self._journal.body_ends_at in _text(tag):
                    return
                searched = True
            if id(tag) in wanted:
                yield _text(tag)
            else:
                waiting += [(child, searched) for child in reversed(tag.contents) if isinstance(child, Tag)]

    def _own_addresses(self) -> Iterator[str]:
        for tag in self._soup.find_all("link", rel="canonical"):
            yield str(tag.get("href"))
        for tag in self._soup.find_all("meta", property="og:url"):
            yield str(tag.get("content"))
        for node in self._soup.contents:
            if isinstance(node, Comment) and "saved from url=" in node:
                yield node

    def _has(self, selector: str) -> bool:
        return self._soup.select_one(selector) is not None


def read_page(data: bytes, journal: Journal) -> Reading:
    try:
        return Page(data, journal).read()
    except UnreadablePageError as error:
        return Reading("failed", f"the page {error}")


def _decode(data: bytes) -> str:
    if len(data) > MAX_PAGE_BYTES:
        raise UnreadablePageError(f"is larger than the limit of {MAX_PAGE_BYTES >> 20} MiB")
    if data.count(b"<") > MAX_TAGS:
        raise UnreadablePageError(f"has more than the limit of {MAX_TAGS:,} tags")
    if not data:  # Beautiful Soup would report that it could not be decoded
        return ""
    return UnicodeDammit(data, user_encodings=["utf-8"], is_html=True).unicode_markup or ""


class _ShallowSoup(BeautifulSoup):
    """Building and searching a tree both take time in proportion to its depth, for every tag."""

    def pushTag(self, tag: Tag) -> None:
        if len(self.tagStack) > MAX_DEPTH:
            raise UnreadablePageError(f"is nested deeper than the limit of {MAX_DEPTH}")
        super().pushTag(tag)


def _text(tag: Tag | None) -> str:
    return _HTML_SPACE.sub(" ", tag.get_text()).strip() if tag else ""

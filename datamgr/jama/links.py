"""The list of articles. A user's recipe can name any list, so nothing in one is trusted."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from datamgr.errors import UsageError

LETTERS = ("A", "B", "C", "D")
MOST_ARTICLES = 100_000
_ARTICLE = re.compile(
    r"/journals/(?P<journal>[a-z0-9-]{1,60})/(?P<form>fullarticle|article-abstract)/(?P<number>[0-9]{1,12})\b",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Article:
    id: int  # the list's own
    link: str
    journal: str
    number: int  # the publisher's, which is the same in every form of the address
    answer_idx: str
    answer: str


def article_number(address: str) -> int | None:
    """Whatever the host: a library's proxy changes it, or puts the whole address in a query."""
    match = _ARTICLE.search(unquote(address))
    return int(match["number"]) if match else None


def is_abstract(address: str) -> bool:
    match = _ARTICLE.search(address)
    return match is not None and match["form"].lower() == "article-abstract"


def read_articles(rows: Iterable[Mapping[str, Any]], site: str, origin: str) -> list[Article]:
    """`origin` names the list, for messages. A list without ids is numbered from 0."""
    articles: dict[int, Article] = {}
    ids: set[int] = set()
    for position, row in enumerate(rows):
        if position == MOST_ARTICLES:
            raise UsageError(f"{origin}: has more than the limit of {MOST_ARTICLES:,} links.")
        try:
            article = _article(lower_keys(row), position, site.rstrip("/"))
            if article.id in ids or article.number in articles:
                raise ValueError("repeats the `id` or the article of an earlier row")
        except ValueError as error:
            raise UsageError(
                f"{origin}: row {position + 1} {error}. Nothing was asked of the journal."
            ) from None
        articles[article.number] = article
        ids.add(article.id)
    if not articles:
        raise UsageError(f"{origin}: lists no articles.")
    return list(articles.values())


def lower_keys(row: Mapping[str, Any]) -> dict[str, Any]:
    return {"_".join(key.lower().split()): value for key, value in row.items()}


def _article(row: Mapping[str, Any], position: int, site: str) -> Article:
    for name in ("link", "answer_idx", "answer"):
        if not isinstance(row.get(name), str) or not row[name].strip():
            raise ValueError(f"has no text in `{name}`")
    listed_id = str(row.get("id", position)).strip().removesuffix(".0")
    if not re.fullmatch(r"[0-9]{1,12}", listed_id):
        raise ValueError("has an `id` that is not a whole number")
    link = row["link"].strip()
    match = _ARTICLE.match(link, len(site)) if link[: len(site)].lower() == site.lower() else None
    # What follows the number is what a browser's address bar adds; it is never requested.
    if not match or link[match.end() :][:1] not in ("", "/", "?", "#"):
        raise ValueError(f"has a `link` that is not {site}/journals/JOURNAL/fullarticle/NUMBER")
    letter = row["answer_idx"].strip().upper()
    if letter not in LETTERS:
        raise ValueError("has an `answer_idx` that is not A, B, C or D")
    if re.search("[\ud800-\udfff]", row["answer"]):
        raise ValueError("has an `answer` that is not valid Unicode")
    journal, number = match["journal"].lower(), int(match["number"])
    address = f"{site}/journals/{journal}/fullarticle/{number}"
    return Article(int(listed_id), address, journal, number, letter, row["answer"])

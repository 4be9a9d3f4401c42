"""Listed articles and their cases: the checks on both, and a case's digest and tables.

A user's recipe can name any list, so nothing in one is trusted. The same cases give the same bytes anywhere.
"""

import csv
import hashlib
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import unquote

from datamgr.catalog.jama import Journal
from datamgr.errors import UsageError

LETTERS = ("A", "B", "C", "D")
MOST_ARTICLES = 100_000
_ARTICLE = re.compile(
    r"/journals/(?P<journal>[a-z0-9-]{1,60})/(?P<form>fullarticle|article-abstract)/(?P<number>[0-9]{1,12})\b",
    re.IGNORECASE | re.ASCII,
)
PARSER_VERSION = 1  # raise it whenever the same page would give another case
OPTION_FIELDS = ("opa", "opb", "opc", "opd")
FIELDS = ("link", "question", *OPTION_FIELDS, "diagnosis", "answer_idx", "answer", "explanation", "field")
State = Literal["ok", "no access", "challenged", "gone", "layout changed", "failed"]
Flag = Literal["not four options", "answer differs", "no explanation"]

_PLAIN_PUNCTUATION = str.maketrans("‐‒–—−‘’“”", "-----''\"\"")
# JSON allows these bare, but `str.splitlines` would cut a record at them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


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


@dataclass(frozen=True, slots=True)
class Case:
    history: tuple[str, ...]  # paragraphs; none where they are already run into the question
    question: str
    options: tuple[str, ...]
    diagnosis: str
    explanation: tuple[str, ...]  # paragraphs
    field: str
    has_image: bool | None  # None where the case came from the authors' layout, which does not say


Cases = Sequence[tuple[Article, Case]]


def authors_fields(article: Article, case: Case, between: str = "") -> dict[str, str]:
    """The authors put nothing between paragraphs, and a space before the quiz's question."""
    lead = [between.join(case.history)] if case.history else []
    return {
        "link": article.link,
        "question": (between or " ").join([*lead, case.question]),
        **dict(zip(OPTION_FIELDS, (*case.options, "", "", "", ""), strict=False)),
        "diagnosis": case.diagnosis,
        "answer_idx": article.answer_idx,
        "answer": article.answer,
        "explanation": between.join(case.explanation),
        "field": case.field,
    }


def digest(fields: Mapping[str, str]) -> str:
    """Blind to white space and images, so that a page and a row of `jama_raw` give the same."""
    texts = [unicodedata.normalize("NFC", "".join(fields[name].split())) for name in FIELDS]
    return hashlib.sha256(json.dumps(texts, separators=(",", ":")).encode()).hexdigest()


def reader_digest(journal: Journal) -> str:
    """Changes whenever kept pages are worth reading again."""
    return hashlib.sha256(f"{PARSER_VERSION} {journal.model_dump_json()}".encode()).hexdigest()[:16]


def flags(article: Article, case: Case) -> list[Flag]:
    found: list[Flag] = []
    if len(case.options) != len(LETTERS) or not all(option.strip() for option in case.options):
        found.append("not four options")
    option = dict(zip(LETTERS, case.options, strict=False)).get(article.answer_idx, "")
    if not _spellings(option, article.answer_idx) & _spellings(article.answer, article.answer_idx):
        found.append("answer differs")
    if not "".join(case.explanation).strip():
        found.append("no explanation")
    return found


def _spellings(text: str, letter: str) -> set[str]:
    """With and without a leading `C.`, which may be the letter or may begin "C. difficile"."""
    plain = "".join(unicodedata.normalize("NFKC", text).casefold().translate(_PLAIN_PUNCTUATION).split())
    return {plain.rstrip("."), plain.removeprefix(f"{letter.lower()}.").rstrip(".")} - {""}


def case_line(article: Article, case: Case) -> bytes:
    row = {
        "id": article.id,
        **authors_fields(article, case, between="\n\n"),
        "journal": article.journal,
        "has_image": case.has_image,
    }
    return (json.dumps(row, ensure_ascii=False).translate(_LINE_BREAKS) + "\n").encode()


def case_in(line: bytes) -> Case:
    """Undoes `case_line` for a case read from a page, whose paragraphs hold no line break."""
    row = json.loads(line)
    *history, question = row["question"].split("\n\n")
    options = tuple(row[name] for name in OPTION_FIELDS)
    explanation = tuple(filter(None, row["explanation"].split("\n\n")))
    return Case(
        tuple(history), question, options, row["diagnosis"], explanation, row["field"], row["has_image"]
    )


def cases_jsonl(cases: Cases) -> bytes:
    return b"".join(case_line(article, case) for article, case in cases)


def raw_csv(cases: Cases) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, FIELDS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(authors_fields(article, case) for article, case in cases)
    return text.getvalue().encode()


def raw_json(cases: Cases) -> bytes:
    """Here `id` counts the rows kept, as the authors' does, so it leaves the list's at a missing case."""
    rows = [{"id": n, **authors_fields(article, case)} for n, (article, case) in enumerate(cases)]
    return json.dumps(rows, indent=4).encode()

"""A case as its page gives it, the checks on it, and the digest that two labs can compare."""

import hashlib
import json
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from datamgr.catalog.jama import Journal
from datamgr.jama.links import LETTERS, Article

PARSER_VERSION = 1  # raise it whenever the same page would give another case
OPTION_FIELDS = ("opa", "opb", "opc", "opd")
FIELDS = ("link", "question", *OPTION_FIELDS, "diagnosis", "answer_idx", "answer", "explanation", "field")
State = Literal["ok", "no access", "challenged", "gone", "layout changed", "failed"]
Flag = Literal["not four options", "answer differs", "no explanation"]

_PLAIN_PUNCTUATION = str.maketrans("‐‒–—−‘’“”", "-----''\"\"")


@dataclass(frozen=True, slots=True)
class Case:
    history: tuple[str, ...]  # paragraphs; none where they are already run into the question
    question: str
    options: tuple[str, ...]
    diagnosis: str
    explanation: tuple[str, ...]  # paragraphs
    field: str
    has_image: bool | None  # None where the case came from the authors' layout, which does not say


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

"""Cases that the user already has: pages saved from a browser, or the authors' `jama_raw` files."""

import email
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from datamgr.catalog.jama import Journal
from datamgr.catalog.tables import Layout
from datamgr.errors import UsageError
from datamgr.formats import read_rows
from datamgr.jama.cases import OPTION_FIELDS, Article, Case, article_number, lower_keys
from datamgr.jama.pages import MAX_PAGE_BYTES, Page, Reading, UnreadablePageError
from datamgr.jama.summary import RAW, SAVED_PAGE
from datamgr.store import folders

_RAW_COLUMNS = ("link", "question", *OPTION_FIELDS, "diagnosis", "explanation", "field")


def saved_articles(
    path: Path, articles: Sequence[Article], journal: Journal, skipped: Counter[str]
) -> Iterator[tuple[Article, Reading, str]]:
    """What a file or folder has of each article, with its kind. Pages come first."""
    files = [path / name for name in sorted(folders.walk(path))] if path.is_dir() else [path]
    tables = [file for file in files if file.suffix.lower() in (".json", ".csv")]
    raw = [file for file in tables if file == path or "jama_raw" in file.name.lower()]
    for article, reading in saved_pages(sorted(set(files) - set(raw)), articles, journal, skipped):
        yield article, reading, SAVED_PAGE
    for file in filter(Path.is_file, raw):
        # Read whole first, so that a file that is wrong half-way gives nothing.
        for article, case in list(raw_cases(read_rows(file, Layout()), articles, file, skipped)):
            yield article, Reading("ok", case=case), RAW


def saved_pages(
    files: Iterable[Path], articles: Sequence[Article], journal: Journal, skipped: Counter[str]
) -> Iterator[tuple[Article, Reading]]:
    """Each page of a listed article, known by the address that it gives as its own."""
    by_number = {article.number: article for article in articles}
    for file in files:
        try:
            html = _html_in(file)
            if html is None:
                continue
            page = Page(html, journal)
        except OSError as error:
            skipped[f"could not be read: {error.strerror}"] += 1
        except RecursionError:
            skipped["an archive that is nested too deeply"] += 1
        except UnreadablePageError as error:
            skipped[f"a page that {error}"] += 1
        else:
            if (number := page.article_number()) in by_number:
                yield by_number[number], page.read()
            else:
                skipped["a page with no article's address" if number is None else "not in the link list"] += 1


def _html_in(file: Path) -> bytes | None:
    """None for the images, scripts and styles that a browser saves beside a page."""
    if not file.is_file():  # opening a named pipe would hang
        return None
    suffix = file.suffix.lower()
    with file.open("rb") as stream:
        start = stream.read(4096)
        if suffix not in (".html", ".htm", ".mhtml", ".mht") and b"<html" not in start.lower():
            return None
        data = start + stream.read(MAX_PAGE_BYTES)
    if suffix in (".mhtml", ".mht"):
        parts = email.message_from_bytes(data).walk()
        html = next((p.get_payload(decode=True) for p in parts if p.get_content_type() == "text/html"), data)
        return html if isinstance(html, bytes) else data
    return data


def raw_cases(
    rows: Iterable[Mapping[str, Any]], articles: Sequence[Article], origin: Path, skipped: Counter[str]
) -> Iterator[tuple[Article, Case]]:
    """Matched by link: the `id` in these files counts the rows kept. The answer is always the list's."""
    by_number = {article.number: article for article in articles}
    for position, given in enumerate(rows, 1):
        row = lower_keys(given)
        if missing := [name for name in _RAW_COLUMNS if name not in row]:
            raise UsageError(
                f"{origin}: is not in the layout of jama_raw: row {position} has no `{missing[0]}`. "
                "Nothing was adopted."
            )
        texts = {name: _as_text(row[name]) for name in _RAW_COLUMNS}
        number = article_number(texts["link"])
        if number not in by_number:
            skipped["not in the link list"] += 1
        elif not texts["question"].strip():
            skipped["a row with no question"] += 1
        else:
            options, explanation = tuple(texts[name] for name in OPTION_FIELDS), (texts["explanation"],)
            case = Case((), texts["question"], options, texts["diagnosis"], explanation, texts["field"], None)
            yield by_number[number], case


def _as_text(value: object) -> str:
    # pandas turns an empty cell into NaN, the one value that differs from itself.
    return "" if value is None or value != value else str(value).encode(errors="replace").decode()

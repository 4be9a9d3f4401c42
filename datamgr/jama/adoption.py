"""The part of `adopt` that takes a journal's cases from saved pages or from the authors' `jama_raw` files.

The cases are copied, since a page's file name says nothing and the tables are built from them. The user's
own files are only read.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from datamgr.catalog.tables import Layout
from datamgr.errors import UsageError
from datamgr.formats import read_rows
from datamgr.jama.articles import Shelf
from datamgr.jama.links import Article
from datamgr.jama.pages import Reading
from datamgr.jama.records import RAW, SAVED_PAGE
from datamgr.jama.saved import is_raw, raw_cases, saved_pages
from datamgr.store import folders

_Found = tuple[Article, Reading, bytes | None, str]


def adopt_articles(shelf: Shelf, path: Path) -> None:
    request, skipped = shelf.request, Counter[str]()
    task = f"Reading the saved copies of {request.dataset.name}"
    matched: set[int] = set()
    request.progress.start(task, None, unit="items")
    try:
        taken: set[int] = set()
        for article, reading, page, via in _found(shelf, path, skipped):
            request.progress.raise_if_cancelled()
            request.progress.advance(task, 1)
            matched.add(article.number)
            # A `jama_raw` beside the pages that it was made from is no second opinion on them.
            if not (via == RAW and article.number in taken):
                shelf.take(article, reading, page if reading.state in ("ok", "layout changed") else None, via)
            if reading.case and via == SAVED_PAGE:
                taken.add(article.number)
    finally:
        request.progress.finish(task)
        request.notes.warnings += [f"passed over {count:,}: {why}." for why, count in skipped.items()]
        request.notes.event.matched = len(matched)
    if not matched:
        raise UsageError(
            f"{path} holds no page of a listed article and no jama_raw.json or jama_raw.csv, so nothing was "
            "adopted. Save each article from the browser as a web page, and not as a PDF."
        )


def _found(shelf: Shelf, path: Path, skipped: Counter[str]) -> Iterator[_Found]:
    files = [path / name for name in sorted(folders.walk(path))] if path.is_dir() else [path]
    raw = [f for f in files if is_raw(f) or (f == path and f.suffix.lower() in (".json", ".csv"))]
    pages = sorted(set(files) - set(raw))
    for article, reading, page in saved_pages(pages, shelf.articles, shelf.journal, skipped):
        yield article, reading, page, SAVED_PAGE
    for file in filter(Path.is_file, raw):
        # Read whole first, so that a file that is wrong half-way gives nothing.
        for article, case in list(raw_cases(read_rows(file, Layout()), shelf.articles, file, skipped)):
            yield article, Reading("ok", case=case), None, RAW

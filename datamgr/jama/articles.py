"""The articles of one dataset: the page that is kept of each, and the case that it gives."""

import hashlib
import json
import time
from collections import Counter
from pathlib import Path
from typing import Any

from datamgr.catalog.jama import CASES_FILE, Journal
from datamgr.errors import UsageError
from datamgr.fetching.judge import admit
from datamgr.fetching.plan import Candidate, Request
from datamgr.fetching.record import FLUSH_SECONDS, Recorder
from datamgr.formats import read_rows
from datamgr.jama import tables
from datamgr.jama.cases import Case, authors_fields, digest, flags, reader_digest
from datamgr.jama.links import Article, read_articles
from datamgr.jama.pages import Reading, read_page
from datamgr.jama.records import CASE_PREFIX, RAW, SAVED_PAGE, ArticleRecord, article_records
from datamgr.jama.saved import raw_cases
from datamgr.jama.summary import extent
from datamgr.sources.interface import RemoteFile
from datamgr.store.holdings import TableRecord
from datamgr.store.log import now
from datamgr.terms.gate import acceptance

_NO_CASE: dict[str, Any] = {"digest": None, "line_sha256": None, "flags": [], "has_image": None}


class Shelf:
    def __init__(self, request: Request, recorder: Recorder, journal: Journal) -> None:
        """The link list must be held and intact."""
        self.request, self.recorder, self.journal = request, recorder, journal
        self._store, self._ref = request.workspace.store, request.dataset.ref
        recorder.flush()
        links = self._store.tables.get(self._ref, journal.links)
        if links is None:
            raise UsageError(
                f"`journal.links` names the table {journal.links!r}, which its source does not have."
            )
        self.links_sha256 = links.file_sha256
        file = Path(recorder.dataset.locate(recorder.records[links.file]))
        self.articles = read_articles(
            read_rows(file, links.layout, name=links.file), journal.site, links.file
        )
        self.records = {record.number: record for record in article_records(request.workspace).all(self._ref)}
        self.cases: dict[int, Case] = {}  # by the publisher's number, as the records are
        self.reader = reader_digest(journal)
        self.uncompared: list[int] = []  # held cases whose articles gave none this time
        self._acceptance = acceptance(request.workspace, request.dataset)[1]
        self._lost: dict[int, str | None] = {}  # the digests of cases whose pages were damaged
        self._unsaved: set[int] = set()
        self._flushed_at = time.monotonic()
        self._follow_the_list()
        self._read_kept_pages()
        locked = request.options.locked.withdrawn if request.options.locked else {}
        for article in self.articles:
            if str(article.id) in locked:
                self.acknowledge(article, locked[str(article.id)])
        self.flush()

    def is_withdrawn(self, article: Article) -> bool:
        return f"{CASE_PREFIX}{article.id}" in self.recorder.expectations.repins

    def acknowledge(self, article: Article, reason: str) -> None:
        if not self.is_withdrawn(article) and article.number not in self.cases:
            self.recorder.drop(f"{CASE_PREFIX}{article.id}", reason)

    def take(
        self, article: Article, reading: Reading, page: bytes | None, via: str, requested: str | None = None
    ) -> None:
        """A case that is held gives way only to a better or a repinned one."""
        record = self.records[article.number]
        self._change(article.number, attempts=record.attempts + (via not in (SAVED_PAGE, RAW)))
        if article.number not in self.cases or self._supersedes(article, reading.case, via):
            if via == RAW and reading.case:
                page = json.dumps([authors_fields(article, reading.case)]).encode()
            if page is not None:
                self._keep(article, page, via, requested)
            self._note(article, reading)
        if time.monotonic() - self._flushed_at > FLUSH_SECONDS:
            self.flush()

    def offer(
        self, listed: RemoteFile, data: bytes, requested: str | None = None, *made: TableRecord
    ) -> None:
        with self.recorder.folder.scratch() as file:
            file.write_bytes(data)
            candidate = Candidate(
                listed, file, hashlib.sha256(data).hexdigest(), len(data), via=requested, tables=made
            )
            admit(self.request, self.recorder, [candidate])

    def flush(self) -> None:
        if self._unsaved:
            with self._store.db.transaction():
                self.recorder.save(extent=extent(len(self.cases), len(self.articles)), complete=False)
                changed = ((str(number), self.records[number]) for number in sorted(self._unsaved))
                article_records(self.request.workspace).put_many(self._ref, changed)
        self._unsaved.clear()
        self._flushed_at = time.monotonic()

    def _follow_the_list(self) -> None:
        for number in self.records.keys() - {article.number for article in self.articles}:
            self._change(number, id=None)
        for article in self.articles:
            if article.number not in self.records:
                self.records[article.number] = ArticleRecord(
                    id=None, number=article.number, link=article.link
                )
            self._change(article.number, id=article.id, link=article.link)

    def _read_kept_pages(self) -> None:
        request, recorder, progress = self.request, self.recorder, self.request.progress
        damaged = [path for path in recorder.damaged if recorder.records[path].role == "page"]
        for path in damaged:
            self.recorder.discard(path)
        if damaged:
            request.notes.warn(
                f"kept pages that were missing or changed have been set aside: {len(damaged):,}."
            )
        lines, unread = self._built_lines(), []
        for article in self.articles:
            record = self.records[article.number]
            if record.kept is None:
                continue
            if record.kept not in recorder.records:
                self._lost[article.number] = record.digest
                self._change(article.number, kept=None)
                self._note(article, Reading("failed", "its kept page was missing or changed"))
            elif record.reader == self.reader and record.state != "ok":
                continue
            elif record.reader == self.reader and (case := _unchanged(article, record, lines)):
                self.cases[article.number] = case
            else:
                unread.append((article, request.dataset.managed / record.kept))
        task = f"Reading the kept pages of {request.dataset.name}"
        with progress.task(task, len(unread), unit="items"):
            for article, file in unread:
                progress.raise_if_cancelled()
                self._note(article, self._read(article, file))
                progress.advance(task, 1)

    def _built_lines(self) -> dict[str, bytes]:
        """By SHA-256. They spare a resumed run the parsing of every page."""
        if CASES_FILE not in self.recorder.records or CASES_FILE in self.recorder.damaged:
            return {}
        with (self.request.dataset.managed / CASES_FILE).open("rb") as stream:
            return {hashlib.sha256(line).hexdigest(): line for line in stream}

    def _read(self, article: Article, file: Path) -> Reading:
        if file.suffix == ".html":
            return read_page(file.read_bytes(), self.journal)
        ((_, case),) = raw_cases(json.loads(file.read_bytes()), [article], file, Counter())
        return Reading("ok", case=case)

    def _supersedes(self, article: Article, case: Case | None, via: str) -> bool:
        request, record, path = self.request, self.records[article.number], f"{CASE_PREFIX}{article.id}"
        if case is None:
            self.uncompared.append(article.id)
            return False
        if digest(authors_fields(article, case)) == record.digest:
            return record.via == RAW and via != RAW  # a page has the paragraphs and the image as well
        if request.options.repin or (record.flags and not flags(article, case)):
            request.notes.warn(f"{path} was replaced by a copy that reads differently.")
            event = request.notes.event
            event.replaced_cases, event.reason = [*event.replaced_cases, article.id], request.options.repin
            return True
        message = "reads differently from the case that is held, which stays."
        request.notes.find("mismatch", message, path)
        return False

    def _keep(self, article: Article, page: bytes, via: str, requested: str | None) -> None:
        path = f"pages/{article.number}" + (".jama_raw.json" if via == RAW else ".html")
        earlier = self.records[article.number].kept
        self.offer(RemoteFile(path, article.link if requested else "", role="page"), page, requested)
        reference = self._acceptance.reference if self._acceptance else None
        self._change(article.number, kept=path, at=now(), via=via, reference=reference)
        if earlier and earlier != path:
            self.recorder.discard(earlier)

    def _note(self, article: Article, reading: Reading) -> None:
        request, number, case = self.request, article.number, reading.case
        self._change(number, state=reading.state, detail=reading.detail, reader=self.reader)
        if case is None:
            self._change(number, **_NO_CASE)
            return
        self.cases[number] = case
        self._change(
            number,
            digest=digest(authors_fields(article, case)),
            line_sha256=hashlib.sha256(tables.case_line(article, case)).hexdigest(),
            flags=flags(article, case),
            has_image=case.has_image,
        )
        path = f"{CASE_PREFIX}{article.id}"
        if self._lost.pop(number, None) not in (None, self.records[number].digest):
            request.notes.warn(f"{path} now reads differently from the one that was held.")
        if self.is_withdrawn(article):
            self.recorder.set_repin(path, None)

    def _change(self, number: int, /, **changes: Any) -> None:
        record = self.records[number].model_copy(update=changes)
        if record != self.records[number]:
            self.records[number] = record
            self._unsaved.add(number)


def _unchanged(article: Article, record: ArticleRecord, lines: dict[str, bytes]) -> Case | None:
    """The case as it was last built, unless the link list now says something else of it."""
    line = lines.get(record.line_sha256 or "")
    case = tables.case_in(line) if line and record.via != RAW else None
    return case if case and tables.case_line(article, case) == line else None

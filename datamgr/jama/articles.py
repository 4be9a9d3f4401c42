"""The articles of one dataset: the page that is kept of each, and the case that it gives."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from datamgr.catalog.jama import CASES_FILE
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.formats import read_rows
from datamgr.jama.cases import (
    Article,
    Case,
    authors_fields,
    case_in,
    case_line,
    digest,
    flags,
    read_articles,
    reader_digest,
)
from datamgr.jama.pages import Reading, read_page
from datamgr.jama.saved import raw_cases
from datamgr.jama.summary import CASE_PREFIX, RAW, SAVED_PAGE, ArticleRecord, article_records, extent
from datamgr.progress import Progress
from datamgr.sources.interface import RemoteFile
from datamgr.store.files import FileRecord
from datamgr.store.holdings import Repin, TableRecord
from datamgr.store.log import now
from datamgr.terms.gate import acceptance
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding

Note = Finding | str | dict[str, Any]  # text is a warning, and a dict gives fields of the log's event
_FLUSH_SECONDS = 1.0  # a transaction for each saved page would cost more than reading it
_NO_CASE: dict[str, Any] = {"digest": None, "line_sha256": None, "flags": [], "has_image": None}


class FileKeeper(Protocol):
    """What a journal needs of the recorder of a fetch, which writes the dataset's folder and record."""

    records: dict[str, FileRecord]
    damaged: dict[str, Finding]
    repins: dict[str, Repin]

    @property
    def dataset(self) -> Dataset: ...
    def keep_bytes(
        self, listed: RemoteFile, data: bytes, via: str | None = None, tables: Sequence[TableRecord] = ()
    ) -> None: ...
    def discard(self, path: str) -> None: ...
    def mark_gone(self, path: str, reason: str) -> None: ...
    def set_repin(self, path: str, repin: Repin | None) -> None: ...
    def set_tables(self, paths: Collection[str], tables: Iterable[TableRecord]) -> object: ...
    def save(self, **changes: Any) -> None: ...


class HeldArticles:
    def __init__(
        self,
        workspace: Workspace,
        dataset: Dataset,
        keeper: FileKeeper,
        progress: Progress,
        repin: str | None,
    ) -> None:
        """The link list must be recorded and intact. With `repin`, a reason, a held case may be replaced."""
        assert dataset.recipe.journal is not None
        self.journal = journal = dataset.recipe.journal
        self._workspace, self._dataset, self._keeper = workspace, dataset, keeper
        self._progress, self.repin = progress, repin
        links = workspace.store.tables.get(dataset.ref, journal.links)
        if links is None:
            raise UsageError(
                f"`journal.links` names the table {journal.links!r}, which its source does not have."
            )
        self.links_sha256 = links.file_sha256
        file = Path(keeper.dataset.locate(keeper.records[links.file]))
        self.listed = read_articles(read_rows(file, links.layout, name=links.file), journal.site, links.file)
        self.records = {record.number: record for record in article_records(workspace).all(dataset.ref)}
        self.cases: dict[int, Case] = {}  # by the publisher's number, as the records are
        self.reader = reader_digest(journal)
        self.notes: list[Note] = []  # what this run met
        self.logged: dict[str, Any] = {}  # fields of the log's event
        self._uncompared: list[int] = []  # the ids of held cases whose articles gave none this time
        self._acceptance = acceptance(workspace, dataset)[1]
        self._lost: dict[int, str | None] = {}  # the digests of cases whose pages were damaged
        self._unsaved: set[int] = set()
        self._flushed_at = time.monotonic()
        self._match_records_to_list()
        damaged = [path for path in keeper.damaged if keeper.records[path].role == "page"]
        for path in damaged:
            keeper.discard(path)
        if damaged:
            self.notes.append(
                f"kept pages that were missing or changed have been set aside: {len(damaged):,}."
            )
        self._read_kept_pages(progress)
        self.flush()

    def is_withdrawn(self, article: Article) -> bool:
        return f"{CASE_PREFIX}{article.id}" in self._keeper.repins

    def mark_withdrawn(self, reasons: Mapping[str, str]) -> None:
        """`reasons` is by the list's id. A case that is held is never withdrawn."""
        for article in self.listed:
            is_settled = self.is_withdrawn(article) or article.number in self.cases
            if str(article.id) in reasons and not is_settled:
                self._keeper.mark_gone(f"{CASE_PREFIX}{article.id}", reasons[str(article.id)])

    def take(self, article: Article, reading: Reading, via: str, requested: str | None = None) -> None:
        """A case that is held gives way only to a better or a repinned one."""
        if via not in (SAVED_PAGE, RAW):
            self._change(article.number, attempts=self.records[article.number].attempts + 1)
        if article.number not in self.cases or self._supersedes(article, reading.case, via):
            page = reading.page
            if via == RAW and reading.case:
                page = json.dumps([authors_fields(article, reading.case)]).encode()
            if page is not None:
                self._keep_page(article, page, via, requested)
            self._record_reading(article, reading)
        if time.monotonic() - self._flushed_at > _FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        if self._unsaved:
            with self._workspace.store.db.transaction():
                self._keeper.save(extent=extent(len(self.cases), len(self.listed)), complete=False)
                changed = ((str(number), self.records[number]) for number in sorted(self._unsaved))
                article_records(self._workspace).put_many(self._dataset.ref, changed)
        self._unsaved.clear()
        self._flushed_at = time.monotonic()

    def _match_records_to_list(self) -> None:
        for number in self.records.keys() - {article.number for article in self.listed}:
            self._change(number, id=None)
        for article in self.listed:
            new = ArticleRecord(id=None, number=article.number, link=article.link)
            self.records.setdefault(article.number, new)
            self._change(article.number, id=article.id, link=article.link)

    def _read_kept_pages(self, progress: Progress) -> None:
        lines, unread = self._built_lines(), []
        for article in self.listed:
            record = self.records[article.number]
            if record.kept is None:
                continue
            if record.kept not in self._keeper.records:
                self._lost[article.number] = record.digest
                self._change(article.number, kept=None)
                self._record_reading(article, Reading("failed", "its kept page was missing or changed"))
            elif record.reader == self.reader and record.state != "ok":
                continue
            elif record.reader == self.reader and (case := _case_as_built(article, record, lines)):
                self.cases[article.number] = case
            else:
                unread.append((article, self._dataset.managed / record.kept))
        task = f"Reading the kept pages of {self._dataset.name}"
        with progress.task(task, len(unread), unit="items"):
            for article, file in unread:
                progress.raise_if_cancelled()
                self._record_reading(article, self._read(article, file))
                progress.advance(task, 1)

    def _built_lines(self) -> dict[str, bytes]:
        """By SHA-256. They spare a resumed run the parsing of every page."""
        if CASES_FILE not in self._keeper.records or CASES_FILE in self._keeper.damaged:
            return {}
        with (self._dataset.managed / CASES_FILE).open("rb") as stream:
            return {hashlib.sha256(line).hexdigest(): line for line in stream}

    def _read(self, article: Article, file: Path) -> Reading:
        if file.suffix == ".html":
            return read_page(file.read_bytes(), self.journal)
        ((_, case),) = raw_cases(json.loads(file.read_bytes()), [article], file, Counter())
        return Reading("ok", case=case)

    def _supersedes(self, article: Article, case: Case | None, via: str) -> bool:
        record = self.records[article.number]
        if case is None:
            if via not in (SAVED_PAGE, RAW):
                self._uncompared.append(article.id)
            return False
        if digest(authors_fields(article, case)) == record.digest:
            return record.via == RAW and via != RAW  # a page has the paragraphs and the image as well
        if self.repin or (record.flags and not flags(article, case)):
            self.notes.append(f"{CASE_PREFIX}{article.id} was replaced by a copy that reads differently.")
            self.logged.setdefault("replaced_cases", []).append(article.id)
            self.logged["reason"] = self.repin
            return True
        message = "reads differently from the case that is held, which stays."
        self.notes.append(Finding.about(self._dataset, "mismatch", message, f"{CASE_PREFIX}{article.id}"))
        return False

    def _keep_page(self, article: Article, page: bytes, via: str, requested: str | None) -> None:
        path = f"pages/{article.number}" + (".jama_raw.json" if via == RAW else ".html")
        earlier = self.records[article.number].kept
        self._keeper.keep_bytes(
            RemoteFile(path, article.link if requested else "", role="page"), page, requested
        )
        reference = self._acceptance.reference if self._acceptance else None
        self._change(article.number, kept=path, at=now(), via=via, reference=reference)
        if earlier and earlier != path:
            self._keeper.discard(earlier)

    def _record_reading(self, article: Article, reading: Reading) -> None:
        number, case = article.number, reading.case
        self._change(number, state=reading.state, detail=reading.detail, reader=self.reader)
        if case is None:
            self._change(number, **_NO_CASE)
            return
        self.cases[number] = case
        self._change(
            number,
            digest=digest(authors_fields(article, case)),
            line_sha256=hashlib.sha256(case_line(article, case)).hexdigest(),
            flags=flags(article, case),
            has_image=case.has_image,
        )
        if self._lost.pop(number, None) not in (None, self.records[number].digest):
            self.notes.append(f"{CASE_PREFIX}{article.id} now reads differently from the one that was held.")
        if self.is_withdrawn(article):
            self._keeper.set_repin(f"{CASE_PREFIX}{article.id}", None)

    def _change(self, number: int, /, **changes: Any) -> None:
        record = self.records[number].model_copy(update=changes)
        if record != self.records[number]:
            self.records[number] = record
            self._unsaved.add(number)


def _case_as_built(article: Article, record: ArticleRecord, lines: dict[str, bytes]) -> Case | None:
    """The case as it was last built, unless the link list now says something else of it."""
    line = lines.get(record.line_sha256 or "")
    case = case_in(line) if line and record.via != RAW else None
    return case if case and case_line(article, case) == line else None

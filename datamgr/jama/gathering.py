"""One run of `fetch` or `adopt` on a journal: getting articles, writing their tables, and what is missing.

Adopted cases are copied, since a page's file name says nothing and the tables are built from them. The user's
own files are only read.
"""

import hashlib
import json
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from datamgr.catalog.addresses import redact
from datamgr.catalog.jama import CASES, CASES_FILE
from datamgr.catalog.tables import Layout
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.formats import read_rows
from datamgr.jama.cases import (
    PARSER_VERSION,
    Article,
    Case,
    authors_fields,
    case_in,
    case_line,
    cases_jsonl,
    digest,
    flags,
    raw_csv,
    raw_json,
    read_articles,
    reader_digest,
)
from datamgr.jama.crawl import Visitor, crawl
from datamgr.jama.options import JournalOptions
from datamgr.jama.pages import Reading, read_page
from datamgr.jama.saved import raw_cases, saved_articles
from datamgr.jama.summary import (
    CASE_PREFIX,
    RAW,
    SAVED_PAGE,
    ArticleRecord,
    article_records,
    extent,
    ids,
    summarise,
)
from datamgr.jama.transports import TRANSPORTS, Cookies, read_cookies
from datamgr.progress import Progress
from datamgr.sources.interface import RemoteFile
from datamgr.store import events
from datamgr.store.files import FileRecord
from datamgr.store.hashing import digest_file
from datamgr.store.holdings import READER, BuildRecord, Repin, TableRecord
from datamgr.store.log import now
from datamgr.store.private_files import write_private
from datamgr.terms.gate import acceptance, require_retrieval_accepted
from datamgr.transfer.routes import Routes
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding

Note = Finding | str | dict[str, Any]  # text is a warning, and a dict gives fields of the log's event
_FLUSH_SECONDS = 1.0  # a transaction for each saved page would cost more than reading it
_NO_CASE: dict[str, Any] = {"digest": None, "line_sha256": None, "flags": [], "has_image": None}
_TABLES = (
    (CASES, CASES_FILE, Layout(format="jsonl"), cases_jsonl),
    ("jama_raw.csv", "built/jama_raw.csv", Layout(format="csv", delimiter=","), raw_csv),
    ("jama_raw.json", "built/jama_raw.json", Layout(format="json-array"), raw_json),
)


def copy_saved_link_list(workspace: Workspace, dataset: Dataset, source_id: str, saved: Path) -> None:
    """With the pinned list beside the saved pages, adopting needs no network. The fetch then records it."""
    folder = saved if saved.is_dir() else saved.parent
    for path, pin in dataset.pins.files_at(source_id).items():
        if not (dataset.managed / path).exists() and digest_file(folder / path).sha256 == pin.sha256:
            target = workspace.home.make_folder("data", dataset.ref) / path
            write_private(target, (folder / path).read_bytes())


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


class Gathering:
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
            raise UsageError(f"`journal.links` names the table {journal.links!r}, which its source lacks.")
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
            self.notes.append(f"kept pages that were missing or changed were set aside: {len(damaged):,}.")
        self._read_kept_pages()
        self._flush()

    def fetch(self, options: JournalOptions, refresh: bool) -> None:
        """Ask the journal for the articles that are missing or, with `refresh`, for all."""
        wanted = [a for a in self.listed if refresh or not (a.number in self.cases or self._is_withdrawn(a))]
        # The least tried first, or a few that always fail would end every run before it reached the rest.
        wanted = sorted(wanted, key=lambda article: self.records[article.number].attempts)[: options.limit]
        if wanted:
            require_retrieval_accepted(self._workspace, self._dataset)
            self._crawl(wanted, options)
        if self.repin:
            gone = (article for article in wanted if self.records[article.number].state == "gone")
            self.mark_withdrawn({str(article.id): self.repin for article in gone})

    def adopt(self, path: Path) -> None:
        """Take the cases from saved pages, or from the authors' `jama_raw` files."""
        progress, skipped = self._progress, Counter[str]()
        matched: set[int] = set()
        from_pages: set[int] = set()
        self.logged["matched"] = 0
        with progress.task(task := f"Reading the saved copies of {self._dataset.name}", None, unit="items"):
            for article, reading, via in saved_articles(path, self.listed, self.journal, skipped):
                progress.raise_if_cancelled()
                progress.advance(task, 1)
                matched.add(article.number)
                self.logged["matched"] = len(matched)
                # A `jama_raw` beside the pages that it was made from is no second opinion on them.
                if not (via == RAW and article.number in from_pages):
                    self._take(article, reading, via)
                if reading.case and via == SAVED_PAGE:
                    from_pages.add(article.number)
        self.notes += (f"passed over {count:,}: {why}." for why, count in skipped.items())
        if not matched:
            raise UsageError(
                f"{path} holds no page of a listed article and no jama_raw.json or jama_raw.csv, so nothing "
                "was adopted. Save each article from the browser as a web page, and not as a PDF."
            )

    def write_tables(self) -> bool:
        """Whether there is any case to write."""
        keeper = self._keeper
        self._flush()
        cases = [(one, self.cases[one.number]) for one in self.listed if one.number in self.cases]
        if not cases:
            for path in [path for path, file in keeper.records.items() if file.role == "built"]:
                keeper.discard(path)
            return False
        pages = "".join(keeper.records[str(self.records[a.number].kept)].sha256 for a, _ in cases)
        build = BuildRecord(
            builder="journal",
            version=PARSER_VERSION,
            settings={"reader": self.reader},
            inputs={"links": self.links_sha256, "pages": hashlib.sha256(pages.encode()).hexdigest()},
        )
        for name, path, layout, render in _TABLES:
            data, file = render(cases), keeper.records.get(path)
            sha256 = hashlib.sha256(data).hexdigest()
            table = TableRecord(name, path, sha256, layout, len(cases), build=build, reader=READER)
            if file is None or path in keeper.damaged or file.sha256 != sha256:
                keeper.keep_bytes(RemoteFile(path, "", role="built"), data, tables=[table])
            else:
                keeper.set_tables([path], [table])
        return True

    def report(self) -> Iterator[Note]:
        """What this run met and did."""
        yield from (self.logged, *self.notes)
        if self._uncompared:
            yield f"gave no case this time, so could not be compared: {ids(self._uncompared)}."

    def shortfall(self) -> Iterator[Note]:
        """The articles that have no case, or a flagged one, whichever run met them."""
        summary = summarise(self._workspace, self._dataset)
        assert summary is not None
        missing, flagged = defaultdict(list), defaultdict(list)
        for problem in summary.problems:
            for flag in problem.flags:
                flagged[flag].append(problem.id)
            if problem.state not in ("ok", "withdrawn", "not fetched"):
                missing[problem.state, problem.detail].append(problem.id)
        for flag, cases in flagged.items():
            yield f"flagged, {flag}: {ids(cases)}."
        for (state, detail), cases in missing.items():
            yield Finding.about(self._dataset, state.replace(" ", "-"), f"{state} ({detail}): {ids(cases)}.")
        if not summary.complete:
            yield Finding.about(self._dataset, "incomplete", f"is incomplete: {summary.extent}.")
        yield {"cases": summary.states}

    def _crawl(self, wanted: Sequence[Article], options: JournalOptions) -> None:
        config, progress = self._workspace.config, self._progress
        routes, task = Routes(config.rewrite), f"Articles of {self._dataset.name}"
        self.logged.update(transport=options.transport, delay=options.delay, cookies=bool(options.cookies))
        # Now, so that even a run that is killed is on record.
        self._workspace.log(events.Crawled(articles=len(wanted), **self.logged), self._dataset)
        has_had_access = any(self.records[number].via in TRANSPORTS for number in self.cases)
        with TRANSPORTS[options.transport](config, progress) as get:
            cookies = read_cookies(options.cookies) if options.cookies else Cookies()
            visitor = Visitor(self.journal, get, config, cookies, options.delay, progress)
            try:
                with progress.task(task, len(wanted), unit="items"):
                    for article, reading in crawl(wanted, visitor, progress, probe=not has_had_access):
                        requested = redact(routes.rewritten(article.link))
                        self._take(article, reading, options.transport, requested)
                        progress.advance(task, 1)
            finally:
                self.logged["requests"] = visitor.requests

    def _is_withdrawn(self, article: Article) -> bool:
        return f"{CASE_PREFIX}{article.id}" in self._keeper.repins

    def mark_withdrawn(self, reasons: Mapping[str, str]) -> None:
        """`reasons` is by the list's id. A case that is held is never withdrawn."""
        for article in self.listed:
            is_settled = self._is_withdrawn(article) or article.number in self.cases
            if str(article.id) in reasons and not is_settled:
                self._keeper.mark_gone(f"{CASE_PREFIX}{article.id}", reasons[str(article.id)])

    def _take(self, article: Article, reading: Reading, via: str, requested: str | None = None) -> None:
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
            self._flush()

    def _flush(self) -> None:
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

    def _read_kept_pages(self) -> None:
        progress, lines, unread = self._progress, self._built_lines(), []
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
        listed = RemoteFile(path, article.link if requested else "", role="page")
        self._keeper.keep_bytes(listed, page, requested)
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
        if self._is_withdrawn(article):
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

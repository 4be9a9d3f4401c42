"""One run of `fetch` or `adopt` on a journal: getting articles, writing their tables, and what is missing.

Adopted cases are copied, since a page's file name says nothing and the tables are built from them. The user's
own files are only read.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from datamgr.catalog.addresses import redact
from datamgr.catalog.jama import CASES, CASES_FILE
from datamgr.catalog.tables import Layout
from datamgr.dataset import Dataset
from datamgr.errors import UsageError
from datamgr.jama.articles import HeldArticles, Note
from datamgr.jama.cases import PARSER_VERSION, Article, cases_jsonl, raw_csv, raw_json
from datamgr.jama.crawl import Visitor, crawl
from datamgr.jama.options import JournalOptions
from datamgr.jama.saved import saved_articles
from datamgr.jama.summary import RAW, SAVED_PAGE, ids, summarise
from datamgr.jama.transports import TRANSPORTS, Cookies, read_cookies
from datamgr.sources.interface import RemoteFile
from datamgr.store import events
from datamgr.store.hashing import digest_file
from datamgr.store.holdings import READER, BuildRecord, TableRecord
from datamgr.store.private_files import write_private
from datamgr.terms.gate import require_retrieval_accepted
from datamgr.transfer.routes import Routes
from datamgr.workspace import Workspace
from datamgr.workspace.findings import Finding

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


class Gathering(HeldArticles):
    def fetch(self, options: JournalOptions, refresh: bool) -> None:
        """Ask the journal for the articles that are missing or, with `refresh`, for all."""
        wanted = [a for a in self.listed if refresh or not (a.number in self.cases or self.is_withdrawn(a))]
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
                    self.take(article, reading, via)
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
        self.flush()
        cases = [
            (article, self.cases[article.number]) for article in self.listed if article.number in self.cases
        ]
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
                        self.take(article, reading, options.transport, requested)
                        progress.advance(task, 1)
            finally:
                self.logged["requests"] = visitor.requests

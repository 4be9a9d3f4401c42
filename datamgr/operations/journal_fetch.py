"""The part of `fetch` that asks a journal for the articles that are missing."""

from collections.abc import Sequence

from datamgr.catalog.addresses import redact
from datamgr.catalog.journal import Journal
from datamgr.errors import NotAcceptedError, UsageError
from datamgr.operations.dataset import Dataset
from datamgr.operations.intake import Intake
from datamgr.operations.journal_shelf import Shelf
from datamgr.operations.journal_tables import finish
from datamgr.operations.options import FetchOptions
from datamgr.operations.permissions import accept_command, acceptance
from datamgr.operations.workspace import Workspace
from datamgr.sources.journal.cookies import Cookies, read_cookies
from datamgr.sources.journal.crawl import crawl
from datamgr.sources.journal.links import Article
from datamgr.sources.journal.transports import TRANSPORTS, open_transport
from datamgr.sources.journal.visitor import Visitor
from datamgr.transfer.retrying import LONGEST_WAIT
from datamgr.transfer.routes import Routes
from datamgr.words import counted


def check_before_any_request(workspace: Workspace, dataset: Dataset, options: FetchOptions) -> None:
    if not 0 <= options.delay <= LONGEST_WAIT:
        raise UsageError(f"--delay is a number of seconds from 0 to {LONGEST_WAIT:.0f}.")
    if options.limit is not None and options.limit < 1:
        raise UsageError("--limit is a number of articles, from 1.")
    if options.transport not in TRANSPORTS:
        raise UsageError(f"--transport is {' or '.join(TRANSPORTS)}, not {options.transport!r}.")
    if options.cookies:
        read_cookies(options.cookies)
    # A whole set needs no request, and `fetch` is how its tables are mended.
    if not (dataset.holding and dataset.holding.complete):
        with workspace.logged_on_failure("fetch", dataset):
            _require_retrieval_affirmed(workspace, dataset, f"{dataset.name}: ")


def fetch_articles(intake: Intake, journal: Journal) -> None:
    options, shelf = intake.options, Shelf(intake, journal)
    try:
        for article in shelf.articles if options.locked else ():
            if options.locked and (reason := options.locked.withdrawn.get(str(article.id))):
                shelf.acknowledge(article, reason)
        if wanted := _wanted(shelf):
            _require_retrieval_affirmed(intake.workspace, intake.dataset)
            _ask_for(shelf, wanted)
        for article in wanted:
            if options.repin and shelf.records[article.number].state == "gone":
                shelf.acknowledge(article, options.repin)
    finally:
        finish(shelf)


def advice(intake: Intake) -> str | None:
    kinds, name = {finding.kind for finding in intake.findings}, intake.dataset.name
    lines = {
        "incomplete": f"What arrived is kept, and `datamgr fetch {name}` asks only for the rest. "
        f"`datamgr show {name} --json` has the link of each.",
        "layout-changed": "Pages in a changed layout are kept. Mend the selector in a copy of the recipe, and "
        "they are read again with no new request.",
        "gone": f"If the journal has withdrawn those that are gone, run: datamgr fetch {name} --repin REASON",
    }
    return "\n".join(line for kind, line in lines.items() if kind in kinds) or None


def _require_retrieval_affirmed(workspace: Workspace, dataset: Dataset, subject: str = "") -> None:
    _, given = acceptance(workspace, dataset)
    if given is None or given.adopt_only or not given.reference:
        raise NotAcceptedError(
            f"{subject}its terms were accepted for adoption only, so nothing was asked of the journal. "
            f"Use `datamgr adopt {dataset.name} PATH`, or, if your licence covers automated retrieval:\n"
            f"  {accept_command(dataset)}",
            [dataset.ref],
        )


def _wanted(shelf: Shelf) -> list[Article]:
    """The least tried first, or a few that always fail would end every run before it reached the rest."""
    options = shelf.intake.options
    wanted = [
        a for a in shelf.articles if options.refresh or not (a.number in shelf.cases or shelf.is_withdrawn(a))
    ]
    return sorted(wanted, key=lambda article: shelf.records[article.number].attempts)[: options.limit]


def _ask_for(shelf: Shelf, wanted: Sequence[Article]) -> None:
    intake = shelf.intake
    workspace, options, progress = intake.workspace, intake.options, intake.progress
    routes, task = Routes(workspace.config.rewrite), f"Articles of {intake.dataset.name}"
    how = {"transport": options.transport, "delay": options.delay, "cookies": options.cookies is not None}
    intake.log_detail |= how
    # Before the first request, so that even a run that is killed is on record.
    began = f"Began asking the journal for {counted(len(wanted), 'article')}, with {options.transport}."
    workspace.store.log.append("crawl", intake.dataset.ref, "ok", began, how)
    proven = any(shelf.records[number].via in TRANSPORTS for number in shelf.cases)
    with open_transport(options.transport, workspace.config, progress) as get:
        cookies = read_cookies(options.cookies) if options.cookies else Cookies()
        visitor = Visitor(
            shelf.journal, get, workspace.config, cookies=cookies, delay=options.delay, progress=progress
        )
        progress.start(task, len(wanted), unit="items")
        try:
            for article, visit in crawl(wanted, visitor, progress, probe=not proven):
                requested = redact(routes.rewritten(article.link))
                shelf.take(article, visit.reading, visit.page, options.transport, requested)
                progress.advance(task, 1)
        finally:
            progress.finish(task)
            intake.log_detail["requests"] = visitor.requests

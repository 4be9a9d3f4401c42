"""The part of `fetch` that asks a journal for the articles that are missing."""

from collections.abc import Sequence

from datamgr.catalog.addresses import redact
from datamgr.catalog.jama import Journal
from datamgr.operations.fetch.intake import Intake
from datamgr.operations.fetch.jama.shelf import Shelf
from datamgr.operations.fetch.jama.tables import finish
from datamgr.sources.jama.cookies import Cookies, read_cookies
from datamgr.sources.jama.crawl import crawl
from datamgr.sources.jama.links import Article
from datamgr.sources.jama.transports import TRANSPORTS, open_transport
from datamgr.sources.jama.visitor import Visitor
from datamgr.transfer.routes import Routes
from datamgr.words import counted
from datamgr.workspace.gate import require_retrieval_accepted


def fetch_articles(intake: Intake, journal: Journal) -> None:
    options, shelf = intake.options, Shelf(intake, journal)
    try:
        if wanted := _wanted(shelf):
            require_retrieval_accepted(intake.workspace, intake.dataset)
            _ask_for(shelf, wanted)
        for article in wanted:
            if options.repin and shelf.records[article.number].state == "gone":
                shelf.acknowledge(article, options.repin)
    finally:
        finish(shelf)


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

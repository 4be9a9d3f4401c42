"""The part of `fetch` that asks a journal for the articles that are missing."""

from collections.abc import Sequence

from datamgr.catalog.addresses import redact
from datamgr.jama.articles import Shelf
from datamgr.jama.cookies import Cookies, read_cookies
from datamgr.jama.crawl import crawl
from datamgr.jama.links import Article
from datamgr.jama.transports import TRANSPORTS, open_transport
from datamgr.jama.visitor import Visitor
from datamgr.store import events
from datamgr.terms.gate import require_retrieval_accepted
from datamgr.transfer.routes import Routes


def fetch_articles(shelf: Shelf) -> None:
    request, reason = shelf.request, shelf.request.options.repin
    if wanted := _wanted(shelf):
        require_retrieval_accepted(request.workspace, request.dataset)
        _ask_for(shelf, wanted)
    for article in wanted:
        if reason and shelf.records[article.number].state == "gone":
            shelf.acknowledge(article, reason)


def _wanted(shelf: Shelf) -> list[Article]:
    """The least tried first, or a few that always fail would end every run before it reached the rest."""
    options = shelf.request.options
    wanted = [
        a for a in shelf.articles if options.refresh or not (a.number in shelf.cases or shelf.is_withdrawn(a))
    ]
    return sorted(wanted, key=lambda article: shelf.records[article.number].attempts)[: options.limit]


def _ask_for(shelf: Shelf, wanted: Sequence[Article]) -> None:
    request = shelf.request
    workspace, options, progress = request.workspace, request.options, request.progress
    routes, task = Routes(workspace.config.rewrite), f"Articles of {request.dataset.name}"
    crawled = events.Crawled(articles=len(wanted))
    for event in (crawled, request.notes.event):
        event.transport, event.delay, event.cookies = options.transport, options.delay, bool(options.cookies)
    workspace.log(crawled, request.dataset)  # now, so that even a run that is killed is on record
    proven = any(shelf.records[number].via in TRANSPORTS for number in shelf.cases)
    with open_transport(options.transport, workspace.config, progress) as get:
        cookies = read_cookies(options.cookies) if options.cookies else Cookies()
        visitor = Visitor(
            shelf.journal, get, workspace.config, cookies=cookies, delay=options.delay, progress=progress
        )
        try:
            with progress.task(task, len(wanted), unit="items"):
                for article, visit in crawl(wanted, visitor, progress, probe=not proven):
                    requested = redact(routes.rewritten(article.link))
                    shelf.take(article, visit.reading, visit.page, options.transport, requested)
                    progress.advance(task, 1)
        finally:
            request.notes.event.requests = visitor.requests

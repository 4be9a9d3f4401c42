"""A run through the missing articles, and when to give up on it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from datamgr.errors import AccessDeniedError, CheckFailedError, DatamgrError, TransferError
from datamgr.jama.cases import State
from datamgr.jama.links import Article
from datamgr.jama.pages import Reading
from datamgr.jama.visitor import DISALLOWED, RATE_LIMITED, Visit, Visitor
from datamgr.progress import Progress

# How many pages of a kind, with no case between them, end the run. Once a case has been read, withdrawn
# articles say nothing of the rest, and pages in a new layout are worth keeping for a mended recipe.
_LIMITS: dict[State, int] = {"challenged": 2, "no access": 5, "failed": 5}
_PROBE_LIMITS = _LIMITS | {"no access": 3, "failed": 3, "layout changed": 3, "gone": 10}


def crawl(
    articles: Sequence[Article], visitor: Visitor, progress: Progress, *, probe: bool = True
) -> Iterator[tuple[Article, Visit]]:
    """Every visit is yielded before the error that it may cause, so that it is recorded.

    The probe is the run's first pages, under a stricter limit until one of them gives a case.
    """
    visitor.read_robots()
    allowed = []
    for article in articles:
        if visitor.allows(article.link):
            allowed.append(article)
        else:
            yield article, Visit(DISALLOWED)
    if not allowed:
        raise AccessDeniedError("the journal's robots.txt does not allow these articles to be fetched.")

    since_a_case: Counter[State] = Counter()
    for article in allowed:
        visit = visitor.visit(article.link)
        yield article, visit
        state = visit.reading.state
        if state == "ok":
            if probe:
                progress.note("Full-text access is confirmed.")
            probe = False
            since_a_case.clear()
            continue
        since_a_case[state] += 1
        count = since_a_case[state]
        if visit.reading == RATE_LIMITED or count == (_PROBE_LIMITS if probe else _LIMITS).get(state):
            raise _giving_up(visit.reading, count)
    if probe and len(allowed) in (since_a_case["challenged"], since_a_case["no access"]):
        raise _giving_up(visit.reading, len(allowed))


def _giving_up(last: Reading, count: int) -> DatamgrError:
    pages = "the page" if count == 1 else f"{count} pages in a row"
    if last.state == "challenged":
        return AccessDeniedError(
            f"the journal blocked {pages} ({last.detail}), and datamgr does not work round that. "
            "Ask the publisher to allow the retrieval, or `datamgr adopt` pages that you saved in a browser."
        )
    if last.state == "no access":
        return AccessDeniedError(
            f"there was no full-text access to {pages} ({last.detail}). Use your institution's network, "
            "or sign in with a browser and give its cookies with --cookies."
        )
    if last.state == "layout changed":
        return CheckFailedError(
            f"no case could be read from {pages} ({last.detail}). They are kept: mend the selector in a "
            "copy of the recipe."
        )
    return TransferError(f"{pages} could not be fetched ({last.detail}). Check the network and [rewrite].")

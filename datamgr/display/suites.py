"""How a suite stands."""

from collections import defaultdict

from datamgr.catalog.suites import SuiteStanding
from datamgr.display.kit import View, indented, line, plain


def suite_view(suite: SuiteStanding | None) -> View:
    if suite is None:
        return
    total = len(suite.held) + len(suite.lacks)
    yield ""
    yield line(plain(suite.title, "bold"), f": {len(suite.held)} of {total} members are held.")
    by_reason = defaultdict(list)
    for lack in suite.lacks:
        by_reason[lack.reason].append(lack.name)
    lacks = (f"Lacks {', '.join(names)} ({reason})." for reason, names in by_reason.items())
    yield indented(*(plain(text, "yellow") for text in lacks), *(f"Note: {note}" for note in suite.notes))

"""The options of `fetch` and `adopt` that concern a journal's articles."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from datamgr.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class JournalOptions:
    delay: float = 2.0
    limit: int | None = None
    cookies: Path | None = None
    transport: str = "httpx"
    saved: Path | None = None  # adopt the articles from here, and ask the journal for nothing


def check_journal_options(options: JournalOptions, include: Sequence[str]) -> None:
    from datamgr.jama.transports import TRANSPORTS, read_cookies
    from datamgr.transfer.retrying import LONGEST_WAIT

    if not 0 <= options.delay <= LONGEST_WAIT:
        raise UsageError(f"--delay is a number of seconds from 0 to {LONGEST_WAIT:.0f}.")
    if options.limit is not None and options.limit < 1:
        raise UsageError("--limit is a number of articles, from 1.")
    if include:
        raise UsageError(
            "--include does not choose among a journal's articles. --limit N asks for only a few."
        )
    if options.transport not in TRANSPORTS:
        raise UsageError(f"--transport is {' or '.join(TRANSPORTS)}, not {options.transport!r}.")
    if options.saved and not options.saved.exists():
        raise UsageError(f"There is no file or folder {options.saved}. Nothing was recorded.")
    if options.cookies:
        read_cookies(options.cookies)

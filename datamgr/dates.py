"""Dates as people type them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

from datamgr.errors import UsageError

_SPELLINGS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")


def parse_date(text: str) -> date:
    with suppress(ValueError):
        return datetime.fromisoformat(text.strip()).date()
    parts = " ".join(re.findall(r"(\d+|[A-Za-z]{3,})", text))
    readings = set()
    for spelling in _SPELLINGS:
        with suppress(ValueError):
            readings.add(datetime.strptime(parts, spelling).replace(tzinfo=UTC).date())
    if len(readings) == 1:
        return readings.pop()
    cause = f"could be {' or '.join(map(str, sorted(readings)))}" if readings else "is not a date"
    raise UsageError(f"{text!r} {cause}. Write it as YYYY-MM-DD.")

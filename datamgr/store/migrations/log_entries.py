"""Log entries that 0.1.0 worded wrongly. The log cannot be changed, so an audit corrects them as it reads."""

from datamgr.store.events import Entry, Verified

_ATTEMPTS = {
    "Read every byte of": "Tried to read",
    "Compared the size and time of": "Tried to compare the size and time of",
}


def corrected_summary(entry: Entry) -> str:
    """Its `verify` claimed to have read even the files that were missing."""
    summary = entry.summary
    if entry.action == Verified.action and Verified(**entry.detail).missed_files:
        for claim, attempt in _ATTEMPTS.items():
            summary = summary.replace(claim, attempt)
    return summary

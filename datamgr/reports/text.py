"""Text as a report may carry it: with no secret in an address, and no control characters."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Annotated
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator

from datamgr.catalog.addresses import is_signed, redact
from datamgr.words import visible

_ADDRESS = re.compile(r"""https?://[^\s"'<>]+""", re.IGNORECASE)


def scrubbed(text: str) -> str:
    """People paste links into a purpose or a reference, and some links are secrets."""
    if text.isprintable() and "://" not in text:  # as nearly all is, and an audit may have a million texts
        return text
    return visible(_ADDRESS.sub(_without_secret, text) if "://" in text else text)


def _without_secret(match: re.Match[str]) -> str:
    address = match[0].rstrip(".,;)")
    try:
        parts = urlsplit(address)
        secret = parts.username is not None or (is_signed(address) and parse_qsl(parts.query))
    except ValueError:
        return "(an unreadable address)"
    return redact(address) + match[0][len(address) :] if secret else match[0]


Text = Annotated[str, AfterValidator(scrubbed)]


def day(when: date) -> str:
    """With the month's name, so that day and month cannot be confused."""
    return f"{when.day} {when:%b %Y}"


def listed(names: Iterable[str]) -> str:
    """Such as "a, b and c", with each name once."""
    *others, last = dict.fromkeys(names) or [""]
    return f"{', '.join(others)} and {last}" if others else last

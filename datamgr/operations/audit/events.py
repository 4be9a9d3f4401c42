"""The log as an audit may show it.

A log entry's detail can hold paths and error texts, and any path could be a patient's name. So nothing is
passed on unless it is a number or a field known to be safe: a field added later stays out until listed here.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from datamgr.reports.audit.model import EventEntry, Scope
from datamgr.reports.text import scrubbed
from datamgr.store.log import Event, Log

_SAFE_TEXT = frozenset(
    {
        *("by", "purpose", "reference", "reason", "recipient", "grantor", "note", "expires"),
        *("use", "verdict", "source", "source_role", "revision", "service", "transport"),
        *("sha256", "recipe_sha256", "document_sha256", "lock", "since", "until"),
    }
)
_NOT_ACCEPTED = re.compile(r"(?:the acceptance of )?its terms (?:have [a-z ]+|expired on [\d-]+)\.")
_COUNTED = ("restored", "repinned", "built", "replaced_cases")


def audit_events(
    log: Log, scope: Scope, *, outcome: str | None = None, last: int | None = None
) -> Iterator[EventEntry]:
    """With `last`, entries that other commands have added since that one are left out."""
    chosen = None if scope.datasets is None else set(scope.datasets)
    for event in log.events(outcome=outcome, since=scope.since, until=scope.until):
        if last is not None and event.seq > last:
            return
        about = [event.dataset] if event.dataset else _datasets_in(event)
        if chosen is None or chosen.intersection(about):
            yield _entry(event, [ref for ref in about if chosen is None or ref in chosen])


def _datasets_in(event: Event) -> list[str]:
    named = event.detail.get("datasets")
    return [ref for ref in named if isinstance(ref, str)] if isinstance(named, list) else []


def _entry(event: Event, about: list[str]) -> EventEntry:
    detail = _safe(event.detail)
    if about and not event.dataset:
        detail["datasets"] = about
    if event.outcome == "refused" and (reasons := _reasons(event)):
        detail["reasons"] = reasons
    return EventEntry.model_validate(replace(event, detail=detail), from_attributes=True)


def _reasons(event: Event) -> list[str]:
    """Only the parts of a refusal's message that are known to name no file or folder."""
    not_accepted = _NOT_ACCEPTED.findall(str(event.detail.get("error", "")))
    return list(map(scrubbed, event.detail.get("reasons", ()))) or [
        text.capitalize() for text in not_accepted
    ]


def _safe(detail: Mapping[str, Any]) -> dict[str, Any]:
    safe: dict[str, Any] = {}
    for key, value in detail.items():
        if isinstance(value, int | float):
            safe[key] = value
        elif isinstance(value, str) and key in _SAFE_TEXT:
            safe[key] = scrubbed(value)
        elif isinstance(value, dict) and key == "cases":
            safe[key] = _numbers(value)
        elif isinstance(value, list) and key == "tables":
            safe[key] = [_numbers(table) for table in value if isinstance(table, dict)]
        elif isinstance(value, list) and key in _COUNTED:
            safe[key] = len(value)
        elif isinstance(value, list) and key == "sha256":
            safe[key] = value
        elif isinstance(value, list) and key == "findings" and value:
            safe[key] = dict(Counter(str(one.get("kind")) for one in value if isinstance(one, dict)))
    return safe


def _numbers(counts: Mapping[str, Any]) -> dict[str, int]:
    return {name: count for name, count in counts.items() if isinstance(count, int)}

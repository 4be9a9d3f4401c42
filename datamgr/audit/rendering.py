"""The templates, and what the audit's page and the lab's page share."""

from collections.abc import Iterable
from datetime import date
from functools import cache
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from datamgr.audit import wording
from datamgr.audit.model import AuditFinding
from datamgr.catalog.terms import USES
from datamgr.reports.text import day, listed
from datamgr.words import counted, size

if TYPE_CHECKING:
    from jinja2 import Environment

Found = TypeVar("Found", bound=AuditFinding)


class Group(NamedTuple, Generic[Found]):
    """Findings of one kind, which share a title and advice."""

    first: Found
    findings: list[Found]

    def by_detail(self) -> dict[str, list[Found]]:
        same: dict[str, list[Found]] = {}
        for found in self.findings:
            same.setdefault(found.detail, []).append(found)
        return same


def grouped(findings: Iterable[Found]) -> list[Group[Found]]:
    groups: dict[tuple[str, ...], Group[Found]] = {}
    for found in findings:
        groups.setdefault((found.severity, found.kind, found.title), Group(found, [])).findings.append(found)
    return list(groups.values())


def render(template: str, **values: object) -> bytes:
    return _environment().get_template(template).render(values).encode()


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

    environment = Environment(
        loader=PackageLoader("datamgr.audit"),
        autoescape=select_autoescape(["html.j2"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {"words": wording, "USES": USES, "counted": counted}
    environment.filters |= {
        "day": lambda when: day(date.fromisoformat(when[:10]) if isinstance(when, str) else when),
        "label": wording.label,
        "listed": listed,
        "number": "{:,}".format,
        "size": size,
    }
    return environment

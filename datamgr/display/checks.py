"""What a scan or a verification found. Plain words, since a hook or CI should not wait for rich to load."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from datamgr.words import counted, size

if TYPE_CHECKING:
    from datamgr.operations.verify import Verified
    from datamgr.scanning.report import Leak, Place, ScanReport, TableShare

_MOST_LOCATIONS = 3


def outcome(dataset: "Verified") -> tuple[str, str]:
    """A word and its colour. What was not checked is never called ok."""
    if not dataset.checked:
        return "not checked", "yellow" if dataset.ok else "red"
    return ("ok", "green") if dataset.ok else ("FAILED", "red")


def checked(dataset: "Verified") -> str:
    amount = [f"{counted(dataset.files, 'file')}, {size(dataset.bytes)}"] if dataset.checked else []
    return "; ".join([*amount, *dataset.notes])


def place(found: "Place") -> str:
    member = f" > {found.member}" if found.member else ""
    return found.path + member + (f" (commit {found.commit[:12]})" if found.commit else "")


def describe_leak(leak: "Leak") -> str:
    more = ["..."] if len(leak.locations) > _MOST_LOCATIONS else []
    where = leak.location if "file" in leak.levels else "; ".join(leak.locations[:_MOST_LOCATIONS] + more)
    return f"{place(leak)}: {where}: {leak.dataset}: {leak.amount}"


def shares(tables: "list[TableShare]") -> list[str]:
    return [f"{table.name}: {table.found:,} of {table.records:,}" for table in tables]


def contamination(report: "ScanReport") -> Iterator[str]:
    for one in report.contamination:
        yield "; ".join([f"{one.dataset}: {counted(one.records, 'record')} in all", *shares(one.tables)])

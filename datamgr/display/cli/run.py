"""The last words of a run. They go to standard error, since standard output is the program's."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from datamgr.words import counted, size

if TYPE_CHECKING:
    from datamgr.operations.run import RunReport


def tell_outcome(report: "RunReport", note: Callable[[str], None]) -> None:
    passed = sum(host.passed for host in report.hosts)
    refusing = [host.host for host in report.hosts if host.refused]
    lines = [
        f"run {report.id}: {counted(passed, 'request')} passed, {report.refused:,} refused"
        + (f" ({', '.join(refusing[:5])})" if refusing else "")
        + f". It read {', '.join(report.datasets) or 'no dataset that was seen'}."
    ]
    if made := report.output:
        lines.append(
            f"Recorded {made.dataset} ({counted(made.files, 'file')}, {size(made.bytes)})"
            + (f", under the terms of {', '.join(made.parents)}" if made.parents else "")
            + (". It is restricted." if made.restricted else ".")
            + (f" It supersedes {', '.join(made.superseded)}." if made.superseded else "")
        )
    for line in filter(None, [*lines, *report.notes, report.output_problem]):
        note(f"datamgr: {line}")

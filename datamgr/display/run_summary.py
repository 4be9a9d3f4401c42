"""The lines that end a run. They go to standard error, since standard output is the program's."""

from typing import TYPE_CHECKING

from datamgr.display.view import View
from datamgr.words import counted, first_few, size

if TYPE_CHECKING:
    from datamgr.operations.run import RunReport


def run_summary_view(report: "RunReport") -> View:
    passed = sum(host.passed for host in report.hosts)
    refusing = [host.host for host in report.hosts if host.refused]
    nothing = "no held dataset" if report.watched else "no dataset that was seen"
    lines = [
        f"run {report.id}: {counted(passed, 'request')} passed, {report.refused:,} refused"
        + (f" ({first_few(refusing, 5)})" if refusing else "")
        + f". It read {', '.join(report.datasets) or nothing}."
    ]
    if made := report.output:
        lines.append(
            f"Recorded {made.dataset} ({counted(made.files, 'file')}, {size(made.bytes)})"
            + (f", under the terms of {', '.join(made.parents)}" if made.parents else "")
            + (". It is restricted." if made.restricted else ".")
            + (f" It supersedes {', '.join(made.superseded)}." if made.superseded else "")
        )
    for line in filter(None, [*lines, *report.notes, report.output_problem]):
        yield f"datamgr: {line}"

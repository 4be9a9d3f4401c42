"""What sources said to `outdated`."""

from collections import Counter

from datamgr.display.kit import View, Words, line, plain, short, table, toned
from datamgr.operations.outdated import OutdatedReport


def outdated_view(report: OutdatedReport) -> View:
    if not report.datasets:
        yield "Nothing is held, so no source was asked. Name datasets, or give --all."
        return
    rows: list[list[Words]] = [
        [one.name, one.version, short(one.latest), toned(one.status), plain("; ".join(one.unchecked), "dim")]
        for one in report.datasets
    ]
    yield table(["Name", "Version", "Latest", "Status", "Limits of the check"], rows, ["Limits of the check"])
    yield ""
    for one in report.datasets:
        if one.detail:
            yield line(plain(one.name, "bold"), ": ", one.detail)
    yield from (plain(problem, "yellow") for problem in report.problems)
    tally = Counter(one.status for one in report.datasets)
    yield ", ".join(f"{count:,} {status}" for status, count in tally.most_common()) + "."

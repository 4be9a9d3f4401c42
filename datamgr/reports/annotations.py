"""The result of a check as GitHub Actions workflow commands, which the runner shows as annotations."""

from collections.abc import Iterator, Sequence

from datamgr.reports.junit import Outcome
from datamgr.words import visible

_MOST_LINES = 20
_IN_MESSAGE = {ord("%"): "%25", ord("\r"): "%0D", ord("\n"): "%0A"}
_IN_PROPERTY = {**_IN_MESSAGE, ord(":"): "%3A", ord(","): "%2C"}


def annotations(outcomes: Sequence[Outcome], file: str | None = None) -> Iterator[str]:
    """One of each level for a dataset, since the runner shows only the first few of a step."""
    for outcome in outcomes:
        if outcome.problems:
            lines = [f"{kind}: {sentence}" for kind, sentence in outcome.problems]
            yield _command("error", outcome.name, lines, file)
        warnings = [*filter(None, [outcome.skipped]), *outcome.warnings]
        if warnings:
            yield _command("warning", outcome.name, warnings, file)


def _command(level: str, title: str, lines: list[str], file: str | None) -> str:
    more = [f"and {len(lines) - _MOST_LINES:,} more"] if len(lines) > _MOST_LINES else []
    message = visible("\n".join(lines[:_MOST_LINES] + more)).translate(_IN_MESSAGE)
    given = {"file": file, "title": f"datamgr {title}"}
    properties = ",".join(f"{key}={visible(v).translate(_IN_PROPERTY)}" for key, v in given.items() if v)
    return f"::{level} {properties}::{message}"

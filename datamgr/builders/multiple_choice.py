"""Any question bank in one shape: id, question, options, answer, explanation and meta."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from string import ascii_uppercase

from datamgr.builders.cells import find_column, need_column, text_of
from datamgr.builders.interface import Builder, Job, Row
from datamgr.builders.questions import Checker, read_answer, read_options
from datamgr.errors import UsageError
from datamgr.formats import read_rows

_USUAL_COLUMNS = {
    "id": ("id",),
    "question": ("question",),
    "options": ("options", "option", "choices"),
    "answer": ("answer_idx", "answer"),  # beside `answer_idx`, `answer` is the option's text
    "explanation": ("explanation",),
}
_OPTION_COLUMN = re.compile(r"(?:op|option[ _]?|choice[ _]?)?([a-j])", re.IGNORECASE)


@dataclass(frozen=True)
class _Columns:
    named: dict[str, str]  # by the field that each fills
    lettered: dict[str, str]  # where each option has a column of its own


def _columns(job: Job, row: Row) -> _Columns:
    listed = job.settings.get("options")
    named, lettered = {}, {}
    for field, usual in _USUAL_COLUMNS.items():
        if field == "options" and isinstance(listed, list):
            found = (find_column(row, name) or name for name in listed)
            lettered = dict(zip(ascii_uppercase, found, strict=False))
        elif column := find_column(row, *([job.column(field, "")] if field in job.settings else usual)):
            named[field] = column
    if "options" not in named and not listed:
        matches = ((_OPTION_COLUMN.fullmatch(column.strip()), column) for column in row)
        lettered = dict(sorted((match[1].upper(), column) for match, column in matches if match))
    return _Columns(named, lettered)


def _check_first_row(job: Job, row: Row, columns: _Columns) -> None:
    """A later row that lacks a column is merely odd. In the first, the recipe is the likelier mistake."""
    for setting in ({"question": "question"} | dict(job.settings)).values():
        for name in [setting] if isinstance(setting, str) else setting:
            need_column(job, "rows", row, name)
    if "options" not in columns.named and not columns.lettered:
        raise UsageError(
            f"{job.inputs['rows'].name} has no column that is known to hold options, so nothing was "
            "built from it. Name the column, or a list of them, in the build's `settings.options`."
        )


def _rows(job: Job) -> Iterator[Row]:
    source = job.inputs["rows"]
    checker, ids = Checker(job), set[str]()
    header: tuple[str, ...] | None = None
    for number, row in enumerate(read_rows(source.file, source.layout), 1):
        if header != tuple(row):
            header, columns = tuple(row), _columns(job, row)
        if number == 1:
            _check_first_row(job, row, columns)

        meta = dict(row)
        given = {field: meta.pop(column, None) for field, column in columns.named.items()}
        lettered = {letter: meta.pop(column, None) for letter, column in columns.lettered.items()}
        options = read_options(lettered or given.get("options"))
        if options is None:
            options, meta[columns.named["options"]] = {}, given["options"]
        answer = read_answer(given.get("answer"), options)
        if answer is None:
            meta[columns.named["answer"]] = given["answer"]

        row_id, question = text_of(given.get("id")) or str(number), text_of(given.get("question"))
        checker.check(number, question, options, answer)
        if row_id in ids:
            job.odd("repeated id", number)
        ids.add(row_id)
        yield {
            "id": row_id,
            "question": question,
            "options": options,
            "answer": answer or [],
            "explanation": text_of(given.get("explanation")),
            "meta": meta,
        }


BUILDER = Builder("multiple-choice", version=1, needs=("rows",), rows=_rows, settings=tuple(_USUAL_COLUMNS))

"""Any question bank in one shape: id, question, options, answer, explanation and meta."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from string import ascii_uppercase
from typing import NamedTuple

from datamgr.builders import questions
from datamgr.builders.interface import (
    BuildContext,
    Builder,
    Row,
    find_column,
    input_rows,
    require_column,
    text_of,
)
from datamgr.builders.questions import ANSWER_SEPARATORS, Options, parse_cell
from datamgr.errors import UsageError


class AnswerForms:
    """Learns how a bank answers, from those of its answers that can be read only one way."""

    def __init__(self, sample: Iterable[tuple[object, Options, list[str] | None]]) -> None:
        self._texts = self._numbers = 0
        self._labels = Counter[bool]()  # by whether they name several options
        for cell, options, answer in sample:
            named = _named_by_text(cell, options)
            is_label = bool(answer) and options.keys() >= set(answer or ())  # not `ECG`, among four options
            is_own_letter = named == [_fold(options[letter]) for letter in named]  # option B reads "B"
            if _may_be_position(cell, options) and (named or not is_label):
                self._numbers += not named
            elif is_label and not named:
                self._labels[len(answer or ()) > 1] += 1
            elif named and (not is_label or (named == answer and not is_own_letter)):
                self._texts += 1

    def resolve(self, cell: object, options: Options, answer: list[str]) -> tuple[list[str] | None, bool]:
        """The likelier of `answer` and the reading as text, and whether the bank leaves that in doubt."""
        named = _named_by_text(cell, options)
        if named == answer and _may_be_position(cell, options):
            if self._numbers >= self._texts + self._labels.total():
                return None, False  # whether it counts from 0 or 1 is for the recipe to say
            return answer, bool(self._numbers)
        if named == answer:
            return answer, False
        if self._texts > self._labels.total():
            return named or answer, not named or bool(self._labels)
        is_usual = self._labels[True] if len(answer) > 1 else self._labels.total()
        return answer, bool(named) and bool(self._texts or not is_usual)


def _may_be_position(cell: object, options: Options) -> bool:
    cell = parse_cell(cell)
    positions = set(map(str, range(len(options) + 1))) - options.keys()
    texts = set(map(text_of, cell if isinstance(cell, list) else [cell]))
    return bool(texts) and texts <= positions


def _fold(text: str) -> str:
    return ANSWER_SEPARATORS.sub("", text).replace("。", "").upper()


def _named_by_text(cell: object, options: Options) -> list[str]:
    """The letters of the options whose text the cell is, or lists. Empty unless each names just one."""
    cell, letters = parse_cell(cell), set()
    for text in map(text_of, cell if isinstance(cell, list) else [cell]):
        named = [letter for letter, option in options.items() if option == text]
        if not named and (folded := _fold(text)):
            named = [letter for letter, option in options.items() if _fold(option) == folded]
        if len(named) != 1:
            return []
        letters.add(named[0])
    return sorted(letters)


_USUAL_COLUMNS = {
    "id": ("id",),
    "question": ("question",),
    "options": ("options", "option", "choices"),
    "answer": ("answer_idx", "answer"),  # beside `answer_idx`, `answer` is the option's text
    "explanation": ("explanation",),
}
_OPTION_COLUMN = re.compile(r"(?:op|option[ _]?|choice[ _]?)?([a-j])", re.IGNORECASE)
_SAMPLE_ROWS = 1000


class _Columns(NamedTuple):
    named: dict[str, str]  # by the field that each fills
    lettered: dict[str, str]  # where each option has a column of its own


def _columns(context: BuildContext, row: Row) -> _Columns:
    listed = context.settings.get("options")
    named, lettered = {}, {}
    for field, usual in _USUAL_COLUMNS.items():
        if field == "options" and isinstance(listed, list):
            found = (find_column(row, name) or name for name in listed)
            lettered = dict(zip(ascii_uppercase, found, strict=False))
            continue
        names = [context.column(field, "")] if field in context.settings else usual
        if column := find_column(row, *names):
            named[field] = column
    if "options" not in named and not listed:
        matches = ((_OPTION_COLUMN.fullmatch(column.strip()), column) for column in row)
        lettered = dict(sorted((match[1].upper(), column) for match, column in matches if match))
    # Only beside a list of objects is `label` the answer. Taking it elsewhere would change pinned hashes.
    objects = questions.are_objects(questions.parse_cell(row.get(named.get("options", ""))))
    if objects and (label := find_column(row, "label")):
        named.setdefault("answer", label)
    return _Columns(named, lettered)


def _list_setting(context: BuildContext, setting: str) -> list[str]:
    value = context.settings.get(setting, [])
    return value if isinstance(value, list) else [str(value)]


def _first_number(context: BuildContext) -> int | None:
    given = _list_setting(context, "answers_from")
    if given not in ([], ["0"], ["1"]):
        raise UsageError("`settings.answers_from` is the number of the first option: 0 or 1.")
    return int(given[0]) if given else None


def _with_passages(context: BuildContext, meta: Row, question: str) -> str:
    """The question comes with all that a model must be shown, so that one prompt serves every bank."""
    cells = [meta.pop(find_column(meta, name) or name, None) for name in _list_setting(context, "context")]
    return question and questions.passage([*cells, question])


def _check_first_row(context: BuildContext, row: Row, columns: _Columns) -> None:
    """A column that the first row lacks is likely a mistake in the recipe. A later row is only flagged."""
    optional = dict.fromkeys(_list_setting(context, "optional"))
    named = [name for setting in (*_USUAL_COLUMNS, "context") for name in _list_setting(context, setting)]
    if "question" not in context.settings:
        named.insert(0, "question")
    for name in named:
        if not find_column(optional, name):
            require_column(context, "rows", row, name)
    if "options" not in columns.named and not columns.lettered and "choices" not in context.settings:
        raise UsageError(
            f"{context.inputs['rows'].name} has no column that is known to hold options, so nothing was "
            "built from it. Name the column, or a list of them, in the build's `settings.options`."
        )


def _options_and_answer(
    context: BuildContext, options_cell: object, answer_cell: object
) -> tuple[questions.Options | None, list[str] | None, bool]:
    """The options and the answer (each None if unreadable), and whether no part of the cell was lost."""
    choices, first = _list_setting(context, "choices"), _first_number(context)
    cell = choices or questions.parse_cell(options_cell)
    options = questions.read_options(cell)
    if options is None:
        return None, questions.read_answer(answer_cell, {}), False
    if choices and first is None:
        return options, questions.read_choice(answer_cell, options), True
    objects = cell if isinstance(cell, list) and questions.are_objects(cell) else []
    # Mappings and plain lists keep their own labels: pinned hashes depend on that.
    if first is None and cell is options_cell and not objects:
        return options, questions.read_answer(answer_cell, options), True
    lettered, answer = questions.read_lettered(answer_cell, options, first)
    return lettered, answer, len(lettered) == len(options) and all(len(one) <= 2 for one in objects)


class _Question(NamedTuple):
    given: Row  # the cells, by the field that each fills
    meta: Row
    options: questions.Options
    answer: list[str] | None


def _questions(context: BuildContext) -> Iterator[_Question]:
    header: tuple[str, ...] | None = None
    for number, row in enumerate(input_rows(context, "rows"), 1):
        if header != tuple(row):
            header, columns = tuple(row), _columns(context, row)
        if number == 1:
            _check_first_row(context, row, columns)

        meta = dict(row)
        given = {field: meta.pop(column, None) for field, column in columns.named.items()}
        lettered = {letter: meta.pop(column, None) for letter, column in columns.lettered.items()}
        read, answer, whole = _options_and_answer(
            context, lettered or given.get("options"), given.get("answer")
        )
        if not whole and "options" in given:
            meta[columns.named["options"]] = given["options"]
        if answer is None:
            meta[columns.named["answer"]] = given["answer"]
        yield _Question(given, meta, read or {}, answer)


def _answer_forms(context: BuildContext) -> AnswerForms | None:
    """None where the recipe says how answers are given."""
    if "answers_from" in context.settings or "choices" in context.settings:
        return None
    sample = islice(_questions(context), _SAMPLE_ROWS)  # read again later, not kept: a row may hold an image
    return AnswerForms((one.given.get("answer"), one.options, one.answer) for one in sample)


def _rows(context: BuildContext) -> Iterator[Row]:
    checker, ids = questions.QuestionChecker(context), set[str]()
    if not isinstance(strip_options := context.settings.get("strip_options", False), bool):
        raise UsageError("`settings.strip_options` is true or false.")
    context.trims_xml = True  # as questions and options are; locked hashes depend on it
    forms = _answer_forms(context)
    for number, (given, meta, options, answer) in enumerate(_questions(context), 1):
        if answer and forms:
            answer, in_doubt = forms.resolve(given.get("answer"), options, answer)
            if answer is None:
                meta["answer"] = given["answer"]
            if in_doubt:
                context.flag("answer may be a letter or an option's text", number)

        row_id, question = text_of(given.get("id")) or str(number), text_of(given.get("question"))
        if strip_options:
            question = questions.without_options(question, options)
        question = _with_passages(context, meta, question)
        checker.check(number, question, options, answer)
        if row_id in ids:
            context.flag("repeated id", number)
        ids.add(row_id)
        yield {
            "id": row_id,
            "question": question,
            "options": options,
            "answer": answer or [],
            "explanation": text_of(given.get("explanation")),
            "meta": meta,
        }


_SETTINGS = (*_USUAL_COLUMNS, "context", "choices", "answers_from", "strip_options", "optional")
BUILDER = Builder("multiple-choice", version=1, needs=("rows",), rows=_rows, settings=_SETTINGS)

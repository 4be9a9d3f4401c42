"""EHRNoteQA's questions with their patients' notes, field for field as the authors' code gives them."""

import re
from bisect import insort
from collections.abc import Iterator
from dataclasses import dataclass, field

from datamgr.builders.interface import BuildContext, Builder, Row, cell, input_rows, text_of
from datamgr.builders.questions import QuestionChecker, read_answer, read_options
from datamgr.formats import read_matching

_NOTE_FIELDS = ("note_1", "note_2", "note_3")
_NOTE_COLUMNS = ("subject_id", "hadm_id", "charttime", "text")
_WHITE_SPACE_RUN = re.compile(r"\s{2,}")


def clean(text: str) -> str:
    """The authors' three passes, as one. A run with blanks on both sides of its newlines becomes a space."""
    return _WHITE_SPACE_RUN.sub(lambda run: "\n" if "\n" in (run[0][0], run[0][-1]) else " ", text).strip()


@dataclass
class _Patient:
    count: int = 0
    earliest: list[tuple[str, str]] = field(default_factory=list)  # chart time and note

    def add(self, patient_id: str, note: Row) -> None:
        charttime = text_of(note["charttime"])
        text = (
            f"Patient ID : {patient_id}\nAdmission ID : {text_of(note['hadm_id'])}\n"
            f"Chartdate : {charttime[:10]}\n{clean(text_of(note['text']))}"
        )
        self.count += 1
        # An undated note goes last, as in pandas. Ties, which the authors leave open, keep the file's order.
        insort(self.earliest, (charttime, text), key=lambda entry: (not entry[0], entry[0]))
        del self.earliest[len(_NOTE_FIELDS) :]


def _patients(context: BuildContext, questions: list[Row]) -> dict[str, _Patient]:
    patients = {text_of(cell(question, "patient_id")): _Patient() for question in questions}
    source = context.inputs["notes"]
    for note in read_matching(
        source.file,
        source.layout,
        column="subject_id",
        values=set(patients) - {""},
        columns=_NOTE_COLUMNS,
        progress=context.progress,
    ):
        patient_id = text_of(note["subject_id"])
        patients[patient_id].add(patient_id, note)
    return patients


def _rows(context: BuildContext) -> Iterator[Row]:
    questions = list(input_rows(context, "questions", "patient_id"))
    patients = _patients(context, questions)

    checker = QuestionChecker(context)
    for number, question in enumerate(questions, 1):
        patient_id = text_of(cell(question, "patient_id"))
        patient = patients[patient_id]
        if not patient.count:
            context.flag("notes missing", number)
        elif text_of(cell(question, "num_notes")) != str(patient.count):
            context.flag("notes disagree with num_notes", number)
        if patient.count > len(_NOTE_FIELDS):
            context.flag("more than three notes", number)

        options = read_options([cell(question, f"choice_{letter}") for letter in "ABCDE"]) or {}
        text = text_of(cell(question, "question"))
        # The same words about another patient are another question.
        about = text and f"{patient_id} {text}"
        checker.check(number, about, options, read_answer(cell(question, "answer"), options))

        notes = dict(zip(_NOTE_FIELDS, (note for _, note in patient.earliest), strict=False))
        yield {**question, **dict.fromkeys(_NOTE_FIELDS, ""), **notes}


BUILDER = Builder("ehrnoteqa", version=1, needs=("questions", "notes"), rows=_rows)

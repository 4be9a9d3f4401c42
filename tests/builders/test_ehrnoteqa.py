import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datamgr.builders.ehrnoteqa import clean
from datamgr.formats import FormatError
from standins import datasets


def note(patient, day, text, admission=7):
    return {"subject_id": patient, "hadm_id": admission, "charttime": day and f"{day} 00:00:00", "text": text}


def parent(notes):
    return "discharge.csv.gz", datasets.csv_gz_bytes(notes)


def question(patient, num_notes):
    return {**datasets.ehrnoteqa_questions(1)[0], "patient_id": patient, "num_notes": num_notes}


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("a\n\n  b", "a\nb"),
        ("a  \nb", "a\nb"),
        ("a\r\nb", "a\nb"),
        ("a\n \n b", "a\nb"),
        ("a \n b", "a b"),
        ("a\t\tb", "a b"),
        ("a\tb", "a\tb"),
        (" \n a \n", "a"),
    ],
)
def test_white_space_is_cleaned_as_the_authors_clean_it(text, cleaned):
    assert clean(text) == cleaned


@settings(max_examples=1000)
@given(st.text("a \n\r\t\xa0\x1c"))
def test_one_pass_equals_the_authors_three(text):
    first = re.sub(r"\n\s*|\s*\n", "\n", text)
    assert clean(text) == re.sub(r"\s\s+", " ", first).strip()


def test_a_question_gains_its_patients_notes_oldest_first(build):
    notes = [note(5, "2181-03-04", ' Later,  "so".\n\n End ', 72), note(6, "2100-01-01", "Another patient")]
    notes.append(note(5, "2180-12-31", "Earlier", 71))
    built = build("ehrnoteqa", questions=[question(5, 2)], notes=parent(notes))
    added = {
        "note_1": "Patient ID : 5\nAdmission ID : 71\nChartdate : 2180-12-31\nEarlier",
        "note_2": 'Patient ID : 5\nAdmission ID : 72\nChartdate : 2181-03-04\nLater, "so".\nEnd',
        "note_3": "",
    }
    assert list(built.rows[0].items()) == [*question(5, 2).items(), *added.items()]
    assert built.odd == {}


def test_only_the_earliest_three_are_kept_with_ties_in_file_order_and_undated_last(build):
    days = {
        "undated": "",
        "late": "2190-01-01",
        "tie-z": "2181-01-01",
        "tie-a": "2181-01-01",
        "first": "2180-01-01",
    }
    notes = [note(5, day, text) for text, day in days.items()]
    built = build("ehrnoteqa", questions=[question(5, 5)], notes=parent(notes))
    assert [built.rows[0][f"note_{n}"].split("\n")[-1] for n in (1, 2, 3)] == ["first", "tie-z", "tie-a"]
    assert built.odd == {"more than three notes": [1]}


def test_missing_and_disagreeing_notes_are_reported_by_row_number(build):
    questions = [question(5, 1), question(6, 1), question(7, 2), {**question(8, 1), "answer": "F"}]
    notes = [note(patient, "2180-01-01", "Text") for patient in (5, 7, 8)]
    built = build("ehrnoteqa", questions=questions, notes=parent(notes))
    assert built.odd == {
        "notes missing": [2],
        "notes disagree with num_notes": [3],
        "answer is no option": [4],
    }
    assert [bool(row["note_1"]) for row in built.rows] == [True, False, True, True]


def test_the_stand_in_projects_agree_with_each_other(build):
    built = build(
        "ehrnoteqa", questions=datasets.ehrnoteqa_questions(), notes=parent(datasets.discharge_notes())
    )
    assert built.odd == {}
    assert [sum(bool(row[f"note_{n}"]) for n in (1, 2, 3)) for row in built.rows] == [1, 2, 3, 1, 2, 3]


def test_a_cut_parent_fails_and_does_not_pass_for_missing_notes(build):
    name, data = parent(datasets.discharge_notes())
    with pytest.raises(FormatError, match="cut short"):
        build("ehrnoteqa", questions=datasets.ehrnoteqa_questions(), notes=(name, data[:-200]))


def test_a_parent_with_other_columns_is_named(build):
    with pytest.raises(FormatError, match=r"discharge\.csv\.gz has no column named charttime"):
        build(
            "ehrnoteqa",
            questions=[question(5, 1)],
            notes=parent([{"subject_id": 5, "hadm_id": 1, "text": "x"}]),
        )

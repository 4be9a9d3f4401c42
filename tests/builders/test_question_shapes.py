"""The shapes in which public question banks come, each with made-up text."""

import pytest

from datamgr.errors import UsageError
from datamgr.formats import FormatError

TEXTS = ["red", "green", "blue"]
OPTIONS = dict(zip("ABC", TEXTS, strict=True))
COLUMNS = {"opa": "red", "opb": "green", "opc": "blue"}


def objects(label, labels, text):
    return [{label: one, text: words} for one, words in zip(labels, TEXTS, strict=True)]


SHAPES = {
    "columns from 1": ({**COLUMNS, "cop": 2}, {"answer": "cop", "answers_from": 1}),
    "columns from 0": ({**COLUMNS, "cop": "1"}, {"answer": "cop", "answers_from": 0}),
    "a list from 0": ({"choices": TEXTS, "answer": 1.0}, {"answers_from": 0}),
    "a letter where numbers count": ({"choices": TEXTS, "answer": "B"}, {"answers_from": 0}),
    "a mapping with a label": ({"options": OPTIONS, "label": "B"}, {"answer": "label"}),
    "lettered objects": ({"options": objects("letter", "ABC", "content"), "label": ["B"]}, {}),
    "numbered objects": (
        {"answers": objects("aid", (1, 2, 3), "atext"), "ra": "2"},
        {"options": "answers", "answer": "ra"},
    ),
    "objects with other ids": ({"options": objects("id", (907, 315, 422), "text"), "answer": 315}, {}),
    "objects with no label": ({"options": [{"text": text} for text in TEXTS], "answer": "green"}, {}),
    "JSON text": (
        {"options": '{"option1": "red", "option2": "green", "option3": "blue"}', "answer": "option2"},
        {},
    ),
    "Python text": (
        {"options": "{'0': 'red', '1': 'green', '2': 'blue', 'correct answer': 'green'}", "answer": "1"},
        {},
    ),
    "an object of lists": ({"choices": {"text": TEXTS, "label": ["1", "2", "3"]}, "answer": "2"}, {}),
    "numpy text": ({"choices": "['red' 'green'\n 'blue']", "answer": 1}, {"answers_from": 0}),
    "fixed choices": ({"verdict": "Green"}, {"choices": TEXTS, "answer": "verdict"}),
    "fixed choices by number": ({"answer": 1}, {"choices": TEXTS, "answers_from": 0}),
    "options in the question": (
        {"question": "Which?\nAnswer Choices: (A) red (B) green (C) blue", "options": OPTIONS, "answer": "B"},
        {"strip_options": True},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_question(build, shape):
    row, settings = SHAPES[shape]
    built = build("multiple-choice", settings, rows=[{"question": "Which?", **row}])
    [found] = built.rows
    assert (found["question"], found["options"], found["answer"], built.odd) == ("Which?", OPTIONS, ["B"], {})


def test_numbers_that_are_withheld_several_or_out_of_range(build):
    rows = [{"question": f"{cop}?", "choices": ["0", "1", "2"], "cop": cop} for cop in (-1, "3, 1", 0, 4)]
    settings = {"answer": "cop", "answers_from": 1, "optional": "cop"}
    built = build("multiple-choice", settings, rows=[{"question": "Absent?", "choices": TEXTS}, *rows])
    assert [row["answer"] for row in built.rows] == [[], [], ["A", "C"], [], ["D"]]
    assert built.odd == {"no answer": [1, 2], "answer is no option": [4, 5]}
    assert built.rows[3]["meta"] == {"cop": 0}


def test_a_bare_number_beside_letters_is_not_guessed_at(build):
    row = {"question": "Which?", "options": objects("letter", "ABC", "text"), "answer": 1}
    assert build("multiple-choice", rows=[row]).odd == {"answer is no option": [1]}


def test_an_empty_numbered_option_does_not_shift_the_answer(build):
    row = {"question": "Which?", "options": '{"1": "", "2": "green", "3": "blue"}', "answer": "2"}
    [found] = build("multiple-choice", rows=[row]).rows
    assert (found["options"], found["answer"]) == ({"B": "green", "C": "blue"}, ["B"])


def test_what_was_read_before_keeps_its_labels_and_its_meta(build):
    [row] = build(
        "multiple-choice", rows=[{"question": "?", "options": {"1": "x", "2": "y"}, "label": 2}]
    ).rows
    assert (row["options"], row["answer"], row["meta"]) == ({"1": "x", "2": "y"}, [], {"label": 2})


def test_context_goes_before_the_question(build):
    row = {
        "question": "So?",
        "note": "One.",
        "none": "",
        "snippets": [{"text": "Two."}, "Three."],
        "answer": "no",
    }
    settings = {"context": ["note", "none", "snippets"], "choices": ["yes", "no"]}
    [found] = build("multiple-choice", settings, rows=[row]).rows
    assert (found["question"], found["meta"]) == ("One.\n\nTwo.\n\nThree.\n\nSo?", {})


@pytest.mark.parametrize("settings", [{"answers_from": 2}, {"strip_options": "no"}, {"context": "absent"}])
def test_a_mistaken_setting_is_refused(build, settings):
    with pytest.raises(UsageError):
        build("multiple-choice", settings, rows=[{"question": "Which?", "options": OPTIONS}])


def test_exclude_leaves_out_the_named_rows_and_never_none(build):
    rows = [{"id": number} for number in (1, 2, 3)]
    assert build("exclude", rows=rows, without=[{"id": "2"}]).rows == [{"id": 1}, {"id": 3}]
    with pytest.raises(FormatError, match="nothing would be left out"):
        build("exclude", rows=rows, without=[{"id": "PMID2"}])

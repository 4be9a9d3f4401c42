import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamgr.builders.questions import read_answer, read_options
from datamgr.errors import UsageError
from standins import datasets

OPTIONS = {"A": "red", "B": "green", "C": "blue"}
PLAIN = {"question": "Which?", "options": OPTIONS, "answer": "B"}


@pytest.mark.parametrize(
    "options",
    [
        {"option": {**OPTIONS, "D": "", "E": None}},
        {"Options": "A red\nB green\nC blue"},
        {"OPTIONS": "A. red\r\nB. green\r\nC. blue\r\n"},
        {"options": "A、red\nB、green\nC、blue"},
        {"Options": [{"key": letter, "value": text} for letter, text in OPTIONS.items()]},
        {"choices": ["red", "green", "blue"]},
        {"opa": "red", "opb": "green", "opc": "blue", "opd": ""},
        {"choice_C": "blue", "choice_A": "red", "choice_B": "green"},
        {"Option A": "red", "Option B": " green ", "Option C": "blue"},
        {"A": "red", "B": "green", "C": "blue"},
    ],
)
def test_every_layout_of_options_gives_one_shape(build, options):
    built = build("multiple-choice", rows=[{"Question": "Which?", **options, "Answer": "B", "topic": "x"}])
    shape = {"id": "1", "question": "Which?", "options": OPTIONS, "answer": ["B"], "explanation": ""}
    assert (built.rows, built.odd) == ([{**shape, "meta": {"topic": "x"}}], {})


@pytest.mark.parametrize(
    ("cell", "letters"),
    [
        ("CA", ["A", "C"]),
        (" a, c ", ["A", "C"]),
        ("A、C", ["A", "C"]),
        (["C", "A"], ["A", "C"]),
        ("(B)", ["B"]),
        ("green", ["B"]),
        (None, []),
        ("bad", None),
        ("NONE", None),
        (1, None),
        ("/", None),
    ],
)
def test_answers_become_letters_and_are_never_guessed(cell, letters):
    assert read_answer(cell, OPTIONS) == letters


def test_an_answer_that_is_both_a_letter_and_an_options_text_is_the_letter():
    assert read_answer("B", {"A": "B", "B": "O"}) == ["B"]


def test_an_option_may_run_over_lines_and_letters_may_be_skipped():
    assert read_options("B low\nA levels\nX ray\nD high") == {"B": "low\nA levels\nX ray", "D": "high"}


@given(st.dictionaries(st.sampled_from("ABCDEF"), st.text("ab 病.A", min_size=1).filter(str.strip)))
def test_options_survive_being_written_a_line_each(options):
    cell = "\n".join(f"{letter} {text}" for letter, text in sorted(options.items()))
    assert read_options(cell) == {letter: text.strip() for letter, text in options.items()}


def test_odd_rows_are_counted_by_number_and_all_are_kept(build):
    rows = [
        PLAIN,
        {**PLAIN, "question": "Two?", "answer": None},
        {**PLAIN, "question": "Three?", "answer": "BE"},
        {**PLAIN, "options": {"A": "blue", "B": "green", "C": "red"}},
        {**PLAIN, "options": {"A": "same words,", "B": "other options"}},
        {**PLAIN, "question": " ", "id": 1},
        {**PLAIN, "question": "Seven?", "options": "no letters here", "answer": "see above"},
    ]
    built = build("multiple-choice", rows=rows)
    assert built.odd == {
        "no answer": [2],
        "answer is no option": [3, 7],
        "duplicate": [4],
        "no question": [6],
        "repeated id": [6],
        "fewer than two options": [7],
    }
    assert [row["answer"] for row in built.rows] == [["B"], [], ["B", "E"], ["B"], ["B"], ["B"], []]
    assert built.rows[6]["meta"] == {"options": "no letters here", "answer": "see above"}


def test_a_journal_case_keeps_its_id_and_the_rest_as_meta(build):
    meta = {"link": "https://journal.example/1", "diagnosis": "Flu", "answer": "x.", "has_image": True}
    options = {"opa": "w", "opb": "x", "opc": "y", "opd": "z"}
    case = {"id": 0, "question": "Case.\n\nNext?", **options, "answer_idx": "B", "explanation": "So.", **meta}
    assert build("multiple-choice", rows=[case]).rows == [
        {
            "id": "0",
            "question": "Case.\n\nNext?",
            "options": {"A": "w", "B": "x", "C": "y", "D": "z"},
            "answer": ["B"],
            "explanation": "So.",
            "meta": meta,
        }
    ]


def test_cmexam_and_its_mirror_give_the_same_bytes(build):
    official = build("multiple-choice", rows=("train.csv", datasets.cmexam()["train.csv"]))
    mirror = build("multiple-choice", rows=("train.jsonl", datasets.cmexam_mirror()["train.json"]))
    assert official.written == mirror.written
    assert official.odd == {"no answer": [2], "answer is no option": [3]}


def test_settings_name_a_users_own_columns(build):
    settings = {"question": "stem", "answer": "key", "options": ["first", "second"]}
    [row] = build("multiple-choice", settings, rows=("my.csv", b"Stem;First;Second;Key\nWhy?;x;y;b\n")).rows
    assert (row["question"], row["options"], row["answer"]) == ("Why?", {"A": "x", "B": "y"}, ["B"])


@pytest.mark.parametrize(
    ("row", "settings", "message"),
    [
        ({"stem": "Why?", "options": OPTIONS}, {}, "no column 'question'"),
        ({"question": "Why?", "first": "x"}, {}, "settings.options"),
        (PLAIN, {"answer": "key"}, "no column 'key'"),
        (PLAIN, {"answer": ["key"]}, "one column, not a list"),
        (PLAIN, {"anwser": "key"}, "Did you mean 'answer'"),
    ],
)
def test_a_table_of_another_shape_is_refused_with_the_cause(build, row, settings, message):
    with pytest.raises(UsageError, match=message):
        build("multiple-choice", settings, rows=[row])

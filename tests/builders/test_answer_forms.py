import pytest

GROUPS = ["O", "A", "B", "AB"]
DOUBT = "answer may be a letter or an option's text"


@pytest.fixture
def first_answer(build):
    """Of a bank whose other rows have these answers, among the options red, green and blue."""

    def run(options, answer, *others):
        rows = [{"question": "First?", "options": options, "answer": answer}]
        rows += [
            {"question": f"{number}?", "options": ["red", "green", "blue"], "answer": other}
            for number, other in enumerate(others)
        ]
        built = build("multiple-choice", rows=rows)
        return built.rows[0]["answer"], built.odd

    return run


@pytest.mark.parametrize(
    ("options", "answer", "as_text", "as_label"),
    [
        *((GROUPS, spelling, ["B"], ["A"]) for spelling in ("A", "a", "A.", "(A)")),
        *((GROUPS, spelling, ["D"], ["A", "B"]) for spelling in ("AB", "AB.", "A B")),
        (GROUPS, ["A", "B"], ["B", "C"], ["A", "B"]),
        (["O.", "A.", "B.", "AB."], "A", ["B"], ["A"]),
        (["CAD", "DVT", "PE", "MI"], "C.A.D.", ["A"], ["A", "C", "D"]),
        (["b", "a", "A"], "A", ["C"], ["A"]),
        (str(GROUPS), "B", ["C"], ["B"]),
        ([{"text": group} for group in GROUPS], "B", ["C"], ["B"]),
        ({"1": "2", "2": "4"}, "2", ["1"], ["2"]),
    ],
)
def test_the_other_rows_settle_whether_an_answer_is_a_letter_or_text(
    first_answer, options, answer, as_text, as_label
):
    assert first_answer(options, answer, "green") == (as_text, {})
    assert first_answer(options, answer, "B", "AC") == (as_label, {})
    assert first_answer(options, answer) == (as_label, {DOUBT: [1]})
    assert first_answer(options, answer, "green", "B", "AC") == (as_label, {DOUBT: [1]})
    assert first_answer(options, answer, "green", "red", "B") == (as_text, {DOUBT: [1, 4]})


@pytest.mark.parametrize("options", [["Vitamin C", "Vitamin D", "Vitamin A"], ["B", "C", "C"]])
def test_a_letter_among_answers_in_text_is_counted(first_answer, options):
    assert first_answer(options, "C", "green", "red") == (["C"], {DOUBT: [1]})


def test_the_only_answer_of_several_letters_is_counted_if_it_is_an_options_text(first_answer):
    assert first_answer(GROUPS, "AB", "A", "C") == (["A", "B"], {DOUBT: [1]})


def test_an_option_spelt_in_the_first_letters_of_the_alphabet_is_not_several_answers(first_answer):
    assert first_answer(["MRI", "ECG", "EEG"], "ECG") == (["B"], {})


def test_an_option_whose_text_is_its_own_letter_settles_nothing(build):
    banks = [(GROUPS, "A"), (["A", "B", "C"], "B"), (["red", "green"], "B")]
    rows = [{"question": "Which?", "options": options, "answer": answer} for options, answer in banks]
    built = build("multiple-choice", rows=rows)
    assert ([row["answer"] for row in built.rows], built.odd) == ([["A"], ["B"], ["B"]], {})

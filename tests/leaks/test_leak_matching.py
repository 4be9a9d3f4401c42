import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from datamgr.leaks.decode.pieces import PIECE_SIZE

LICENCE = (
    "Whoever has a copy under this licence may redistribute it in source form or binary form, provided that "
    "the copyright line stays. The work comes with no warranty, and no contributor is liable for damages."
)


def part(text, start, count):
    return " ".join(text.split()[start : start + count])


@pytest.fixture
def notes(engine, write):
    notes = write.notes(60)
    engine.hold(notes, id_columns=["note_id"], text_columns=["text"])
    return notes


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    row=st.integers(0, 59),
    start=st.integers(0, 90),
    case=st.sampled_from([str.upper, str.title, str.lower]),
    gaps=st.lists(st.sampled_from([" ", "\n", "\r\n    ", ", ", "\\n", "\u00a0", "\n# "]), min_size=30),
)
def test_any_thirty_words_are_found_however_cased_and_wrapped(engine, notes, row, start, case, gaps):
    words = case(part(notes[row]["text"], start, 30)).split()
    found = engine.found("".join(word + gap for word, gap in zip(words, gaps, strict=False)))
    assert (found.levels, found.records) == ({"passage"}, {row + 1})


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    name=st.sampled_from(["a.txt", "a.json", "a.ipynb", "a.html", "a.py"]),
    text=st.text()
    | st.lists(st.sampled_from([*'\\uUx0dD8f&#;<>"{}[]:,\n\x1e\x1f 中', "0001", "00"])).map("".join),
)
def test_arbitrary_text_is_read_and_holds_nothing(engine, notes, name, text):
    scanned = engine.scan(text, name)
    assert scanned.sha256 and not scanned.found
    assert not [skip for skip in scanned.skipped if "damaged" in skip.reason]


def test_a_few_words_are_not_a_finding(engine, notes):
    assert not engine.found(part(notes[0]["text"], 5, 8))


def test_a_passage_with_every_tenth_word_changed_is_found(engine, notes):
    words = notes[3]["text"].split()
    words[::10] = ["changed"] * len(words[::10])
    assert engine.found(" ".join(words)).records == {4}


def test_a_passage_cut_by_the_edge_of_a_piece_is_found_on_its_line(engine, notes):
    lines = (PIECE_SIZE - 80) // 10
    found = engine.found("some line\n" * lines + part(notes[0]["text"], 0, 30).replace(" ", "\n"))
    assert lines < found.locations[0].line <= lines + 30


def test_a_template_counts_for_nothing_but_the_text_beside_it_does(engine, write):
    template, own = write.words(50), [write.words(40) for _ in range(40)]
    engine.hold([{"text": f"{template} {text}"} for text in own])
    assert not engine.found(template)
    assert engine.found(f"{template} {own[5]}").records == {6}


def test_many_copies_of_one_record_are_no_template(engine, write):
    rows = [{"text": write.words(50)} for _ in range(5)]
    engine.hold(*[rows] * 40)
    assert engine.found(rows[2]["text"]).records == {3}


def test_licence_text_is_discounted(engine, write):
    own = write.words(40)
    engine.hold([{"text": LICENCE}, {"text": own}])
    assert not engine.found(LICENCE)
    assert engine.found(f"{LICENCE}\n{own}").records == {2}


def test_open_text_is_excused_and_the_rest_of_its_record_is_not(engine, write):
    shared, own = write.words(60), write.words(40)
    engine.hold([{"text": f"{shared} {own}"}])
    assert engine.found(shared)
    engine.open_indexes.append(engine.index([{"text": shared}]))
    assert not engine.found(shared)
    assert engine.found(f"{shared} {own}")


def test_short_records_count_only_when_several_are_together(engine, write):
    questions = [f"Is {write.words(5)} serious?" for _ in range(50)]
    engine.hold([{"question": question} for question in questions])
    answered = [json.dumps({"prompt": q, "answer": write.words(60)}) for q in questions[::9]]
    assert not engine.found("\n".join(answered[:2]))
    found = engine.found("\n".join(answered))
    assert (found.levels, len(found.records)) == ({"short-records"}, 6)


def test_an_id_with_a_cell_of_its_row_is_found_in_any_order(engine, notes):
    found = engine.found("".join(f"{note['ward']};0.5;{note['note_id']}\n" for note in notes[10:30]))
    assert (found.levels, found.records) == ({"rows"}, set(range(11, 31)))


@pytest.mark.parametrize("start", ["Case-", "É", "病例", "Ж", "#0"])
def test_an_id_is_found_whatever_it_starts_with(engine, write, start):
    notes = [note | {"note_id": start + note["note_id"]} for note in write.notes(20)]
    engine.hold(notes, id_columns=["note_id"], text_columns=["text"])
    found = engine.found("".join(f"{note['note_id']},{note['ward']}\n" for note in notes[:5]))
    assert (found.levels, len(found.records)) == ({"rows"}, 5)


def test_a_dataframe_preview_is_found_by_its_ids(engine, notes):
    preview = "".join(f"{n}  {note['note_id']}  {note['text'][:46]}...\n" for n, note in enumerate(notes[:5]))
    assert len(engine.found(preview).records) == 5


def test_ids_alone_or_with_another_rows_cells_are_not_rows(engine, notes):
    assert not engine.found("\n".join(note["note_id"] for note in notes))
    pairs = zip(notes[:20], notes[40:], strict=True)
    assert not engine.found("\n".join(f"{one['note_id']},{other['ward']}" for one, other in pairs))


def test_a_column_of_right_answers_is_found_and_one_of_guesses_is_not(engine, write):
    rows = [{"id": 20000000 + 91 * n, "answer": write.random.choice("ABCD")} for n in range(100)]
    engine.hold(rows, id_columns=["id"])
    assert len(engine.found("".join(f"{row['id']},{row['answer']}\n" for row in rows)).records) == 100
    assert not engine.found("".join(f"{row['id']},{write.random.choice('ABCD')}\n" for row in rows))


def test_a_dataframe_saved_by_columns_is_found_by_rows(engine, notes):
    columns = {name: dict(enumerate(note[name] for note in notes)) for name in ("ward", "note_id")}
    assert len(engine.found(json.dumps(columns), "frame.json").records) == 60


def test_only_the_chosen_tables_are_looked_for(engine, write):
    train, test = write.notes(10), write.notes(10)
    engine.hold(train, [*test, train[0]], only_tables=(1,))
    assert not engine.found(train[5]["text"])
    assert engine.found(test[5]["text"])
    assert engine.found(train[0]["text"])

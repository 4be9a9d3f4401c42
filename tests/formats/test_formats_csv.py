import csv
import gzip
import io
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datamgr import formats
from datamgr.catalog.tables import Layout
from datamgr.errors import CancelledError, UsageError
from datamgr.formats.readers import csv_blocks
from datamgr.formats.rows import Shape
from datamgr.progress import Progress
from datamgr.tables.counting import measure, missing_columns

ROWS = [{"id": "1", "note": "first; line\nsecond, line"}, {"id": "2", "note": "5'10\" tall"}]
CLEAN = 'id,note\n1,"first; line\nsecond, line"\n2,5\'10" tall\n'


def separated(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"second{delimiter}", "second,")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        separated(";"),
        separated("\t"),
        separated("|"),
        CLEAN.replace("id,", "id, ").replace("1,", "1, ").replace("2,", "2, "),
        "sep=;\n" + separated(";"),
        "Notes of 2024\n" + CLEAN,
        "Notes of 2024,\nExported by the lab,\n,\n" + CLEAN,
        "Notes, all wards\n\n" + separated(";"),
        "\n\n" + CLEAN + ",\n \t, \n\n",
        CLEAN.replace("id,note", " id , note ,,"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(rows_of, text):
    assert rows_of("t.csv", text) == ROWS


@pytest.mark.parametrize(
    ("text", "first"),
    [
        (",text\n0,alpha\n1,beta\n", {"column_1": "0", "text": "alpha"}),
        ("question\nwhy; how\nwhen\nwhere\n", {"question": "why; how"}),
        ("question\nwhy, how\nwhen\nwhere\n", {"question": "why", "column_2": " how"}),
        ("a,b\nx,y,z\nq,r,s\n", {"a": "x", "b": "y", "column_3": "z"}),
        ("a,b,c\n1\n", {"a": "1", "b": "", "c": ""}),
        ("Who,,Result,\na,b,c,d\n1,2,3,4\n", {"a": "1", "b": "2", "c": "3", "d": "4"}),
        ("a,a\n1,2\n", {"a": "1", "a_2": "2"}),
        ("a;b\n1,5;2,5\n", {"a": "1,5", "b": "2,5"}),
        ("id,tags\n1,a;b;c;d\n2,e;f;g;h\n", {"id": "1", "tags": "a;b;c;d"}),
    ],
)
def test_an_odd_header_is_not_taken_for_a_title_and_no_cell_is_lost(rows_of, text, first):
    assert rows_of("t.csv", text)[0] == first


def test_expected_columns_give_their_spelling_and_find_the_header(rows_of):
    assert rows_of("t.csv", "A title\nTEXT_ID\n7\n", columns=["Text ID"]) == [{"Text ID": "7"}]
    layout = Layout(columns=["Text ID", "Answer"])
    assert missing_columns(Shape(1, 0, ["text id"]), layout) == ["Answer"]


def test_with_no_header_the_first_line_is_a_row(rows_of):
    assert rows_of("t.csv", "x,1\n", header=False, columns=["q"]) == [{"q": "x", "column_2": "1"}]


def test_blank_records_keep_their_numbers(tmp_path):
    file = tmp_path / "download.part"
    file.write_text("a,b\n1,2\n,\n\n3,4\n")
    numbered = enumerate(formats.read_records(file, Layout(), name="t.csv"), 1)
    assert [(number, row and row["a"]) for number, row in numbered] == [
        (1, "1"),
        (2, None),
        (3, None),
        (4, "3"),
    ]
    assert measure(file, Layout(), name="t.csv") == (2, 2, ["a", "b"])


def test_a_field_of_many_megabytes_is_read(rows_of):
    note = ("a," * 500 + "\n") * 10_000
    rows = rows_of("t.csv", f'id,note\n1,a\n2,"{note}"\n3,b\n')
    assert [len(row["note"]) for row in rows] == [1, len(note), 1]


def test_a_file_that_ends_inside_a_quote_is_cut_short(rows_of):
    with pytest.raises(formats.TruncatedError, match="line 3"):
        rows_of("t.csv", 'id,note\n1,a\n2,"b\n3,c\n')


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_never_guessed(rows_of, encoding):
    data = "name\nSjögren\n".encode(encoding)
    with pytest.raises(formats.FormatError, match=r"not UTF-8 text.*encoding ="):
        rows_of("t.csv", data)
    assert rows_of("t.csv", data, encoding=encoding) == [{"name": "Sjögren"}]


def test_an_unknown_encoding_is_the_recipes_mistake(rows_of):
    with pytest.raises(UsageError, match="utf-9"):
        rows_of("t.csv", CLEAN, encoding="utf-9")


def in_blocks(size):
    return patch.multiple(csv_blocks, BLOCK=size, WORTH_IMPORTING=0)


CELL = st.text(alphabet='ab1 ,;"\n\r\t\u3000\ufeff\x1c\0医', max_size=6)


@given(st.lists(st.tuples(CELL, CELL), max_size=20), st.sampled_from(",;\t"), st.integers(16, 200))
def test_what_was_written_is_read_back(scratch, records, delimiter, block):
    file = scratch / "t.csv"
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("key", "note"), *records])
    file.write_bytes(text.getvalue().encode())
    layout = Layout(columns=["key", "note"])
    kept = [{"key": key, "note": note} for key, note in records if (key + note).strip()]
    assert list(formats.read_rows(file, layout)) == kept
    with in_blocks(block):
        assert measure(file, layout) == (len(kept), len(records) - len(kept), ["key", "note"])


PIECES = [
    "a,b\n",
    'a,"x\r\ny"\r\n',
    "b,5'10\"\n",
    ",\n",
    '"',
    '""',
    ",",
    "\n",
    "\r",
    "a",
    " ",
    "\ufeff",
    "\xa0",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=40), st.integers(10, 80))
def test_the_fast_path_agrees_with_the_plain_one_on_any_text(scratch, pieces, block):
    file = scratch / "t.csv"
    file.write_bytes(("key,note\n" + "".join(pieces)).encode())
    layout = Layout(columns=["key", "note"], delimiter=",")
    with in_blocks(block):
        try:
            records = list(formats.read_records(file, layout))
        except formats.TruncatedError:
            with pytest.raises(formats.TruncatedError):
                measure(file, layout)
            return
        rows = [row for row in records if row]
        assert measure(file, layout)[:2] == (len(rows), records.count(None))
        found = formats.read_matching(file, layout, column="key", values={"a", ""}, columns=["note"])
        assert list(found) == [{"note": row["note"]} for row in rows if row["key"] in ("a", "")]


class Watching(Progress):
    total = done = 0

    def start(self, task, total, **_):
        self.total = total

    def advance(self, task, amount):
        self.done += amount


@pytest.fixture
def notes(tmp_path):
    file = tmp_path / "discharge.csv.gz"
    body = "".join(f'{number},{number % 500},"note\n{number}"\n' for number in range(3000))
    file.write_bytes(gzip.compress(f"NOTE_ID,Subject_ID,text\n{body}".encode()))
    with in_blocks(4096):
        yield file


def test_matching_rows_come_from_pyarrow_in_order_with_progress(notes):
    progress = Watching()
    with patch.object(csv_blocks, "_Plain", side_effect=AssertionError("fell back")):
        found = formats.read_matching(
            notes, Layout(), column="subject_id", values=["7"], columns=["text"], progress=progress
        )
        assert list(found) == [{"text": f"note\n{number}"} for number in range(7, 3000, 500)]
    assert progress.done == progress.total == notes.stat().st_size


def test_matching_can_be_cancelled(notes):
    progress = Progress()
    progress.cancelled.set()
    with pytest.raises(CancelledError):
        list(formats.read_matching(notes, Layout(), column="text", values=[], columns=[], progress=progress))


def test_an_absent_column_is_named_and_those_found_are_not(notes):
    with pytest.raises(formats.NotFoundError, match="hadm_id") as caught:
        list(formats.read_matching(notes, Layout(), column="hadm_id", values=[], columns=["text"]))
    assert "NOTE_ID" not in str(caught.value)


def test_the_fast_path_finds_a_cut_gzip(notes):
    notes.write_bytes(notes.read_bytes()[:-4])
    with pytest.raises(formats.TruncatedError):
        measure(notes, Layout())


def test_the_fast_path_finds_a_late_byte_in_another_encoding(tmp_path):
    file = tmp_path / "t.csv"
    file.write_bytes(b"a,b\n" + b"1,some text\n" * 50_000 + b"2,\xe9\n")
    with in_blocks(1 << 16), pytest.raises(formats.FormatError, match="not UTF-8"):
        measure(file, Layout())

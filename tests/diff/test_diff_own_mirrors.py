import io
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamgr.tables.compare.matching import match
from datamgr.tables.compare.tables import as_text, as_value
from standins.datasets import csv_bytes, jsonl_bytes, prose

ROWS = [{"id": n, "Question": f"{prose(n)}\nWhy?", "dose": n / 2, "safe": n % 2 == 0} for n in range(1, 7)]


def parquet_bytes(rows):
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), stream)
    return stream.getvalue()


@pytest.fixture
def compare(user, server, hub):
    def run(official, mirror, status=0):
        server.files |= official
        hub.publish("org/set", {"README.md": b"A card.\n", "dataset_infos.json": b'{"a": {}}', **mirror})
        urls = [f"https://data.example/{path}" for path in official]
        user.run("add", "mine", *urls, "hf://datasets/org/set", "--terms", "MIT")
        return {table["name"]: table for table in user.json("diff", "mine", status=status)["tables"]}

    return run


def test_with_neither_copy_held_nothing_is_left_and_nothing_is_recorded_as_held(user, compare):
    lower = [{key.lower(): value for key, value in row.items()} for row in reversed(ROWS)]
    official = csv_bytes(ROWS).replace(b"\n", b"\r\n")
    assert (
        compare({"questions.csv": official}, {"data/train.jsonl": jsonl_bytes(lower)})["questions"]["same"]
        == 6
    )
    assert [path.name for path in user.home.rglob("*") if path.is_file() and "partial" in path.parts] == [
        ".gitignore"
    ]
    assert not user.json("show", "mine")["held"]


def test_splits_are_paired_with_the_hub_s_shards(compare):
    official = {"qa_train.csv": csv_bytes(ROWS[:4]), "qa_dev.csv": csv_bytes(ROWS[4:])}
    mirror = {
        "data/train-00000-of-00002.parquet": parquet_bytes(ROWS[:2]),
        "data/train-00001-of-00002.parquet": parquet_bytes(ROWS[2:4]),
        "data/validation-00000-of-00001.parquet": parquet_bytes(ROWS[4:]),
    }
    assert {name: t["same"] for name, t in compare(official, mirror).items()} == {"qa_train": 4, "qa_dev": 2}


def test_a_table_in_two_formats_is_compared_in_both(compare):
    mirror = {"a.csv": csv_bytes(ROWS), "a.jsonl": jsonl_bytes(ROWS[1:])}
    assert [table["only_official"] for table in compare({"a.csv": csv_bytes(ROWS)}, mirror, 1).values()] == [
        0,
        1,
    ]


def test_a_table_on_one_side_only_is_a_difference(compare):
    tables = compare(
        dict.fromkeys(["a.csv", "b.csv"], csv_bytes(ROWS)),
        dict.fromkeys(["a.csv", "c.csv"], csv_bytes(ROWS)),
        1,
    )
    assert (tables["a"]["same"], tables["b"]["only_official"], tables["c"]["only_mirror"]) == (6, 6, 6)


def test_an_id_tells_a_changed_record_from_a_replaced_one(compare):
    mirror = [ROWS[0], {**ROWS[1], "Question": "Other"}, {**ROWS[2], "id": 99}, *ROWS[3:], ROWS[0]]
    rows = compare({"a.csv": csv_bytes(ROWS)}, {"a.jsonl": jsonl_bytes(mirror)}, 1)["a"]["rows"]
    assert (rows["changed"], rows["only_official"], rows["only_mirror"]) == ([[2, 2]], [3], [3, 7])


def test_a_column_that_the_mirror_adds_is_a_note(compare):
    mirror = [{**row, "index": 7} for row in ROWS]
    assert (
        "1 column" in compare({"a.csv": csv_bytes(ROWS)}, {"a.jsonl": jsonl_bytes(mirror)})["a"]["notes"][0]
    )


@pytest.mark.parametrize(
    ("mirror", "cause"),
    [
        ({"a.jsonl": jsonl_bytes({"id": row["id"]} for row in ROWS)}, "lacks 3 official columns"),
        ({"a.jsonl": jsonl_bytes([{"other": 1}])}, "No column has the same name"),
        ({"a.jsonl": jsonl_bytes(ROWS)[:-30]}, "In the mirror"),
        ({"a.png": b"\x89PNG"}, "Only the official copy"),
    ],
)
def test_a_table_that_cannot_be_compared_in_full_is_no_pass(compare, mirror, cause):
    assert cause in compare({"a.csv": csv_bytes(ROWS)}, mirror, 1)["a"]["problem"]


def test_no_table_at_all_is_no_pass(compare):
    assert compare({"a.txt": b"Words."}, {"a.txt": b"Words."}, 1) == {}


def test_text_against_text_is_exact(compare):
    assert compare({"a.csv": b"code\n250.10\n"}, {"a.jsonl": b'{"code": "250.1"}\n'}, 1)["a"]["changed"] == 1


def test_whole_numbers_written_as_floats_and_decomposed_accents_are_no_edit(compare):
    official, mirror = "n,q\n1,caf\u00e9\n,b\n", "n,q\n1.0,cafe\u0301\n,b\n"
    assert compare({"a.csv": official.encode()}, {"a.csv": mirror.encode()})["a"]["same"] == 2


def test_a_local_folder_is_read_where_it_lies(user, hub, tmp_path):
    (tmp_path / "a.csv").write_bytes(b"\xef\xbb\xbf" + csv_bytes(ROWS).replace(b",", b";"))
    hub.publish("org/set", {"a.jsonl": jsonl_bytes(ROWS)})
    user.run("add", "mine", tmp_path, "hf://datasets/org/set", "--terms", "MIT")
    assert user.json("diff", "mine")["tables"][0]["same"] == 6


@pytest.mark.parametrize(
    ("one", "other"),
    [(1, "1"), (1.0, "1"), (1.5, "1.50"), (1e-07, "0.0000001"), (True, "TRUE"), (None, ""), ([1], '["1"]')],
)
def test_typing_does_not_count(one, other):
    assert as_value(one) == as_value(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (7, "007"),
        (0, ""),
        (10**40, 10**40 + 1),
        ("a b", "a  b"),
        ("a", "A"),
        ([1, 2], [2, 1]),
        (["ab"], ["a", "b"]),
    ],
)
def test_real_edits_count(one, other):
    assert as_value(one) != as_value(other)


def test_keys_count_in_no_order_and_empty_ones_not_at_all():
    assert as_text({"B": "x\r\ny", "A": 1, "C": None}) == as_text({"A": "1", "B": "x\ny"})


TABLES = st.lists(st.tuples(*[st.sampled_from(["", "a", "b", "ab"])] * 2), max_size=12)


@given(TABLES, TABLES, st.sampled_from([None, 0]))
def test_every_row_is_counted_once_and_duplicates_count(official, mirror, id_at):
    sides = (lambda rows=rows: enumerate(map(list, rows), 1) for rows in (official, mirror))
    found = match("t", *sides, id_at)
    assert found.same == (Counter(filter(any, official)) & Counter(filter(any, mirror))).total()
    ours = [*(one for one, _ in found.rows.changed), *found.rows.only_official, *found.rows.blank_official]
    theirs = [*(other for _, other in found.rows.changed), *found.rows.only_mirror, *found.rows.blank_mirror]
    for rows, numbers in ((official, ours), (mirror, theirs)):
        assert len(set(numbers)) == len(numbers) == len(rows) - found.same
    for one, other in found.rows.changed:
        assert official[one - 1] != mirror[other - 1]

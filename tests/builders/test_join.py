import pytest
from hypothesis import given
from hypothesis import strategies as st

from datamgr.errors import UsageError


def test_rows_keep_the_left_order_and_ids_match_across_types(build):
    left = [{"id": 2, "q": "two", "kind": "x"}, {"id": 1.0, "q": "one", "kind": "y"}]
    built = build("join", left=left, right=("right.csv", b"ID,Kind,answer\n1,y,A\n2,x,B\n"))
    assert (built.rows, built.odd) == ([{**left[0], "answer": "B"}, {**left[1], "answer": "A"}], {})


def test_nothing_is_dropped_from_either_side(build):
    left = [{"n": 1, "kind": "x"}, {"n": 2}, {"n": 1}, {"n": "", "q": "no id"}]
    right = [{"n": 1, "kind": "y"}, {"n": 1, "kind": "z"}, {"n": 9}, {"n": None, "a": "no id"}]
    built = build("join", {"on": "n"}, left=left, right=right)
    assert built.rows == [{**left[0], "right_kind": "y"}, left[1], right[0], left[3], *right[1:]]
    assert built.odd == {
        "a field differs in right": [1],
        "no match in right": [2, 4],
        "same match in right as an earlier row": [3],
        "only in right": [5, 6, 7],
    }


def test_a_differing_value_never_replaces_a_column_of_the_same_name(build):
    [row] = build("join", left=[{"id": 1, "a": "x", "right_a": "mine"}], right=[{"id": 1, "a": "y"}]).rows
    assert row == {"id": 1, "a": "x", "right_a": "mine", "right_right_a": "y"}


@given(st.lists(st.integers(0, 5), min_size=1), st.lists(st.integers(0, 5), min_size=1))
def test_every_row_of_both_sides_is_in_the_result(build, left_ids, right_ids):
    left = [{"id": key, "left": n} for n, key in enumerate(left_ids)]
    right = [{"id": key, "right": n} for n, key in enumerate(right_ids)]
    rows = build("join", left=left, right=right).rows
    assert [row["left"] for row in rows if "left" in row] == list(range(len(left)))
    assert {(row["right"], row["id"]) for row in rows if "right" in row} == set(enumerate(right_ids))


def test_a_missing_join_column_names_the_file_and_no_content(build):
    with pytest.raises(UsageError, match=r"right\.jsonl has no column 'id'") as refusal:
        build("join", left=[{"id": 1}], right=[{"private": 1}])
    assert "private" not in str(refusal.value)


def test_a_lookup_has_one_row_for_each_id_and_counts_those_not_found(build):
    built = build("lookup", ids=[{"id": 3}, {"id": 7}], records=[{"id": n, "q": f"q{n}"} for n in range(5)])
    assert (built.rows, built.odd) == ([{"id": 3, "q": "q3"}, {"id": 7}], {"no match in records": [2]})

"""What type a column gets, and that the rows are those of `load`."""

import gzip
import io
import json
import zipfile
from datetime import datetime
from decimal import Decimal
from math import inf

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import datamgr
from datamgr.formats.locating import MANY
from datamgr.tables.arrow.texts import TextColumn, take_texts
from datamgr.tables.arrow.values import Values, restorer, to_array

QUICK = settings(derandomize=True, max_examples=300, deadline=None)
COLUMNS = {
    "whole": (["1", "-20", ""], [1, -20, None]),
    "float": (["1", "2.5", "1e-05"], [1.0, 2.5, 1e-05]),
    "fixed": (["1.10", "2.25", "3.00"], [1.1, 2.25, 3.0]),
    "zeros": (["0389", "4019", "1"], None),
    "missing": (["NA", "1", "2"], [None, 1, 2]),
    "words": (["NA", "EU", "2"], None),
    "all_missing": (["NaN", "", "NaN"], [None, None, None]),
    "drgCode": (["470", "871", "291"], None),
    "diag_1": (["428", "428.0", "401.9"], None),
    "age_at_diagnosis": (["42", "42.5", "101.0"], [42, 42.5, 101]),
    "icd_version": (["9", "10", "9"], [9, 10, 9]),
    "uneven": (["250.0", "250.00", "250"], None),
    "huge": (["99999999999999999999", "1", "2"], None),
    "past_a_float": (["9007199254740993", "0.5", "1"], None),
    "exponent": (["1E5", "2", "3"], None),
    "signed": (["+1", "2", "3"], None),
    "hex": (["0x1F", "2", "3"], None),
    "infinite": (["-Inf", "inf", "1.5"], [-inf, inf, 1.5]),
    "side": (["inf", "inf", "NA"], None),
    "savetxt": (["1.000000000000000056e-01", "2.0e+00", "0.10000000000000001"], [0.1, 2, 0.1]),
    "finer": (["0.10000000000000002000001", "2", "3"], None),
    "empty": (["", "", ""], [None, None, None]),
    "gaps": (["a", "", '""'], ["a", None, ""]),
    "python": (["True", "", "False"], [True, None, False]),
    "r": (["NA", "TRUE", "FALSE"], [None, True, False]),
    "half_true": (["true", "1", "0"], None),
    "day": (["2150-01-31", "NA", "1931-05-01"], None),
    "moment": (["2020-01-31 08:30:00", "2020-01-31T00:00:00Z", "08:30:00"], None),
    "primary": (["296.20", "250.00", "410.71"], None),
    "cost": (["296.20", "250.00", "410.71"], [296.2, 250, 410.71]),
    "height": (["170.50", "165.21", "181.00"], [170.5, 165.21, 181]),
    "platelets": (["296.00", "150.00", "410.50"], [296, 150, 410.5]),
    "ldh": (["296.20", "150.87", "410.75"], [296.2, 150.87, 410.75]),
}


@pytest.mark.parametrize("by_arrow", [False, True])
@pytest.mark.parametrize("keys", [{}, {"where": {"whole": ["1", "-20", ""]}}])
def test_text_gets_a_type_only_where_nothing_is_lost(hold, monkeypatch, by_arrow, keys):
    if by_arrow:
        monkeypatch.setattr("datamgr.formats.readers.csv_blocks.WORTH_IMPORTING", 1)
    lines = [COLUMNS, *zip(*(cells for cells, _ in COLUMNS.values()), strict=True)]
    hold({"a.csv": "".join(",".join(line) + "\n" for line in lines)}, **keys)
    with pytest.warns(UserWarning, match=r"uneven \(a float would.*exponent \(row 1 has no plain number"):
        found = datamgr.table("mine").to_arrow().to_pydict()
    assert found == {name: typed or cells for name, (cells, typed) in COLUMNS.items()}


@QUICK
@given(
    st.lists(st.lists(st.text("0123456789-.e/", max_size=5) | st.floats().map(repr), min_size=1), min_size=1)
)
def test_no_number_differs_from_its_text(blocks):
    columns = [TextColumn("a", None), TextColumn("b", None)]

    def take(block):  # beside a column whose facts must stay its own
        both = dict(zip(columns, [pa.array(block), pa.array(["7"] * len(block))], strict=True))
        taken = take_texts(both, 0)
        assert taken["b"][1].type == pa.int64()
        return taken["a"][1]

    for block in blocks:
        settled = take(block).type
    for block in blocks:
        array = take(block)
        assert array.type == settled
        for cell, value in zip(block, array.to_pylist(), strict=True):
            is_gap = cell in ("", "nan")
            assert value == cell or (value is None if is_gap else Decimal(repr(value)) == Decimal(cell))


def test_a_column_whose_first_value_comes_late(hold):
    hold({"a.csv": "id,x,at\n" + "1,,NA\n" * 20_000 + "2,296.25,08:30:00.000000001\n"})
    assert datamgr.table("mine")[-1] == {"id": 2, "x": 296.25, "at": "08:30:00.000000001"}


def test_decimal_commas_leave_quoted_text_alone(hold):
    hold({"a.csv": '"site";"items";"n";"hgb"\n"101";"1,2";1;13,2\n"102";"2";2;NA\n'}, decimal=",")
    assert datamgr.table("mine")[0] == {"site": "101", "items": "1,2", "n": 1, "hgb": 13.2}


def test_a_declared_time_may_have_a_zone(hold):
    hold({"a.csv": "id,at\n1,2020-02-29T23:30:00+01:00\n"}, types={"at": "timestamp[s, tz=UTC]"})
    assert datamgr.table("mine")[0]["at"] == datetime.fromisoformat("2020-02-29 22:30Z")


def test_numbers_in_groups_are_told_of(hold):
    hold({"a.csv": "id;cost\n1;1.100,25\n2;2 300,50\n"})
    with pytest.warns(UserWarning, match=r"cost \(row 1 has no plain number"):
        assert datamgr.table("mine")[0]["cost"] == "1.100,25"


@pytest.mark.parametrize("number", ['"1"', "1"])
def test_an_empty_cell_is_null_where_the_writer_quotes_every_gap(hold, number):
    hold({"a.csv": f'"n","note"\n{number},""\n"","x"\n'})
    assert list(datamgr.table("mine")) == [{"n": 1, "note": None}, {"n": None, "note": "x"}]


def test_where_and_path_column_keep_a_file_s_own_types(hold):
    cost, dose = pa.array([Decimal("1.10"), Decimal("2.00")]), pa.array([1, 2], pa.int8())
    hold({"a.parquet": as_parquet(cost=cost, dose=dose)}, where={"dose": 1}, path_column="at")
    expected = pa.table({"cost": cost[:1], "dose": dose[:1], "at": ["a.parquet"]})
    assert datamgr.table("mine").to_arrow().equals(expected)


def test_one_column_s_unit_is_offered_skip_rows(hold):
    files = {"a.csv": "id,mass\n,kg\n1,70\n2,80\n3,75\n"}
    hold(files)
    with pytest.warns(UserWarning, match="skip_rows = 1"):
        datamgr.table("mine")
    hold(files, skip_rows=1)
    assert datamgr.table("mine")[0] == {"id": 1, "mass": 70}


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text('a1"[', max_size=3)
JSON = st.recursive(
    SCALARS, lambda one: st.lists(one, max_size=3) | st.dictionaries(st.text("ab", max_size=1), one)
)


@QUICK
@given(st.lists(JSON, max_size=4))
def test_any_json_comes_back_as_it_was(cells):
    values = Values()
    values.see(cells)
    field = values.field("column")
    assert list(map(restorer(field) or (lambda value: value), to_array(cells, field).to_pylist())) == cells


def test_a_column_that_turns_mixed_after_a_million_rows(hold):
    hold({"a.csv.gz": gzip.compress(b"n,kind\n" + b"1,7\n" * 1_000_000 + b",\n2.5,V10\n", 1)})
    with pytest.warns(UserWarning, match="row 1,000,001 has no plain number"):
        table = datamgr.table("mine")
    assert (len(table), table[0], table[-1]) == (1_000_001, {"n": 1, "kind": "7"}, {"n": 2.5, "kind": "V10"})


def test_the_recipe_s_types_win_and_a_misfit_is_named_without_its_value(hold):
    files = {"a.csv": "code,n,remark\n4019,07,1\n250,NA,secret\n"}
    hold(files, types={"code": "string", "n": "int16"})
    assert datamgr.table("mine").to_arrow().select(["code", "n"]).to_pydict() == {
        "code": ["4019", "250"],
        "n": [7, None],
    }
    hold(files, types={"remark": "int64"})
    with pytest.raises(datamgr.CheckFailedError, match="in row 2, remark") as raised:
        datamgr.table("mine")
    assert "secret" not in str(raised.value)
    for types in ({"absent": "string"}, {"n": "number"}):
        hold(files, types=types)
        with pytest.raises(datamgr.UsageError, match="`types`"):
            datamgr.table("mine")


def as_parquet(**columns):
    parquet.write_table(pa.table(columns), stream := io.BytesIO())
    return stream.getvalue()


def as_zip(**members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(f"{name}.csv", text)
    return stream.getvalue()


QUESTIONS = [
    {"id": 1, "options": {"A": "x"}, "answer": ["A"]},
    {"id": "b", "options": {"B": "y"}, "answer": []},
]
SHARDS = {"1.parquet": as_parquet(n=[1, None], t=["a", ""]), "2.parquet": as_parquet(n=[2.5], t=["b"])}
LIKE_LOAD = {
    "nested": ({"a.jsonl": "\n".join(map(json.dumps, QUESTIONS))}, {}),
    "shards": (SHARDS, {"file": "*.parquet"}),
    "filtered shards": (SHARDS, {"file": "*.parquet", "where": {"t": "b"}}),
    "members": ({"a.zip": as_zip(x="q,r\na,b\n", y="r,q\nc,d\n")}, {"member": "*.csv", "path_column": "at"}),
    "large, with blank rows": ({"a.csv": "q,r,\n" + 'a,"b\nc",\n,,\n' * 200_000}, {}),
    "notes": ({"a.txt": "One.", "b.txt": "Two."}, {"file": "*.txt", "format": "files"}),
    "aligned": (
        {"a.in": "x\ny\n", "a.out": "1\n2\n"},
        {"file": "a.*", "aligned": {"q": "a.in", "r": "a.out"}},
    ),
}


def test_times_that_python_cannot_hold_reach_pandas_as_text(hold):
    at, until = pa.array([1], pa.time64("ns")), pa.array([3_000_000], pa.date32())
    hold({"a.parquet": as_parquet(at=at, until=until)})
    frame = datamgr.table("mine").to_pandas()
    assert frame.to_dict("records") == [{"at": "00:00:00.000000001", "until": "10183-09-21"}]


@pytest.mark.parametrize("kind", LIKE_LOAD)
def test_the_rows_are_those_of_load(hold, kind):
    files, keys = LIKE_LOAD[kind]
    hold(files, **keys)
    table, rows = datamgr.table("mine"), list(datamgr.load("mine"))
    assert rows and (len(table), list(table), table[-1]) == (len(rows), rows, rows[-1])


def test_a_column_that_only_a_later_file_has_is_null_before(hold):
    hold({"1.csv": "q,r\na,b\n", "2.csv": "q,n\nc,2\n"}, file="*.csv")
    assert list(datamgr.table("mine")) == [{"q": "a", "r": "b", "n": None}, {"q": "c", "r": None, "n": 2}]


def test_a_table_with_no_rows_has_its_columns(hold):
    hold({"a.csv": "q,r\n"})
    table = datamgr.table("mine")
    assert (len(table), list(table), list(table.to_pandas())) == (0, [], ["q", "r"])


@pytest.mark.filterwarnings("ignore:.*(kept as text|row)")
@pytest.mark.parametrize("width", [300, 2100])
def test_a_wide_table_keeps_each_cell_in_its_place_across_blocks(hold, monkeypatch, width):
    monkeypatch.setattr("datamgr.formats.readers.csv_blocks.BLOCK", width * 30)
    monkeypatch.setattr("datamgr.formats.readers.csv_blocks.WORTH_IMPORTING", 1)
    names = ["sample", *(f"g{n}" for n in range(width))]
    rows = [[f"s{r}", *range(r * width, (r + 1) * width)] for r in range(24)]
    rows[20][5] = None
    lines = [",".join("" if cell is None else str(cell) for cell in row) for row in [names, *rows]]
    lines.insert(9, "," * width)
    hold({"a.csv": "\n".join(lines) + "\n"})
    table = datamgr.table("mine")
    assert [list(row.values()) for row in table] == rows
    frame = table.to_pandas()
    assert (list(frame), list(frame.iloc[23]), frame["g4"].dtype) == (names, rows[23], "Int64")
    frame.loc[0, "g0"] = -1
    assert table[0]["g0"] == 0


@pytest.mark.filterwarnings("ignore:.*one row")
@pytest.mark.parametrize("size", [1, 100_000])
def test_an_xml_file_among_many_gives_the_same_rows_whatever_its_size(hold, size):
    text = "x" * size
    record, rows = f"<d><q>{text}</q><a>b</a></d>", f"<d><r q='{text}' a='c'/><r/><r q='y' a='d'/></d>"
    hold({f"a{n}.xml": record for n in range(MANY)} | {"b.xml": rows}, file="*.xml")
    expected = [{"q": text, "a": "b"}] * MANY + [{"q": text, "a": "c"}, {"q": "y", "a": "d"}]
    assert list(datamgr.load("mine")) == expected

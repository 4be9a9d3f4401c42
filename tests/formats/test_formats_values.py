"""Small made-up files of kinds that people publish, each with its right reading."""

import io
import json
import re
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
import xlwt

import datamgr
from datamgr.formats import limits
from tests.formats.lab import BUNDLE, CSV
from tests.formats.test_formats_csv import in_blocks

CASES = Path(__file__).with_name("cases")


def case(name):
    files = (path for path in (CASES / name).rglob("*") if path.is_file())
    return {path.relative_to(CASES / name).as_posix(): path.read_bytes() for path in files}


def column(name, table=None):
    return datamgr.table("d", table).to_arrow()[name].to_pylist()


RIGHT = {
    "r-na": {"trial": {"crp": [4.5, None, 12.25, 100], "site": ["A", "NA", "B", "B"], "id": [1, 2, 3, 4]}},
    "psv-nan": {"p1": {"HR": [None, 90, 101.5], "Temp": [None, 36.5, 37.25]}},
    "icd-trailing-zero": {
        "dx": {"icd9": ["296.20", "250.00", "410.71", "345.10"]},
        "dx3": {"icd9": ["428.0", "428", "486", "401.9"]},
    },
    "quoted-codes": {
        "codes": {"code": ["4280", "25000"], "id": ["1001", "1002"], "n": [3, 4]},
        "lookup": {"code": ["4280", "0389", "25000"]},
    },
    "long-comments": {"variants": {"gene": ["AAA1", "BBB2", "CCC3"]}},
    "caret-csv": {"export": {"record_id": [1, 2, 3], "age": [34, 51, 47], "sex": ["F", "M", "F"]}},
    "conll-first-token": {
        "train": {"column_1": ["Madeupol", "-", "induced", "rash", ".", "It", "faded", "."]}
    },
    "xlsx-merged": {"p": {"patient": ["P01", "P01", "P01", "P02", "P02"]}},
    "json-split": {"cohort": {"sex": ["F", "M", "F"], "age": [31, 45, 58]}},
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_file_that_needs_no_recipe(lab, name):
    assert all(lab.add(case(name)).fetch().values())
    assert {table: {c: column(c, table) for c in columns} for table, columns in RIGHT[name].items()} == RIGHT[
        name
    ]


def test_a_psv_file_is_a_table(lab):
    assert lab.add({"p1.psv": case("psv-nan")["p1.csv"]}).fetch() == {"p1": 3}


CURED = {
    "total": ({"t.csv": 'id,n\n"Total fat",5\n"Salt",7\n"Total",12\n'}, "n", [5, 7]),
    "tab": ({"t.tab": "id\tn\n1\t5\n2\t7\n"}, "n", [5, 7]),
    "decimal-comma": (case("decimal-comma"), "crp", [4.5, 12.25, 0.8]),
    "hash-footer": (case("hash-footer"), "Number", [100001, 100002, 100003]),
    "long-comments": (case("long-comments"), "#id", [1, 2, 3]),
    "qualtrics": (case("qualtrics"), "Q1", [34, 51, 47]),
    "group-headings": (case("xlsx-group-headings"), "sex", ["F", "M", "F"]),
    "conll": (case("conll-first-token"), "column_2", ["B-Chemical", "O", "O", "B-Disease", *"OOOO"]),
    "marker": ({"t.csv": "id,ca\n1,0\n2,?\n3,2\n"}, "ca", [0, None, 2]),
    "units": ({"t.csv": "id,mass,age\n,kg,years\n1,70,31\n2,80,42\n"}, "mass", [70, 80]),
    "one-unit": ({"t.csv": "id,mass\n,kg\n1,70\n2,80\n"}, "mass", [70, 80]),
    "units-and-dash": ({"t.csv": "id,hct,plt\n-,%,10^9/L\n1,40,200\n2,41,250\n"}, "hct", [40, 41]),
    "no-units": ({"t.csv": "id,hct\n,-\n1,40\n2,41\n"}, "hct", [40, 41]),
    "several": ({"t.csv": "id;a;b\n1;4,5;-\n2;1,25;3\n# end\n"}, "a", [4.5, 1.25]),
    "row-names": ({"t.tsv": "mass\tyears\nS1\t70\t31\nS2\t80\t42\n"}, "mass", [70, 80]),
    "stray-quote": ({"t.csv": 'id,a\n1,"b, c"\n2,"Dry" eye\n'}, "id", [1, 2]),
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", CURED)
def test_the_printed_lines_give_the_right_values_and_end_the_warning(lab, name):
    files, wanted, values = CURED[name]
    lab.add(files).fetch()
    assert list(lab.follow_advice().values()) == [len(values)]
    assert not lab.told
    assert column(wanted) == values


DOUBTFUL = {
    **{name: files for name, (files, _, _) in CURED.items()},
    "bundle": {"t.json": BUNDLE},
    "error": {"t.json": '{"error": "denied", "code": 403}'},
    "one-list": {"t.json": '{"patient": "p", "age": 5, "drugs": [{"n": 1}]}'},
    "columns": {"t.json": '{"q": {"p1": "a", "p2": "b"}, "n": {"p1": 1, "p2": 2}}'},
    "nested": {"t.json": '{"data": [{"parts": [{"qas": [{"q": 1}, {"q": 2}]}]}]}'},
    "kinds": {"t.xml": "<all><a><n>1</n></a><b><n>1</n></b><b><n>2</n></b></all>"},
    "levels": {"t.csv": "Who,Before,Before\nid,high,low\n1,120,80\n2,130,85\n"},
    "like-rows": {"t.csv": "1.5,2.5\n3.5,7.5\n4.5,1.5\n"},
    "one-name": {"t.csv": "query,\nWho is it,no\nWhere,yes\n"},
    "escaped": {"t.csv": "id,note,tag\n1,sore\\, left,X\n2,red,Y\n"},
    "no-format": {"t.dat": CSV},
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_every_line_on_offer_gives_a_count_and_is_not_offered_again(lab, name):
    lab.add(DOUBTFUL[name]).fetch()
    recipe, block = lab.recipe.read_text(), re.search(r"(?m)^    \[\[tables]]\n(    .*\n)+", lab.told)[0]
    start = [line for line in block.splitlines() if "  # " not in line.strip()]
    choices = [line.strip().removeprefix("# ") for line in block.splitlines() if line not in start]
    likeliest = [
        line for line in block.splitlines() if line not in start and not line.strip().startswith("#")
    ]
    assert choices
    for choice in choices:
        key = choice.partition(" = ")[0]
        others = [line for line in likeliest if f" {key} = " not in line] if len(likeliest) > 1 else []
        lab.recipe.write_text("\n".join([recipe, *start, *others, choice, ""]))
        assert all(lab.fetch().values()), choice
        assert choice not in lab.told


@pytest.mark.parametrize("block", [64, 1 << 21])
@pytest.mark.parametrize(
    ("files", "told"),
    [
        (case("ragged-row"), "wrong columns: row 3 of the file is 4 wide, not 3"),
        (case("cut-last-row"), "may have been cut: row 52 of the file is 2 wide, not 5"),
        ({"t.csv": "id,a\n" + "1,x\n" * 200 + "2\n3,y\n"}, "wrong columns: row 202 of"),
        ({"t.csv": "id,dose\n1,4,5\n1,2,5\n"}, "row 2 of the file is 3 wide"),
    ],
)
def test_a_row_of_the_wrong_width_is_told_by_number(lab, files, told, block):
    with in_blocks(block):
        lab.add(files).fetch()
    assert told in " ".join(lab.told.split())


def test_a_separator_at_the_end_of_every_row_is_no_fault(lab):
    lab.add({"t.csv": "id,a\n1,x,\n2,y,\n"}).fetch()
    assert "Warning" not in lab.told


def test_the_recipe_s_keys_work_together_and_with_types(lab):
    text = '% by "me\nid;dose;site\n;mg;\n1;4,5;?\n% a;b;"c\n2;-99;x\n'
    keys = {"comment": "%", "skip_rows": 1, "decimal": ",", "missing": ["-99", "?"]}
    assert lab.add({"t.csv": text}, {"file": "t.csv", "types": {"dose": "float32"}, **keys}).fetch() == {
        "t": 2
    }
    assert (column("dose"), column("site")) == ([4.5, None], [None, "x"])


@pytest.mark.filterwarnings("ignore:.*mostly numbers")
def test_a_point_is_no_decimal_where_a_comma_is(lab):
    lab.add({"t.csv": "id;n\n1;1.234\n2;4,5\n"}, {"file": "t.csv", "decimal": ","}).fetch()
    assert column("n") == ["1.234", "4,5"]


def test_the_hub_s_features_are_in_the_copy_that_to_hf_opens(lab):
    lab.add(case("hf-features")).fetch()
    features = json.loads(datamgr.table("d")._stored.metadata[b"huggingface"])["info"]["features"]
    assert (features["label"]["names"], features["image"]["_type"]) == (["normal", "pneumonia"], "Image")


def ipc(table):
    file = io.BytesIO()
    with pa.ipc.new_file(file, table.schema) as writer:
        writer.write_table(table)
    return file.getvalue()


def test_an_arrow_file_keeps_its_types_and_features(lab):
    columns = {
        "cost": pa.array([Decimal("1.10"), None]),
        "drawn": pa.array([0, 60], pa.timestamp("s", "Europe/Berlin")),
        "dose": pa.array([1, 2], pa.int8()),
    }
    written = pa.table(columns, metadata={"huggingface": "{}"})
    lab.add({"t.arrow": ipc(written)}).fetch()
    assert datamgr.table("d").to_arrow().equals(written)
    assert datamgr.table("d")._stored.metadata == {b"huggingface": b"{}"}


def test_missing_and_types_apply_to_text_as_polars_writes_it(lab):
    arm = pa.DictionaryArray.from_arrays([0, 1], pa.array(["a", "?"], pa.string_view()))
    written = pa.table({"id": [1, 2], "arm": arm, "age": pa.array(["NA", "54"], pa.string_view())})
    table = {"file": "t.arrow", "missing": ["?"], "types": {"age": "int64"}}
    lab.add({"t.arrow": ipc(written)}, table).fetch()
    assert (column("arm"), column("age")) == (["a", None], [None, 54])


def test_midnight_does_not_turn_a_sheet_s_times_into_text(lab):
    times = [datetime.fromisoformat("2020-01-31"), None, datetime.fromisoformat("2020-02-01 08:30")]
    book = openpyxl.Workbook()
    for row in [("id", "drawn"), *enumerate(times)]:
        book.active.append(row)
    lab.add({"t.xlsx": saved(book)}).fetch()
    assert column("drawn") == times


def test_offsets_into_xml_text_hold(lab):
    lab.add(case("xml-offsets")).fetch()
    assert [row["TEXT"][19:24] for row in lab.rows()] == ["Quill", "Quill"]


def test_a_document_with_one_child_is_read_like_the_others(lab):
    assert list(lab.add(case("xml-one-child")).fetch().values()) == [39]
    assert all(".s" in row["id"] for row in lab.rows())


def saved(book):
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def test_merged_and_missing_cells_in_sheets_that_begin_lower_down(lab):
    new, old = openpyxl.Workbook(), xlwt.Workbook()
    sheet = old.add_sheet("One")
    for row, cells in enumerate([["who", "sbp"], ["P1", 120], [None, "NA"], ["P2", 130]], 2):
        for position, cell in enumerate(cells, 1):
            new.active.cell(row + 1, position + 1, cell)
            if cell:
                sheet.write(row, position, cell)
    new.active.merge_cells("B4:B5")
    sheet.merge(3, 4, 1, 1)
    for table in lab.add({"new.xlsx": saved(new), "old.xls": saved(old)}).fetch():
        assert (column("who", table), column("sbp", table)) == (["P1", "P1", "P2"], [120, None, 130])


def test_a_stray_cell_is_named(lab):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["Z1048576"] = "id", "x"
    lab.add({"t.xlsx": saved(book)}).fetch(status=1)
    assert "row 1,048,576 and column 26" in " ".join(lab.told.split())


def test_an_object_too_long_for_a_row_is_offered_rows_at(lab, monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_ROW", 300_000)
    coco = {"info": {"year": 1}, "images": [{"id": 1}], "annotations": [{"id": n} for n in range(30_000)]}
    assert lab.add({"t.json": json.dumps(coco)}).fetch() == {"t": None}
    assert lab.follow_advice() == {"t": 30_000}

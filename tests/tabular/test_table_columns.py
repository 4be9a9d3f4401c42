"""The columns that `show` gives from the record."""

import io
import json
import sys
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pytest
from pyarrow import parquet

import datamgr
from datamgr.tables import schemas

VISITS = "id,code,dose,text\n1,0389,2.5,made up\n2,4019,,also made up\n"
TYPES = {"id": "int64", "code": "string", "dose": "float64", "text": "string"}


@pytest.fixture
def hold(hold):
    return partial(hold, terms="unstated")  # which is guarded


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def types(table):
    return table["columns"] and {column["name"]: column["type"] for column in table["columns"]}


def shown(user):
    return user.json("show", "mine")["tables"]


def forget_columns(user):
    with user.workspace() as workspace, workspace.store.db.transaction():
        ref, tables = workspace.dataset("mine").ref, workspace.store.tables
        tables.put_many(ref, [(table.name, replace(table, schema=None)) for table in tables.all(ref)])


def test_the_types_are_those_of_table_and_need_no_file(user, hold):
    parquet.write_table(pa.table({"age": pa.array([7], pa.int8())}), packed := io.BytesIO())
    records = lines({"n": n, "options": ["a"], "by": {f"p{n}7781": 1}} for n in range(3))
    folder = hold({"a.csv": VISITS, "b.jsonl": records, "c.parquet": packed.getvalue()})
    assert datamgr.table("mine", "a").schema == pa.schema({n: pa.type_for_alias(t) for n, t in TYPES.items()})
    folder.rename(folder.with_name("away"))
    expected = [TYPES, {"n": "int64", "options": "list<string>", "by": "struct"}, {"age": "int8"}]
    assert list(map(types, shown(user))) == expected
    assert [table["types_from_rows"] for table in shown(user)] == [None] * 3
    assert "id: int64, code: string, dose: float64" in user.run("show", "mine").text


def test_the_recipes_types_hold_as_they_change(user, hold):
    hold({"a.csv": VISITS}, types={"ID": "string"})
    assert types(shown(user)[0]) == TYPES | {"id": "string"}
    hold({"a.csv": VISITS}, types={})
    assert types(shown(user)[0]) == TYPES


def test_types_from_the_first_rows_say_so_and_a_wide_list_is_cut(user, hold):
    wide = [a + b for a in "abcdefghijklmno" for b in "abcdefghijklmno"]
    hold({"a.csv": "n\n" + "7\n" * 20_000 + "x\n", "b.csv": ",".join(wide) + "\n" + ",".join("7" * 225)})
    long, broad = shown(user)
    assert (types(long), long["types_from_rows"]) == ({"n": "int64"}, 16_384)
    assert (len(broad["columns"]), broad["columns_omitted"]) == (200, 25)
    assert "types by the first 16,384 rows" in user.run("show", "mine").text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Zebedee,cough\nYolanda,fever\nXerxes,rash\n"),
        ("a.csv", "Zebedee,41\nYolanda,17\nXerxes,63\n"),
        ("a.csv", "Zebedee,cough\n"),
        ("a.csv", "gene,Zebedee-0012,Zebedee-0013\nabc,1.5,2.5\nxyz,2.5,0.5\n"),
        ("a.jsonl", lines({name: 1} for name in ("Zebedee", "Yolanda", "Xerxes"))),
        ("a.jsonl", lines({name: 1} for name in ("zebedee", "yolanda", "xerxes"))),
        ("a.jsonl", lines([{"zebedee4471": 1, "zebedee4472": 2}] * 3)),
        ("a.jsonl", lines({"id": n, "by": [{"Zebedee": n}]} for n in range(3))),
    ],
)
def test_no_content_is_recorded_as_a_name(user, hold, name, content):
    hold({name: content})
    with user.workspace() as workspace:
        (table,) = workspace.store.tables.all()
    assert table.schema or table.state == "doubt"
    assert "zebedee" not in repr(table).lower()


def test_the_recipe_vouches_for_a_header_of_words_above_words(user, hold):
    hold({"a.csv": "drug,route\naspirin,oral\n"})
    assert (shown(user)[0]["columns"], shown(user)[0]["columns_omitted"]) == ([], 2)
    hold({"a.csv": "drug,route\naspirin,oral\n"}, columns=["drug", "route"])
    assert types(shown(user)[0]) == {"drug": "string", "route": "string"}


def test_verify_fills_them_in_but_not_from_a_changed_file(user, hold):
    folder = hold({"a.csv": VISITS, "b.csv": VISITS})
    forget_columns(user)
    (folder / "b.csv").write_text("other\n1\n")
    user.run("verify", status=1)
    assert list(map(types, shown(user))) == [TYPES, None]


@pytest.mark.skipif(sys.platform != "linux", reason="--no-data needs a watched run")
def test_open_data_has_its_columns_only_once_a_run_with_no_data_needs_them(user, hold):
    hold({"a.csv": VISITS}, terms="MIT")
    user.run("verify")
    assert shown(user)[0]["columns"] is None
    process = user.start("run", "--no-data", "--", sys.executable, "-m", "datamgr", "show", "mine", "--json")
    assert types(json.loads(process.communicate()[0])["tables"][0]) == TYPES


@pytest.mark.skipif(sys.platform != "linux", reason="--no-data needs a watched run")
def test_a_run_with_no_data_is_shown_every_table_without_pyarrow(user, hold, tmp_path):
    folder = hold({f"{n}-{'t' * n}.csv": VISITS for n in range(schemas._MOST_TABLES + 1)})
    assert [table["columns"] for table in shown(user)].count(None) == 1
    forget_columns(user)
    script = f"! cat {folder}/0-.csv && {sys.executable} -X importtime -m datamgr show mine --json"
    process = user.start("run", "--no-data", "--", "sh", "-c", script)
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert list(map(types, json.loads(out)["tables"])) == [TYPES] * (schemas._MOST_TABLES + 1)
    assert "datamgr.operations.show" in err
    assert "pyarrow" not in err

"""A dataset's rows are counted once, however many of its tables repeat them."""

import json

import pytest

from datamgr.catalog.catalog import shipped_catalog

CSV, OTHER = b"q\none\ntwo\nthree\n", b"q\nfour\nfive\nsix\n"
JSON = json.dumps([{"q": word} for word in ("one", "two", "three")]).encode()


def held(user, folder, files, repeats=None):
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    tables = [{"name": name.replace(".", "-"), "file": name} for name in files]
    source = {"kind": "local", "folder": str(folder)}
    user.write("recipes/x.toml", {"name": "x", "terms": "MIT", "sources": [source], "tables": tables})
    user.write("manifests/x.toml", {"name": "x", "repeats": repeats or {}})
    return user.run("fetch", "x", status=None)


@pytest.mark.parametrize(
    ("files", "repeats", "distinct"),
    [
        ({"a.csv": CSV, "b.csv": OTHER}, None, 6),
        ({"a.csv": CSV, "b.csv": CSV}, None, 3),
        ({"a.csv": CSV, "a.json": JSON}, None, 3),
        ({"a.csv": CSV, "b.csv": OTHER}, {"b-csv": "a-csv"}, 3),
    ],
)
def test_repeated_tables_count_once_and_json_keeps_the_sum(user, tmp_path, files, repeats, distinct):
    held(user, tmp_path / "x", files, repeats)
    shown = user.json("show", "x")
    assert (shown["rows"], shown["distinct_rows"]) == (6, distinct)
    (line,) = [line for line in user.run("list").out.splitlines() if line.split()[:1] == ["x"]]
    assert str(distinct) in line.split()
    assert ("3, or 6 with tables that repeat" in user.run("show", "x").out) == (distinct == 3)


def test_a_repeat_of_no_table_is_a_mistake(user, tmp_path):
    ran = held(user, tmp_path / "x", {"a.csv": CSV}, {"a-csv": "b-csv"})
    assert (ran.status, "'b-csv', which is no table" in ran.err) == (2, True)


@pytest.mark.parametrize(("name", "questions"), [("medbullets", 308), ("pubmedqa", 1000)])
def test_shipped_pins_say_which_tables_repeat(name, questions):
    pins = shipped_catalog().pins_for(shipped_catalog().recipe(name))
    built = {build.name for build in shipped_catalog().recipe(name).builds}
    assert sum(t.rows for t in pins.tables if t.name not in {*pins.repeats, *built}) == questions

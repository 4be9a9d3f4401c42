"""Homes and lock files with counts and tables that the first release misread."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import datamgr
from tests.formats.lab import BUNDLE, CSV, LOOSE_QUOTES


@pytest.fixture
def miscounted(lab):
    """A home with the counts that the first release made."""
    lab.add({"loose.csv": LOOSE_QUOTES, "bundle.json": BUNDLE, "right.csv": CSV}).fetch()
    store = lab.user.workspace().store
    for name, rows in {"loose": 2, "bundle": 3, "right": 3}.items():
        earlier = replace(store.tables.get("d@1", name), rows=rows, reader=1, state=None, warnings=[])
        store.tables.put("d@1", earlier, name)
    return lab


@pytest.mark.parametrize("command", [["verify"], ["fetch", "d"]])
def test_an_earlier_count_is_corrected_once_with_a_note(miscounted, command):
    said = " ".join(miscounted.user.run(*command).text.split())
    assert "loose from 2 rows to 4 rows" in said
    assert "bundle (3 rows)" in said
    tables = miscounted.user.json("show", "d")["tables"]
    assert {t["name"]: t["rows"] for t in tables} == {"bundle": None, "loose": 4, "right": 3}
    assert "corrected" not in miscounted.user.run(*command).text


def test_shards_and_splits_that_were_counted_rightly_stay_as_they_are(lab):
    files = {f"train-0000{n}-of-00002.csv": CSV for n in range(2)}
    counts = lab.add(files | {"s.json": '{"val": [{"q": 1}], "test": [{"q": 3}]}'}).fetch()
    store = lab.user.workspace().store
    for table in store.tables.all("d@1"):
        store.tables.put("d@1", replace(table, reader=2), table.name)
    assert "corrected" not in lab.user.run("verify").text
    assert not store.has_earlier_counts("d@1")
    assert lab.fetch() == counts == {"train": 6, "s/val": 1, "s/test": 1}


def test_a_read_only_home_with_earlier_counts_still_verifies(miscounted, monkeypatch):
    monkeypatch.setenv("DATAMGR_READONLY", "1")
    monkeypatch.setenv("DATAMGR_SPOOL", str(miscounted.folder.with_name("spool")))
    report = datamgr.verify("d")
    assert report.ok
    assert "loose from 2 rows to 4 rows" in report.model_dump_json()
    assert "keeps the earlier counts" in report.model_dump_json()


def test_a_lock_with_another_count_of_the_same_bytes_rebuilds_with_a_note(miscounted):
    miscounted.user.run("lock", "d")
    (rebuilt,) = miscounted.user.json("rebuild")["datasets"]
    assert "loose from 2 rows to 4 rows" in " ".join(rebuilt["notes"])


@pytest.fixture(params=['"Dry" eye', '"Dry eye\tx\ty\tA\n2\tsize 5"'], ids=["value", "count"])
def misbuilt(lab, request, monkeypatch):
    """A home and a lock file with tables that were built as the first release read quotes."""
    bank = "id\tquestion\tA\tB\tanswer\n1\t{}\tx\ty\tA\n"
    lab.add({"q.tsv": bank.format(request.param), "right.tsv": bank.format("why")})
    for name, rows in {"mcq": "q", "again": "mcq", "right-mcq": "right"}.items():
        lab.append(
            f'[[builds]]\nname = "{name}"\nbuilder = "multiple-choice"\ninputs = {{ rows = "{rows}" }}'
        )
    with monkeypatch.context() as patch:
        patch.setattr("datamgr.formats.readers.csv_quotes.detect_quoting", lambda *_: "double")
        patch.setattr("datamgr.formats.readers.csv_quotes.note_bad_quote", lambda *_, **__: None)
        datamgr.fetch("d")
    store = lab.user.workspace().store
    for table in store.tables.all("d@1"):
        store.tables.put("d@1", replace(table, reader=1), table.name)
    lab.user.run("lock", "d")
    assert '"question":"Dry eye' in next(lab.user.home.rglob("again.jsonl")).read_text().replace(
        '": "', '":"'
    )
    return lab


def test_a_table_built_from_misread_rows_is_told_and_then_built_again(misbuilt):
    said = " ".join(misbuilt.user.run("verify").text.split())
    assert re.findall(r"table (\S+): it was built from rows", said) == ["mcq", "again"]
    with pytest.raises(datamgr.CheckFailedError, match="an earlier release"):
        misbuilt.rows("again")
    assert misbuilt.user.json("fetch", "d")["datasets"][0]["built"] == ["mcq", "again"]
    assert datamgr.table("d@1", "again")[0]["question"].startswith('"Dry')
    assert "misread" not in misbuilt.user.run("verify").text


def test_a_lock_with_a_table_built_from_misread_rows_is_a_note_only_if_a_count_shows_it(misbuilt, request):
    shown = request.node.callspec.id == "count"
    report = misbuilt.user.json("rebuild", status=0 if shown else 1)
    noted = re.findall(
        r"table (\S+) is not the lock file's.*?lock` again", str(report["datasets"][0]["notes"])
    )
    found = sorted((Path(one["path"]).stem, one["kind"]) for one in report["findings"])
    assert noted == (["mcq", "again"] if shown else [])
    assert found == ([] if shown else [("again", "changed"), ("mcq", "changed")])
    assert all(re.search("misread a value.*lock` again", one["message"]) for one in report["findings"])
    misbuilt.user.run("lock", "d")
    assert "lock` again" not in str(misbuilt.user.json("rebuild"))


def test_a_changed_input_does_not_pass_for_a_misreading(misbuilt):
    right = misbuilt.folder / "right.tsv"
    right.write_text(right.read_text().replace("why", "how"))
    said = " ".join(misbuilt.user.run("verify", status=1).text.split())
    assert re.findall(r"table (\S+): it was built from rows", said) == ["mcq", "again"]

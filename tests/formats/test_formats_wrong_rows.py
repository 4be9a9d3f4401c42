"""Rows that are not the recorded ones are never handed over."""

import json
import shutil
from dataclasses import replace

import pytest

import datamgr
from datamgr.builders import multiple_choice
from datamgr.operations import reading
from datamgr.tables.arrow import copies
from tests.formats.lab import CSV

BUILD = '[[builds]]\nname = "mcq"\nbuilder = "multiple-choice"\ninputs = { rows = "bank" }\n'


def bank(*questions):
    rows = ({"question": f"{n}?", "options": o, "answer": a} for n, (o, a) in enumerate(questions))
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def answers(lab, *questions):
    lab.add({"bank.jsonl": bank(*questions)}, {"name": "bank", "file": "bank.jsonl"}).append(BUILD)
    lab.fetch()
    return [row["answer"] for row in lab.rows("mcq")]


def test_an_edit_after_the_hash_leaves_no_arrow_copy(lab, monkeypatch):
    lab.add({"a.csv": CSV}).fetch()
    read_blocks = copies.read_blocks

    def edit_and_read(*arguments, **options):
        (lab.folder / "a.csv").write_bytes(CSV + b"4,who\n")
        return read_blocks(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(reading, "require_intact", lambda *_: None)  # as when the hash was done first
        patch.setattr(copies, "read_blocks", edit_and_read)
        with pytest.raises(datamgr.CheckFailedError, match="changed while"):
            datamgr.table("d")
    (lab.folder / "a.csv").write_bytes(CSV)
    assert len(datamgr.table("d")) == 3


def test_an_edit_between_load_and_its_rows_is_refused(lab):
    lab.add({"a.csv": CSV}).fetch()
    rows = datamgr.load("d")
    (lab.folder / "a.csv").write_bytes(CSV + b"4,who\n")
    with pytest.raises(datamgr.CheckFailedError, match="changed while"):
        next(rows)


@pytest.mark.parametrize("tables", [(), ({"file": "train-*.csv"},)])
def test_two_shards_of_three_are_not_the_table(lab, tables):
    lab.add({f"train-0000{n}-of-00003.csv": CSV for n in (0, 2)}, *tables).fetch()
    for read in (datamgr.load, datamgr.table):
        with pytest.raises(datamgr.CheckFailedError, match="only 2 of its 3 files"):
            read("d")
    lab.append('[[tables]]\nname = "some"\nfile = "*-{00000,00002}-*"\n')
    lab.fetch()
    assert len(lab.rows("some")) == 6


def test_a_built_table_is_refused_once_its_input_is_corrected(lab):
    assert answers(lab, (["red", "green"], "A")) == [["A"]]
    (lab.folder / "bank.jsonl").write_text(bank((["red", "green"], "green")))
    with pytest.raises(datamgr.CheckFailedError, match="has changed"):
        lab.rows("mcq")
    lab.fetch("--repin", "corrected")
    assert lab.rows("mcq")[0]["answer"] == ["B"]


@pytest.mark.parametrize("was_right", [True, False])
def test_an_earlier_releases_build_is_handed_over_only_if_it_is_todays(lab, monkeypatch, was_right):
    with monkeypatch.context() as earlier:
        if not was_right:
            earlier.setattr(multiple_choice, "_answer_forms", lambda context: None)
        answers(lab, (["O", "A", "B"], "A"), (["red", "green"], "green"))
    with lab.user.workspace() as workspace:
        ref, tables = workspace.dataset("d").ref, workspace.store.tables
        tables.put_many(ref, [("mcq", replace(tables.get(ref, "mcq"), reader=1))])
    if not was_right:
        with pytest.raises(datamgr.CheckFailedError, match="earlier release"):
            lab.rows("mcq")
        lab.fetch()
    assert lab.rows("mcq")[0]["answer"] == ["B"]


def test_a_build_of_another_builder_version_is_refused(lab, monkeypatch):
    answers(lab, (["red", "green"], "A"))
    monkeypatch.setattr(multiple_choice, "BUILDER", replace(multiple_choice.BUILDER, version=99))
    with pytest.raises(datamgr.CheckFailedError, match="is stale"):
        datamgr.table("d", "mcq")


def test_path_refuses_a_changed_folder(lab):
    lab.add({"a.csv": CSV, "b.csv": CSV}).fetch()
    (lab.folder / "c.csv").write_bytes(CSV)
    assert "1 extra file" in lab.user.run("path", "d").err
    (lab.folder / "b.csv").write_bytes(CSV + b"4,who\n")
    assert not lab.user.run("path", "d", status=1).out


@pytest.mark.parametrize(
    ("other", "expected"), [((["red", "green"], 1), []), ((["7", "12"], 12), ["C"]), ((["2", "1"], 2), [])]
)
def test_a_number_is_an_options_text_only_where_the_bank_answers_by_text(lab, other, expected):
    assert answers(lab, (["4", "2", "1"], 1), other)[0] == expected


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_an_empty_file_is_no_table(lab, name):
    assert lab.add({name: b"", "header.csv": "id,q\n"}).fetch() == {"a": None, "header": 0}
    with pytest.raises(datamgr.CheckFailedError, match="is empty"):
        lab.rows("a")


def test_a_csv_with_no_length_that_always_stops_in_mid_row_is_not_recorded(user, server):
    server.files["a.csv"], server.ranges = CSV, False
    user.run("add", "d", server.url_of("a.csv"), "--terms", "MIT")
    server.frame(None, "close")
    server.cut(None, len(CSV) - 3, times=None)
    assert "looks cut" in user.run("fetch", "d", status=5).text


def test_an_old_edition_is_not_adopted_as_an_added_project(user, physionet, tmp_path):
    physionet.publish("trial", "2.0", {"a.csv": CSV}, credentialed=False)
    user.run("add", "d", "https://physionet.org/content/trial/2.0/", "--terms", "MIT")
    user.run("fetch", "d")
    folder = shutil.copytree(user.folder("d"), tmp_path / "copy")
    user.run("remove", "d", "--yes")
    physionet.publish("trial", "2.0", {"a.csv": CSV + b"4,who\n"}, credentialed=False)
    assert "is not trial 2.0" in user.run("adopt", "d", folder, status=2).text
    physionet.publish("trial", "2.0", {"a.csv": CSV}, credentialed=False)
    user.run("adopt", "d", folder)

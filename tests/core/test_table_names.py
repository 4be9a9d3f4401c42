"""Tables that are found, and not declared, are named for their files."""

import bz2
from dataclasses import replace

from datamgr.tables.files import find_table
from tests.formats.lab import CSV, Lab

NAMESAKES = {"data.csv": CSV, "data.tsv.bz2": bz2.compress(b"id\tq\n1\twhy\n")}


def test_files_that_share_a_stem_are_named_by_their_paths(tmp_path):
    assert Lab(tmp_path).add(NAMESAKES).fetch() == {"data.csv": 3, "data.tsv.bz2": 1}


def test_a_held_table_keeps_its_name_when_its_file_is_taken_again(tmp_path):
    lab = Lab(tmp_path).add(NAMESAKES)
    lab.fetch()
    tables = lab.user.workspace().store.tables
    tables.put("d@1", replace(tables.get("d@1", "data.csv"), name="data"), "data")  # as 0.2.0 named it
    tables.delete("d@1", "data.csv")
    (lab.folder / "data.csv").write_bytes(CSV + b"4,where\n")
    assert lab.fetch("--repin", "one more row") == {"data": 4, "data.tsv.bz2": 1}


def test_a_table_s_own_name_is_not_lost_to_a_split_of_that_name(tmp_path):
    splits = b'{"train": [{"q": "a"}], "test": [{"q": "b"}]}'
    lab = Lab(tmp_path).add({"train.csv": CSV, "qa.json": splits})
    assert lab.fetch() == {"train": 3, "qa/train": 1, "qa/test": 1}
    workspace = lab.user.workspace()
    assert find_table(workspace, workspace.dataset("d"), "train", []).file == "train.csv"

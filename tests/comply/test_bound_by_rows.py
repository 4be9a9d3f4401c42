"""A dataset that holds another's rows is bound by it, however they were packed and whichever came first."""

import csv
import gzip
import io
import re
import sys
import zipfile

import pytest

from datamgr.scanning import shared_rows
from standins import datasets


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode())))


def as_prompts(rows):
    return datasets.jsonl_bytes([{"prompt": f"Summarise: {row['text']}"} for row in rows])


def table_of(kind, count=8):
    return datasets.csv_bytes([{"text": datasets.prose((kind, n), 60)} for n in range(count)])


def verdict(user, name, use, *more):
    return user.json("check", name, "--use", use, *more, status=None)["datasets"][0]["verdict"]


def as_an_earlier_release_left_it(user):
    with user.workspace() as workspace:
        workspace.store.db.execute("DELETE FROM records WHERE kind IN ('trace', 'compared')", ())


@pytest.mark.parametrize("first", ["original", "copy"])
@pytest.mark.parametrize("how", ["gzip", "filtered"])
def test_repacked_rows_bind_whichever_came_first(user, local, notes, first, how):
    files = (
        {"a.csv.gz": gzip.compress(notes)} if how == "gzip" else {"a.jsonl": as_prompts(rows_of(notes)[:1])}
    )
    steps = [("ward", {"notes.csv": notes}, "confidential"), ("mine", files, "MIT")]
    for step in steps if first == "original" else reversed(steps):
        local(*step)
    assert user.json("show", "mine")["restricted"]
    user.run("remove", "ward", "--yes", "--forget")
    assert verdict(user, "mine", "online-service") == "forbidden"


def test_rows_that_may_not_be_sold_bind_though_they_are_open(user, local, notes):
    local("free", {"notes.csv": notes}, "CC-BY-NC-4.0")
    local("mine", {"a.csv.gz": gzip.compress(notes)}, "MIT")
    assert verdict(user, "mine", "commercial") == "forbidden"
    assert not user.json("show", "mine")["restricted"]


def test_a_model_made_before_the_original_came_is_bound(user, local, notes, tmp_path):
    local("mine", {"a.csv.gz": gzip.compress(notes)}, "MIT")
    model = tmp_path / "model.txt"
    write = f"open({str(model)!r}, 'w').write('0.5 0.25 0.125 and so on')"
    user.run("run", "--reads", "mine", "--output", model, "--as", "model", "--", sys.executable, "-c", write)
    user.run("export", "model", tmp_path / "before")
    local("ward", {"notes.csv": notes}, "confidential")
    user.run("remove", "mine", "--yes")
    assert "rows of ward@1" in user.run("export", "model", tmp_path / "after", status=3).err


def test_a_copy_of_an_open_test_split_is_not_trained_on_and_the_rest_is(user, local, tmp_path):
    train, test = table_of("train"), table_of("test")
    (folder := tmp_path / "bench").mkdir()
    (folder / "train.csv").write_bytes(train)
    (folder / "test.csv").write_bytes(test + train.partition(b"\n")[2])  # a split may repeat training rows
    tables = [
        {"name": "train", "file": "train.csv"},
        {"name": "test", "file": "test.csv", "evaluation_only": True},
    ]
    source = {"kind": "local", "folder": str(folder)}
    user.write("recipes/bench.toml", {"name": "bench", "terms": "MIT", "sources": [source], "tables": tables})
    user.run("fetch", "bench")
    local("both", {"a.jsonl": as_prompts(rows_of(train)), "b.jsonl": as_prompts(rows_of(test))}, "MIT")
    user.run("path", "both", "a", "--use", "train")
    user.run("path", "both", "b", "--use", "train", status=3)
    user.run("path", "both", "--use", "train", status=3)
    local("child", {"b.csv.gz": gzip.compress(test)}, "MIT", "--parent", "bench")
    assert verdict(user, "child", "train") == "forbidden"
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("inner/b.jsonl", as_prompts(rows_of(test)))
    local("packed", {"all.zip": packed.getvalue()}, "MIT")
    user.run("path", "packed", "--use", "train", status=3)


def test_one_question_in_common_does_not_make_a_test_set(user, local):
    test = table_of("test")
    local("bench", {"test.csv": test}, "MIT", "--evaluation-only")
    local("mine", {"a.jsonl": as_prompts(rows_of(table_of("own", 30)) + rows_of(test)[:1])}, "MIT")
    assert verdict(user, "mine", "train") == "allowed"


def test_a_parent_is_not_bound_by_what_was_made_from_it(user, local, notes, open_rows):
    local("mine", {"a.csv": open_rows}, "MIT")
    local(
        "mix",
        {"all.jsonl": as_prompts(rows_of(notes) + rows_of(open_rows))},
        "confidential",
        "--parent",
        "mine",
    )
    assert not user.json("show", "mine")["restricted"]


def test_the_user_can_state_that_the_rows_were_theirs_first(user, local, notes, tmp_path):
    local("ward", {"notes.csv": notes}, "confidential")
    local("mine", {"a.jsonl": as_prompts(rows_of(notes))}, "MIT")
    sign = re.search(r"allow\s+(\w{64})", user.run("check", "mine", "--use", "online-service", status=3).out)[
        1
    ]
    user.run("false-alarm", "allow", sign, "--reason", "We wrote these")
    assert verdict(user, "mine", "online-service") == "allowed"
    assert "holds content of ward" in user.run("export", "mine", tmp_path / "out", status=3).err
    user.run("false-alarm", "revoke", sign)
    assert verdict(user, "mine", "online-service") == "forbidden"


def test_an_earlier_home_is_searched_before_a_verdict_and_never_by_list_or_show(user, local, notes):
    local("ward", {"notes.csv": notes}, "confidential")
    local("mine", {"a.csv.gz": gzip.compress(notes)}, "MIT")
    as_an_earlier_release_left_it(user)
    user.run("list")
    assert not user.json("show", "mine")["restricted"]
    job = user.json("check", "mine", "--use", "online-service", env={"DATAMGR_READONLY": "1"})
    assert "has not been searched" in job["notes"][0]
    user.run("path", "mine", "--use", "online-service", status=3)
    user.run("verify")


def test_a_sample_says_so_until_all_is_searched(user, local, notes, monkeypatch):
    monkeypatch.setattr(shared_rows, "_MOST_FILES", 1)
    local("ward", {"notes.csv": notes}, "confidential")
    local("mine", {"a.csv": table_of("own"), "b.csv.gz": gzip.compress(notes)}, "MIT")
    assert "only sampled" in user.json("check", "mine", "--use", "online-service")["notes"][0]
    user.run("index")
    assert user.json("check", "mine", "--use", "online-service", status=3)["notes"] == []

"""The `-mcq` tables, and the homes and lock files that are older than some of them."""

import json
from contextlib import contextmanager

import pytest

import datamgr
from datamgr.catalog.catalog import shipped_catalog

REPIN = ("--repin", "A made-up stand-in")
NEW = {"train", "train-mcq", "test-mcq", "processed-mcq"}
DECISIONS = {"11": "yes", "12": "no", "13": "maybe", "14": "no"}


@pytest.fixture
def pubmedqa(publish):
    labelled = {
        key: {
            "QUESTION": f"Is {key} so?",
            "CONTEXTS": ["A.", "B."],
            "final_decision": said,
            "LONG_ANSWER": "C.",
        }
        for key, said in DECISIONS.items()
    }
    files = {
        "ori_pqal.json": labelled,
        "test_ground_truth.json": {"13": "maybe", "12": "no"},
        "LICENSE": "MIT",
    }
    publish("pubmedqa", {name: json.dumps(content).encode() for name, content in files.items()})


@contextmanager
def as_first_released(name):
    recipes, recipe = shipped_catalog().recipes, shipped_catalog().recipe(name)
    recipes[recipe.ref] = recipe.model_copy(
        update={"builds": [b for b in recipe.builds if b.name not in NEW]}
    )
    try:
        yield
    finally:
        recipes[recipe.ref] = recipe


def test_pubmedqa_has_a_test_bank_and_a_training_table_without_it(user, pubmedqa):
    user.run("fetch", "pubmedqa", *REPIN)
    first, second = datamgr.load("pubmedqa", "test-mcq")
    assert first == {
        "id": "13",
        "question": "A.\n\nB.\n\nIs 13 so?",
        "options": {"A": "yes", "B": "no", "C": "maybe"},
        "answer": ["C"],
        "explanation": "C.",
        "meta": first["meta"],
    }
    assert second["answer"] == ["B"]
    for table in ("train", "train-mcq"):
        assert [row["id"] for row in datamgr.load("pubmedqa", table, use="train")] == ["11", "14"]
    with pytest.raises(datamgr.RefusedError):
        datamgr.load("pubmedqa", "test-mcq", use="train")


def test_training_on_labelled_is_conditional_and_warns(user, pubmedqa):
    with as_first_released("pubmedqa"):
        user.run("fetch", "pubmedqa", *REPIN)
    for read in (datamgr.load, datamgr.path):
        with pytest.warns(UserWarning, match="testing only.*as the table train of pubmedqa"):
            read("pubmedqa", "labelled", use="train")
    assert len(list(datamgr.load("pubmedqa", "labelled"))) == 4
    for table, warned in (("labelled", True), ("train", False)):
        said = user.run("check", "pubmedqa", "--use", "train", "--table", table).text
        assert ("leave out the test rows" in said) == warned


def test_an_older_home_verifies_and_gets_the_new_tables_when_asked(user, server, pubmedqa, tmp_path):
    lock = tmp_path / "old.lock"
    with as_first_released("pubmedqa"):
        user.run("fetch", "pubmedqa", *REPIN)
        user.run("lock", "--output", lock)
    asked = len(server.requests)
    assert "has gained train, train-mcq, test-mcq" in user.json("verify")["datasets"][0]["notes"][-1]
    user.run("lock", "--output", tmp_path / "again.lock")

    assert len(list(datamgr.load("pubmedqa", "train-mcq"))) == 2
    assert len(server.requests) == asked
    assert "gained" not in user.run("verify").text
    assert "not compared: train" in user.json("verify", "--lock", lock)["datasets"][0]["notes"][-1]


def test_a_read_only_home_says_where_a_new_table_is_built(user, pubmedqa):
    with as_first_released("pubmedqa"):
        user.run("fetch", "pubmedqa", *REPIN)
    node = {"DATAMGR_READONLY": "1"}
    assert "Run `datamgr fetch pubmedqa`" in user.run("path", "pubmedqa", "test-mcq", env=node, status=5).err
    user.run("fetch", "pubmedqa")
    user.run("path", "pubmedqa", "test-mcq", env=node)


def test_an_older_lock_rebuilds_with_the_new_tables(user, other, pubmedqa, tmp_path):
    with as_first_released("pubmedqa"):
        user.run("fetch", "pubmedqa", *REPIN)
        user.run("lock", "--output", tmp_path / "old.lock")
    other.run("rebuild", "--lock", tmp_path / "old.lock")
    assert (other.folder("pubmedqa") / "built" / "test-mcq.jsonl").exists()
    (other.folder("pubmedqa") / "built" / "stray.jsonl").write_text("{}")
    other.run("verify", "--lock", tmp_path / "old.lock", status=1)


def test_ehrnoteqa_asks_with_the_notes_and_loses_the_table_with_its_parent(user, physionet):
    user.accept("mimic-iv-note")
    user.accept("ehrnoteqa")
    with as_first_released("ehrnoteqa"):
        user.run("fetch", "ehrnoteqa", *REPIN)
    user.run("verify")
    for row, given in zip(
        *(datamgr.load("ehrnoteqa", t) for t in ("processed-mcq", "processed")), strict=True
    ):
        assert row["question"].startswith(given["note_1"]) and row["question"].endswith(given["question"])
        assert (row["options"]["E"], row["answer"]) == (given["choice_E"], [given["answer"]])
    user.run("remove", "mimic-iv-note", "--yes")
    assert list(user.folder("ehrnoteqa").glob("built/*")) == []


def test_a_mirror_may_count_its_answers_from_another_number(user, server):
    server.files |= {
        f"{at}/bank.csv": f"question,A,B,cop\nWhy?,x,y,{cop}\n".encode() for at, cop in ("o2", "m1")
    }
    sources = [
        {"kind": "url", "files": [{"url": server.url_of("o/bank.csv")}]},
        {
            "kind": "url",
            "id": "hub",
            "role": "authors-mirror",
            "files": [{"url": server.url_of("m/bank.csv")}],
        },
    ]
    build = {"name": "mcq", "builder": "multiple-choice", "inputs": {"rows": "bank"}}
    build |= {"settings": {"answer": "cop", "answers_from": 1}, "settings_at": {"hub": {"answers_from": 0}}}
    user.write("recipes/mine.toml", {"name": "mine", "terms": "MIT", "sources": sources, "builds": [build]})
    for source in ("official", "hub"):
        user.run("fetch", "mine", "--source", source)
        user.run("verify")
        assert next(datamgr.load("mine", "mcq"))["answer"] == ["B"]

"""Built tables are the same in any home, and are known to be stale when what they came from changes."""

import dataclasses

import pytest

import datamgr
from datamgr.builders import multiple_choice
from standins import datasets
from support import flip_byte

REPIN = ("--repin", "A made-up stand-in")
BANK = b"question,A,B,answer\nWhy?,x,y,B\n"


def built(user, name):
    return {file.name: file.read_bytes() for file in (user.folder(name) / "built").iterdir()}


def stale(user, name):
    return {table["name"]: table["stale"] for table in user.json("show", name)["tables"] if table["stale"]}


def findings(user, name):
    return [(finding["kind"], finding["path"]) for finding in user.json("verify", name, status=1)["findings"]]


def fetch_ehrnoteqa(user):
    user.accept("mimic-iv-note")
    user.accept("ehrnoteqa")
    user.run("fetch", "ehrnoteqa", *REPIN)


def own_recipe(user, server, table=(), build=()):
    files = [{"url": server.url_of(path)} for path in server.files]
    recipe = {"name": "mine", "terms": "MIT", "sources": [{"kind": "url", "files": files}]}
    recipe["tables"] = [{"name": "bank", "file": next(iter(server.files)), **dict(table)}]
    view = {"name": "view", "builder": "multiple-choice", "inputs": {"rows": "bank"}}
    user.write("recipes/mine.toml", {**recipe, "builds": [view | dict(build)]})


def test_two_homes_build_the_same_bytes_whatever_the_process(user, other, publish, physionet):
    publish("cmb", datasets.cmb())
    publish("cmexam", datasets.cmexam())
    views = {"cmb": 4, "cmexam": 3, "ehrnoteqa": 2, "archehr-qa": 3}
    for person in (user, other):
        for name in ("cmexam", "mimic-iv-note", "ehrnoteqa", "archehr-qa"):
            person.accept(name)
    user.run("fetch", *views, *REPIN)
    elsewhere = {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo", "LC_ALL": "C", "PYTHONUTF8": "0"}
    elsewhere["PHYSIONET_TOKEN"] = physionet.account.token  # that locale cannot spell the password
    process = other.start("fetch", *reversed(views), *REPIN, env=elsewhere)
    output = process.communicate(timeout=200)
    assert process.returncode == 0, output
    for name, count in views.items():
        assert built(user, name) == built(other, name)
        assert sum(map(bool, built(user, name).values())) == count


def test_the_manifest_records_the_builder_and_its_inputs_hashes(user, publish):
    publish("cmb", datasets.cmb())
    user.run("fetch", "cmb", *REPIN)
    shown = user.json("show", "cmb")
    hashes = {file["path"]: file["sha256"] for file in shown["files"]}
    [test] = (table for table in shown["tables"] if table["name"] == "test")
    assert (test["build"]["builder"], test["build"]["version"]) == ("join", 1)
    assert test["build"]["inputs"] == {
        "left": hashes["CMB.zip"],
        "right": hashes["CMB-test-choice-answer.json"],
    }
    assert (test["sha256"], test["rows"]) == (hashes["built/test.jsonl"], 8)


def test_a_changed_parent_makes_the_child_stale_until_it_is_fetched_again(user, physionet):
    fetch_ehrnoteqa(user)
    notes = [{**note, "text": "Revised."} for note in datasets.discharge_notes()]
    physionet.publish("mimic-iv-note", "2.2", datasets.mimic_iv_note(notes))
    (user.folder("mimic-iv-note") / "note" / "discharge.csv.gz").unlink()
    user.run("fetch", "mimic-iv-note", "--include", "note/discharge.csv.gz", "--repin", "Reissued")

    assert stale(user, "ehrnoteqa") == {
        "processed": "an input has changed since it was built",
        "processed-mcq": "an input is stale",
    }
    assert findings(user, "ehrnoteqa") == [
        ("stale", "built/EHRNoteQA_processed.jsonl"),
        ("stale", "built/processed-mcq.jsonl"),
    ]
    assert "stale" in user.run("path", "ehrnoteqa", "processed", status=1).err

    user.run("fetch", "ehrnoteqa")
    assert stale(user, "ehrnoteqa") == {}
    assert next(datamgr.load("ehrnoteqa", "processed"))["note_1"].endswith("\nRevised.")
    user.run("verify")


def test_a_changed_input_rebuilds_what_comes_from_it_and_nothing_else(user, publish):
    made = datasets.cmb_tables()
    publish("cmb", datasets.cmb(made))
    user.run("fetch", "cmb", *REPIN)
    made["test-answers"][0]["answer"] = "E"
    publish("cmb", datasets.cmb(made))
    (user.folder("cmb") / "CMB-test-choice-answer.json").unlink()
    assert user.json("fetch", "cmb", "--repin", "Corrected")["datasets"][0]["built"] == ["test", "test-mcq"]
    assert next(datamgr.load("cmb", "test-mcq"))["answer"] == ["E"]


def test_a_damaged_output_is_found_and_rebuilt_with_no_request(user, server, publish):
    publish("cmb", datasets.cmb())
    user.run("fetch", "cmb", *REPIN)
    before, asked = built(user, "cmb"), len(server.requests)
    flip_byte(user.folder("cmb") / "built" / "test.jsonl")
    assert findings(user, "cmb") == [("changed", "built/test.jsonl"), ("stale", "built/test-mcq.jsonl")]
    user.run("fetch", "cmb")
    assert (built(user, "cmb"), len(server.requests)) == (before, asked)
    user.run("verify")


def test_a_newer_builder_makes_its_tables_stale(user, server, monkeypatch):
    server.files["bank.csv"] = BANK
    own_recipe(user, server)
    user.run("fetch", "mine")
    monkeypatch.setattr(multiple_choice, "BUILDER", dataclasses.replace(multiple_choice.BUILDER, version=2))
    assert findings(user, "mine") == [("stale", "built/view.jsonl")]
    assert user.json("fetch", "mine")["datasets"][0]["built"] == ["view"]
    user.run("verify")


def test_reading_another_member_of_the_same_file_rebuilds(user, server):
    server.files["bank.zip"] = datasets.cmb()["CMB.zip"]
    own_recipe(user, server, table={"member": "CMB-train-merge.json"})
    user.run("fetch", "mine")
    own_recipe(user, server, table={"member": "CMB-val-merge.json"})
    user.run("fetch", "mine")
    questions = [row["question"] for row in datamgr.load("mine", "view")]
    assert questions == [row["question"] for row in datasets.cmb_tables()["val"]]


@pytest.mark.parametrize(
    ("mistake", "hint"),
    [
        ({"builder": "Multiple-Choice"}, "Did you mean 'multiple-choice'"),
        ({"inputs": {"row": "bank"}}, "inputs.rows"),
        ({"settings": {"anwser": "answer"}}, "Did you mean 'answer'"),
        ({"settings": {"question": "stem"}}, "no column 'stem'"),
    ],
)
def test_a_mistaken_build_says_why_and_runs_once_mended(user, server, mistake, hint):
    server.files["bank.csv"] = BANK
    own_recipe(user, server, build=mistake)
    assert hint in user.run("fetch", "mine", status=2).text
    user.run("list")
    own_recipe(user, server)
    user.run("fetch", "mine")
    assert [row["answer"] for row in datamgr.load("mine", "view")] == [["B"]]
    assert [request.method for request in server.requests].count("GET") == 1


def test_a_long_list_of_tables_says_that_it_is_cut_and_hides_no_odd_row(user, tmp_path):
    folder = tmp_path / "banks"
    folder.mkdir()
    for number in range(110):
        (folder / f"bank{number}.csv").write_text("question,opa,opb,answer\nWhich?,red,green,E\n")
    view = {"name": "view", "builder": "multiple-choice", "inputs": {"rows": "bank7"}}
    tables = [{"name": file.stem, "file": file.name} for file in sorted(folder.iterdir())]
    recipe = {"name": "mine", "terms": "MIT", "sources": [{"kind": "local", "folder": str(folder)}]}
    user.write("recipes/mine.toml", {**recipe, "tables": tables, "builds": [view]})
    for command, more in (("fetch", 81), ("show", 70)):
        said = user.run(command, "mine").out
        assert "view: answer is no option: 1 row" in said
        assert f"and {more} more, which `show --json` lists" in said

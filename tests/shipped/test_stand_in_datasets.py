"""The shipped recipes through the command line, on made-up files in the real layouts."""

import codecs

import pytest

import datamgr
from standins import datasets
from standins.hub import Hub
from support import flip_byte

REPIN = ("--repin", "A made-up stand-in")


def rows(user, name):
    return {table["name"]: table["rows"] for table in user.json("show", name)["tables"]}


def oddities(report):
    return {table["name"]: table["oddities"] for table in report["tables"] if table["oddities"]}


@pytest.mark.parametrize("name", ["healthsearchqa", "cmb", "cmexam"])
def test_other_bytes_are_refused_until_repinned_and_then_proved(user, server, publish, name):
    files = getattr(datasets, name)()
    publish(name, files)
    user.accept(name)
    assert "--repin" in user.run("fetch", name, status=1).text
    assert not user.json("show", name)["held"]

    user.run("fetch", name, *REPIN)
    assert {repin["reason"] for repin in user.json("show", name)["repins"]} == {REPIN[1]}
    user.run("verify")
    asked = len(server.requests)
    assert user.json("fetch", name)["datasets"][0]["built"] == []
    assert len(server.requests) == asked

    path = next(iter(files))
    flip_byte(user.folder(name) / path, at=100)
    findings = user.json("verify", status=1)["findings"]
    assert [(f["kind"], f["path"]) for f in findings if f["kind"] != "stale"] == [("changed", path)]


def test_healthsearchqas_first_question_is_not_taken_for_a_header(user, publish):
    questions = datasets.health_questions(3173)
    publish("healthsearchqa", datasets.healthsearchqa(questions))
    user.run("fetch", "healthsearchqa", *REPIN)
    assert rows(user, "healthsearchqa") == {"all": 3173, "multimedqa140": 140}
    assert next(datamgr.load("healthsearchqa", "all")) == {"question": questions[0]}


@pytest.mark.parametrize("start", [b"", codecs.BOM_UTF8])
def test_cmexam_counts_records_and_not_lines_with_or_without_a_bom(user, publish, start):
    publish("cmexam", {path: start + content for path, content in datasets.cmexam().items()})
    user.accept("cmexam")
    [report] = user.json("fetch", "cmexam", *REPIN)["datasets"]
    splits = ("train", "val", "test")
    assert rows(user, "cmexam") == {split + view: 10 for split in splits for view in ("", "-mcq")}
    assert oddities(report) == {"train-mcq": {"no answer": [2], "answer is no option": [3]}}
    assert report["warnings"] == []
    assert list(datamgr.load("cmexam", "val")) == datasets.cmexam_tables()["val"]


def test_cmb_is_read_from_its_zip_and_its_test_gains_the_answers(user, publish):
    made = datasets.cmb_tables()
    publish("cmb", datasets.cmb(made))
    [report] = user.json("fetch", "cmb", *REPIN)["datasets"]
    assert report["warnings"] == []
    assert oddities(report) == {"train-mcq": {"no answer": [2], "answer is no option": [3]}}
    for name, expected in made.items():
        assert list(datamgr.load("cmb", name)) == expected
    pairs = zip(made["test-questions"], made["test-answers"], strict=True)
    assert list(datamgr.load("cmb", "test")) == [question | answer for question, answer in pairs]
    answers = ["".join(row["answer"]) for row in datamgr.load("cmb", "test-mcq")]
    assert answers == [row["answer"] for row in made["test-answers"]]


def test_a_view_of_a_test_split_is_not_for_training(user, publish):
    publish("cmb", datasets.cmb())
    user.run("fetch", "cmb", *REPIN)
    assert datamgr.path("cmb", "train-mcq", use="train").is_file()
    for table in ("test", "test-mcq"):
        with pytest.raises(datamgr.RefusedError, match="testing only"):
            datamgr.load("cmb", table, use="train")


def test_cmbs_mirror_builds_what_it_can_and_says_what_it_cannot(user):
    with Hub() as hub:
        commit = "935fbc09edf1303d89872b21265ff597f426ac0d"
        hub.publish("FreedomIntelligence/CMB", datasets.cmb_mirror(), commit=commit)
        user.env["HF_ENDPOINT"] = hub.url
        [report] = user.json("fetch", "cmb", "--source", "huggingface", *REPIN)["datasets"]
    assert report["built"] == ["train-mcq", "val-mcq"]
    assert "table test was not built: it needs test-answers." in report["warnings"]
    user.run("verify")


def test_archehr_qa_builds_each_split_from_the_files_that_it_has(user, physionet):
    user.accept("archehr-qa")
    [report] = user.json("fetch", "archehr-qa")["datasets"]
    assert (report["built"], oddities(report)) == (["dev", "test", "test-2026"], {})
    assert any("where 20 were expected" in warning for warning in report["warnings"])
    firsts = [next(datamgr.load("archehr-qa", split)) for split in report["built"]]
    assert [(case["case_id"], bool(case["answers"]), bool(case["document_id"])) for case in firsts] == [
        ("1", True, True),
        ("21", False, True),
        ("121", False, False),
    ]
    assert not any(path.startswith("mimic") for path in physionet.downloads)


@pytest.mark.parametrize("folder", ["", "1.0.1/"])
def test_ehrnoteqa_is_found_in_either_folder_and_gains_its_notes(user, physionet, folder):
    questions = datasets.ehrnoteqa_questions(11)  # the parent has ten patients
    physionet.publish("ehr-notes-qa-llms", "1.0.1", datasets.ehrnoteqa(questions, folder))
    user.accept("mimic-iv-note")
    user.accept("ehrnoteqa")
    ran = user.run("fetch", "ehrnoteqa", *REPIN)
    assert "notes missing: 1 row (11)" in ran.text
    assert str(questions[10]["patient_id"]) not in ran.text + user.run("log", "--json").out
    assert datamgr.path("ehrnoteqa", "processed").name == "EHRNoteQA_processed.jsonl"
    processed = list(datamgr.load("ehrnoteqa", "processed"))
    assert [row["note_1"].startswith("Patient ID : ") for row in processed] == [True] * 10 + [False]
    user.run("verify")

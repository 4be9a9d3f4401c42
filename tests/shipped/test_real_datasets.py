"""The shipped recipes against the real files, served on loopback. Skipped without REAL_DATA."""

import csv
import gzip
import hashlib
import json
from pathlib import Path

import pytest

import datamgr
from datamgr.catalog.catalog import is_reserved, shipped_catalog
from standins import datasets
from support import flip_byte, real_data

WHOLE = ["pubmedqa", "medbullets", "medicationqa", "liveqa", "mts-dialog", "aci-bench", "k-qa", "meqsum"]
REPIN = ("--repin", "A stand-in in the real layout")


@pytest.fixture
def upstream(server, publish):
    folder = real_data("upstream")
    server.files |= {f.relative_to(folder).as_posix(): f for f in folder.rglob("*") if f.is_file()}
    return server


def reference_pins():
    return json.loads(real_data("facts/pins.json").read_bytes())


def sample(name):
    with real_data(f"samples/{name}").open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def tables(user, name):
    return {table["name"]: table for table in user.json("show", name)["tables"]}


def test_every_shipped_hash_size_and_evidence_is_the_references():
    shipped = {
        (pins.name, pin.path.rpartition("/")[2], pin.sha256, pin.bytes, pin.evidence)
        for pins in shipped_catalog().pins.values()
        if is_reserved(pins.name)
        for pin in pins.files
    }
    assert shipped == {
        (pin["dataset"], pin["url"].rpartition("/")[2], pin["sha256"], pin.get("bytes"), pin["evidence"])
        for pin in reference_pins()
        if "sha256" in pin
    }


def test_real_files_give_exactly_the_reference_hashes_and_rows(user, upstream):
    reference = reference_pins()
    reports = user.json("fetch", *WHOLE)["datasets"]
    assert [warning for report in reports for warning in report["warnings"]] == []
    user.run("fetch", "medec", "--include", "MEDEC-MS-*")

    for name in [*WHOLE, "medec"]:
        pins = [pin for pin in reference if pin["dataset"] == name and pin["evidence"] == "measured"]
        shown = user.json("show", name)
        files = {file["path"]: file for file in shown["files"] if file["url"]}
        assert {file["url"]: (file["sha256"], file["bytes"]) for file in files.values()} == {
            pin["url"]: (pin["sha256"], pin["bytes"]) for pin in pins
        }
        assert {files[t["file"]]["url"]: t["rows"] for t in shown["tables"] if not t["build"]} == {
            pin["url"]: pin["rows"] for pin in pins if "rows" in pin
        }
        for path, file in files.items():
            assert hashlib.sha256((user.folder(name) / path).read_bytes()).hexdigest() == file["sha256"]
    assert user.json("verify")["ok"]

    flip_byte(user.folder("mts-dialog") / "MTS-Dialog-TrainingSet.csv", at=500_000)
    findings = user.json("verify", status=1)["findings"]
    assert [(f["dataset"], f["kind"], f["path"]) for f in findings] == [
        ("mts-dialog", "changed", "MTS-Dialog-TrainingSet.csv")
    ]


def test_medec_without_its_training_file_fails_and_keeps_the_other_two(user, upstream):
    assert "MEDEC-Full-TrainingSet" in user.run("fetch", "medec", status=5).text
    held = tables(user, "medec")
    assert (held["val"]["rows"], held["test"]["rows"], held["test"]["blank_rows"]) == (574, 597, 328)


def test_medbullets_builds_the_same_bytes_in_two_homes(user, other, upstream):
    for person in (user, other):
        person.run("fetch", "medbullets")
    for view in ("op4-mcq", "op5-mcq"):
        assert tables(user, "medbullets")[view]["sha256"] == tables(other, "medbullets")[view]["sha256"]
    for row in datamgr.load("medbullets", "op5-mcq"):
        assert row["options"][row["answer"][0]] == row["meta"]["answer"].strip()
    assert len(tables(user, "medbullets")["op5-mcq"]["build"]["oddities"]["duplicate"]) == 308 - 298


def test_healthsearchqa_has_3173_rows_and_keeps_its_quirks(user, publish):
    questions = [row["question"] for row in sample("healthsearchqa-questions.csv")]
    publish("healthsearchqa", datasets.healthsearchqa(questions))
    user.run("fetch", "healthsearchqa", *REPIN)
    assert {name: t["rows"] for name, t in tables(user, "healthsearchqa").items()} == {
        "all": 3173,
        "multimedqa140": 140,
    }
    loaded = [row["question"] for row in datamgr.load("healthsearchqa", "all")]
    assert loaded == questions
    assert (len(set(loaded)), sum("\\'" in question for question in loaded)) == (3156, 112)
    user.run("verify")


def test_cmexam_has_6811_rows_and_not_as_many_as_its_lines(user, publish):
    val = real_data("samples/cmexam-val.csv").read_bytes()
    publish("cmexam", {**datasets.cmexam(), "val.csv": val})
    user.accept("cmexam")
    user.run("fetch", "cmexam", *REPIN)
    held = tables(user, "cmexam")
    assert held["val"]["rows"] == held["val-mcq"]["rows"] == 6811 < val.count(b"\n")
    letters = ["".join(row["options"]) for row in datamgr.load("cmexam", "val-mcq")]
    assert [letters.count(each) for each in ("ABCDE", "ABCD", "BCDE", "ABDE")] == [6606, 202, 2, 1]
    assert len(held["val-mcq"]["build"]["oddities"]["no answer"]) == 1
    user.run("verify")


def test_cmb_joins_all_11200_real_answers_and_reads_the_real_cases(user, upstream, publish):
    [answers] = (json.loads(f.read_bytes()) for p, f in upstream.files.items() if "choice-answer" in p)
    options = dict(zip("ABCDEF", "甲乙丙丁戊己", strict=True))
    questions = [
        {**{k: v for k, v in row.items() if k != "answer"}, "question": f"第{row['id']}题", "option": options}
        for row in reversed(answers)
    ]
    clin = json.loads(real_data("samples/cmb-clin.json").read_bytes())
    made = datasets.cmb({**datasets.cmb_tables(clin=clin), "test-questions": questions})
    publish("cmb", {"CMB.zip": made["CMB.zip"]})
    assert user.json("fetch", "cmb", *REPIN)["datasets"][0]["repinned"] == ["CMB.zip"]

    held = tables(user, "cmb")
    assert (held["clin"]["rows"], held["test"]["rows"], held["test"]["build"]["oddities"]) == (74, 11200, {})
    assert sum(len(case["QA_pairs"]) for case in datamgr.load("cmb", "clin")) == 208
    joined = {row["id"]: row["answer"] for row in datamgr.load("cmb", "test")}
    assert joined == {row["id"]: row["answer"] for row in answers}
    user.run("verify")


def test_benchmarks_that_share_questions_bind_neither_each_other_nor_each_others_copies(
    user, upstream, tmp_path
):
    user.run("fetch", "liveqa", "medicationqa", "medbullets", "mts-dialog")
    user.run("fetch", "medec", "--include", "MEDEC-MS-*")
    with user.workspace() as workspace:
        assert not any(dataset.twins for dataset in workspace.held())
    for name, table, for_testing in [
        ("medicationqa", "all", False),
        ("medbullets", "op4", True),
        ("mts-dialog", "train", False),
        ("mts-dialog", "test1", True),
    ]:
        file, copy = Path(user.json("path", name, table)["path"]), f"my-{table}"
        (packed := tmp_path / f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
        user.run("add", copy, packed, "--terms", "MIT")
        user.run("fetch", copy)
        links = user.json("show", copy)["lineage"][1:]
        assert [(link["dataset"].partition("@")[0], link["evaluation_only"]) for link in links] == [
            (name, for_testing)
        ]

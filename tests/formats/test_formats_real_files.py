"""The published files, read with no word from a recipe."""

import os
from pathlib import Path

import pytest

from datamgr import formats
from datamgr.catalog.tables import Layout
from datamgr.tables.counting import measure
from datamgr.tables.discovery import discover
from tests.formats.lab import check_container

pytestmark = pytest.mark.skipif(not os.environ.get("REAL_DATA"), reason="REAL_DATA is not set")

ROWS = {
    "train.csv": 67,
    "valid.csv": 20,
    "clinicalnlp_taskB_test1.csv": 40,
    "clinicalnlp_taskC_test2.csv": 40,
    "clef_taskC_test3.csv": 40,
    "CMB-test-choice-answer.json": 11200,
    "jama_links.json": 1524,
    "questions.jsonl": 1212,
    "questions_w_answers.jsonl": 201,
    "TREC-2017-LiveQA-Medical-Test.xml": 104,
    "TREC-2017-LiveQA-Medical-Test-Questions-w-summaries.xml": 104,
    "medbullets_op4.csv": 308,
    "medbullets_op4.json": 308,
    "medbullets_op5.csv": 308,
    "medbullets_op5.json": 308,
    "MEDEC-MS-ValidationSet-with-GroundTruth-and-ErrorType.csv": 574,
    "MEDEC-MS-TestSet-with-GroundTruth-and-ErrorType.csv": 597,
    "MedInfo2019-QA-Medications.xlsx": 690,
    "MeQSum_ACL2019_BenAbacha_Demner-Fushman.xlsx": 1000,
    "MTS-Dialog-TrainingSet.csv": 1201,
    "MTS-Dialog-ValidationSet.csv": 100,
    "MTS-Dialog-TestSet-1-MEDIQA-Chat-2023.csv": 200,
    "MTS-Dialog-TestSet-2-MEDIQA-Sum-2023.csv": 200,
    "ori_pqal.json": 1000,
    "test_ground_truth.json": 500,
    "cmb-clin.json": 74,
    "cmexam-val.csv": 6811,
}


def real(name):
    root = Path(os.environ["REAL_DATA"])
    (file,) = [*(root / "upstream").rglob(name), *(root / "samples").glob(name)]
    return file


@pytest.mark.parametrize("name", ROWS)
def test_a_real_file_has_its_published_rows(name):
    file = real(name)
    assert formats.check_arrival(file, name) is None
    check_container(file, name)
    ((_, layout),) = discover(file)
    assert measure(file, Layout()).rows == ROWS[name]
    assert sum(1 for _ in formats.read_rows(file, layout)) == ROWS[name]


def test_the_blank_rows_that_end_medec_are_counted_apart():
    file = real("MEDEC-MS-TestSet-with-GroundTruth-and-ErrorType.csv")
    assert measure(file, Layout()).blank_rows == 328


def test_medbullets_has_the_same_questions_as_csv_and_as_an_object_of_columns():
    links = [
        [row["link"] for row in formats.read_rows(real(f"medbullets_op5.{ending}"), Layout())]
        for ending in ("csv", "json")
    ]
    assert links[0] == links[1]

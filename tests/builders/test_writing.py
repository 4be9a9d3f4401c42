import hashlib
import itertools
import json
import os
from datetime import date
from decimal import Decimal

import pytest

from datamgr.builders.interface import BuildContext, Builder
from datamgr.builders.registry import NAMES, get_builder
from datamgr.builders.writing import write
from datamgr.errors import CancelledError, TransferError, UsageError
from standins import datasets

# A hash that changes here changes every lab's lock file, so the builder's version must rise with it.
OUTPUTS = {
    "archehr-qa": (1, "3e0c92a24b5dc4aea5f11cd2c59b91fd271a2634fe615e722acf5e5b34fa2750"),
    "ehrnoteqa": (1, "f0c84230135188d9a7a5c8085296cd83d5b9c173aa42e3bc81355c22ac52edfa"),
    "exclude": (1, "625423d015bcda25c3929b9c440738e0bd62df1e2a772c8e9c9d1dcf62bbff5a"),
    "join": (1, "f42b299ce9ad42e113f1833aedf52422345585b2e9f7da766bc2186c1d334153"),
    "lookup": (1, "3097585b3bb5ac938c7542a68405676d5bb2ddcc00cb7e6e49596bf98b205538"),
    "multiple-choice": (1, "78e3370fd148b6c13b75bd994ede59578815d9c37251fb90e0ecb8232fba6faa"),
}


def giving(rows):
    return Builder("made-up", 1, (), lambda context: iter(rows))


def stand_in_inputs(name):
    arch, cmb = datasets.archehr_qa(), datasets.cmb_tables()
    return {
        "archehr-qa": {
            "cases": ("cases.xml", arch["dev/archehr-qa.xml"]),
            "key": ("key.json", arch["dev/archehr-qa_key.json"]),
            "mapping": ("mapping.json", arch["dev/archehr-qa_mapping.json"]),
        },
        "ehrnoteqa": {"questions": datasets.ehrnoteqa_questions(), "notes": datasets.discharge_notes()},
        "exclude": {"rows": cmb["test-questions"], "without": cmb["test-answers"][:3]},
        "join": {"left": cmb["test-questions"], "right": cmb["test-answers"]},
        "lookup": {"ids": cmb["test-answers"][:3], "records": cmb["test-questions"]},
        "multiple-choice": {"rows": cmb["val"]},
    }[name]


@pytest.mark.parametrize("name", NAMES)
def test_a_builders_bytes_change_only_with_its_version(build, name):
    assert (get_builder(name).version, build(name, **stand_in_inputs(name)).written.sha256) == OUTPUTS[name]


def test_the_bytes_are_utf8_lines_and_are_what_is_reported(tmp_path):
    written = write(giving([{"b": "病\r\n", "a": [1, None]}, {}]), BuildContext({}, {}), tmp_path / "out")
    expected = '{"b":"病\\r\\n","a":[1,null]}\n{}\n'.encode()
    assert (tmp_path / "out").read_bytes() == expected
    assert written == (hashlib.sha256(expected).hexdigest(), len(expected), 2)


def test_awkward_values_still_give_one_line_of_strict_json(tmp_path):
    text = "a\u2028b\x85c\ud800"
    row = {
        "text": text,
        "nan": [float("nan")],
        "day": date(2024, 1, 2),
        "raw": b"\0",
        "dose": Decimal("1.50"),
    }
    write(giving([row]), BuildContext({}, {}), tmp_path / "out")
    [line] = (tmp_path / "out").read_text(encoding="utf-8").splitlines()
    assert json.loads(line) == {
        "text": text,
        "nan": [None],
        "day": "2024-01-02",
        "raw": "AA==",
        "dose": "1.50",
    }


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_the_output_is_owner_only_from_its_first_byte(tmp_path):
    write(giving([]), BuildContext({}, {}), tmp_path / "out")
    assert (tmp_path / "out").stat().st_mode & 0o077 == 0


def test_a_stopped_build_leaves_no_file(tmp_path):
    context = BuildContext({}, {})
    context.progress.cancelled.set()
    with pytest.raises(CancelledError):
        write(giving(itertools.repeat({"a": 1}, 10_000)), context, tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


def test_a_disk_failure_names_the_file(tmp_path):
    with pytest.raises(TransferError, match="absent"):
        write(giving([]), BuildContext({}, {}), tmp_path / "absent" / "out")


def test_a_mistyped_builder_gets_a_suggestion():
    with pytest.raises(UsageError, match="Did you mean 'multiple-choice'"):
        get_builder("multiple_choice")


@pytest.mark.parametrize(
    ("inputs", "message"),
    [(["left"], "needs the input 'right'"), (["left", "rigth"], "Did you mean 'right'")],
)
def test_a_missing_or_mistyped_input_is_named(build, inputs, message):
    with pytest.raises(UsageError, match=message):
        build("join", **{name: [{"id": 1}] for name in inputs})

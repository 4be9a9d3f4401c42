import hashlib
import json
from datetime import date

import pytest

import datamgr
from datamgr.workspace import Workspace
from standins import datasets


@pytest.fixture
def basis(user, tmp_path):
    letter = tmp_path / "letter.pdf"
    letter.write_bytes(b"A made-up permission.")

    def record(name, use, status=0):
        flags = ["--use", use, "--document", letter, "--grantor", "Rights holder", "--expires", "2999-01-31"]
        return user.run("basis", name, *flags, status=status)

    return record


@pytest.mark.parametrize(
    ("name", "use", "verdict", "status"),
    [
        ("pubmedqa", "commercial", "allowed", 0),
        ("mts-dialog", "redistribute", "conditional", 0),
        ("cmexam", "redistribute", "unclear", 3),
        ("cmexam", "commercial", "forbidden", 3),
    ],
)
def test_check_answers_for_a_dataset_that_is_not_held(user, name, use, verdict, status):
    (answer,) = user.json("check", name, "--use", use, status=status)["datasets"]
    assert answer["verdict"] == verdict
    assert answer["reasons"]
    assert not (user.home / "manifest.db").exists()


def test_one_refusal_among_several_fails_the_check(user):
    report = user.json("check", "pubmedqa", "cmexam", "--use", "commercial", status=3)
    assert [answer["verdict"] for answer in report["datasets"]] == ["allowed", "forbidden"]


def test_check_names_the_ancestor_behind_a_verdict(user, tmp_path):
    user.run("add", "our-labels", tmp_path, "--terms", "MIT", "--parent", "mimic-iv-note")
    assert (
        "inherited from mimic-iv-note@2.2"
        in user.run("check", "our-labels", "--use", "redistribute", status=3).out
    )


def test_only_the_test_split_is_kept_from_training(user, publish):
    assert "do not train on test" in user.run("check", "cmexam", "--use", "train").out
    user.run("check", "cmexam", "--use", "train", "--table", "train")
    assert "intent, not law" in user.run("check", "cmexam", "--use", "train", "--table", "test", status=3).out

    publish("cmexam", datasets.cmexam())
    user.accept("cmexam")
    user.run("fetch", "cmexam", "--repin", "made-up files")
    assert datamgr.path("cmexam", "train", use="train").name == "train.csv"
    for table in ("test", "test-mcq", None):
        with pytest.raises(datamgr.RefusedError, match="testing only"):
            datamgr.path("cmexam", table, use="train")
    with pytest.raises(datamgr.RefusedError):
        datamgr.load("cmexam", "test", use="train")
    assert user.events("--last", "1")[0]["outcome"] == "refused"


def test_a_basis_settles_one_unclear_use_of_one_dataset(user, basis):
    basis("mimic-iv-note", "online-service")
    (answer,) = user.json("check", "mimic-iv-note", "--use", "online-service")["datasets"]
    assert answer["verdict"] == "conditional"
    assert answer["basis"]["document_sha256"] == hashlib.sha256(b"A made-up permission.").hexdigest()
    assert "Rights holder" in user.run("show", "mimic-iv-note").out
    user.run("check", "mimic-iv-note", "--use", "commercial", status=3)
    user.run("check", "ehrnoteqa", "--use", "online-service", status=3)


def test_a_basis_never_settles_what_is_forbidden(user, basis):
    assert "settles only what is unclear" in basis("mimic-iv-note", "redistribute", status=3).err
    assert user.json("show", "mimic-iv-note")["bases"] == []
    assert user.events()[-1]["outcome"] == "refused"


def test_a_basis_lapses_after_its_last_day(user, basis, monkeypatch):
    basis("medbullets", "commercial")
    monkeypatch.setattr(Workspace, "today", date(2999, 1, 31))
    user.run("check", "medbullets", "--use", "commercial")
    monkeypatch.setattr(Workspace, "today", date(2999, 2, 1))
    user.run("check", "medbullets", "--use", "commercial", status=3)


def test_a_basis_permits_an_export_and_travels_with_it(user, local, basis, notes, tmp_path):
    local("found", {"rows.csv": notes}, "unstated")
    user.run("export", "found", tmp_path / "out", status=3)
    basis("found", "redistribute")
    user.run("export", "found", tmp_path / "out")
    assert "Rights holder" in (tmp_path / "out" / "LICENSE.txt").read_text()


def test_a_commercial_organisation_is_kept_from_non_commercial_data(user, server):
    user.configure(policy={"commercial": True})
    user.run("add", "nc", server.url_of("rows.csv"), "--terms", "CC-BY-NC-4.0")
    assert "commercial" in user.run("check", "nc", "--use", "train", status=3).out
    user.run("fetch", "nc", status=3)
    assert server.requests == []
    user.run("check", "meqsum", "--use", "train")


def test_an_organisation_can_rule_out_every_export(user, local, open_rows, tmp_path):
    local("ours", {"rows.csv": open_rows}, "CC0-1.0")
    user.configure(policy={"allow_exports": False})
    error = json.loads(user.run("export", "ours", tmp_path / "out", "--json", status=3).out)["error"]
    assert "organisation" in error["reasons"][0]

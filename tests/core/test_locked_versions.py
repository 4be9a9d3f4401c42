"""Which version a bare name means, and what is cited for it."""

import hashlib
import os
import sys

import pytest

import datamgr
from datamgr.catalog.catalog import matching, unordered
from standins import datasets

NEWER = {"train.csv": b"id,text\n9,newer\n"}
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def rows(name="cases"):
    return len(list(datamgr.load(name, "train")))


@pytest.fixture
def lock(user, publish, tmp_path, monkeypatch):
    """A project that locked version 2, seen from a folder within it, after version 10 has come."""
    (tmp_path / "paper/analysis").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "paper")
    publish("cases@2", pinned=False)
    user.run("fetch", "cases")
    user.run("lock")
    assert rows() == 3
    publish("cases@10", NEWER)
    user.run("fetch", "cases")
    monkeypatch.chdir("analysis")
    return tmp_path / "paper/datamgr.lock"


def test_reading_and_citing_obey_the_nearest_lock(user, lock):
    with pytest.warns(UserWarning, match="means cases@2 here.*not cases@10"):
        assert (rows("CASES"), datamgr.path("cases").name) == (3, "2")
    assert rows("cases@10") == 1
    for command, wanted in (("path", f"{os.sep}2"), ("cite", "version 2,")):
        ran = user.run(command, "cases")
        assert wanted in ran.out and str(lock) in ran.err


def test_the_setting_names_a_lock_or_none(lock, tmp_path, monkeypatch):
    monkeypatch.setenv("DATAMGR_LOCK", "")
    assert rows() == 1
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DATAMGR_LOCK", str(lock))
    with pytest.warns(UserWarning, match="cases@2"):
        assert rows() == 3
    lock.unlink()
    with pytest.raises(datamgr.UsageError, match="DATAMGR_LOCK: There is no lock file"):
        rows()


def test_another_version_never_stands_in_for_the_locked_one(user, lock):
    user.run("remove", "cases@2", "--yes")
    with pytest.raises(datamgr.CheckFailedError, match="names cases@2, which is not held"):
        rows()


def test_a_lock_that_is_broken_or_somebody_elses_is_passed_over_aloud(lock, posix, monkeypatch):
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="another account"):
        patch.setattr(os, "geteuid", lambda: lock.stat().st_uid + 1)
        assert rows() == 1
    lock.write_text("<<<<<<< HEAD\n")
    with pytest.warns(UserWarning, match="merge conflict"):
        assert rows() == 1


def test_a_repin_since_the_lock_is_told_and_not_cited(user, server, lock, files):
    server.files["cases@2/train.csv"] = NEWER["train.csv"]
    user.run("fetch", "cases@2", "--refresh", "--repin", "Corrected")
    assert "is not the one in" in user.run("path", "cases").err
    cited = user.json("cite", "--lock", lock)
    assert hashlib.sha256(files["train.csv"]).hexdigest() in cited["statement"] and cited["warnings"]


def test_a_lock_is_cited_where_nothing_is_held(user, other, lock):
    here, there = (one.json("cite", "--lock", lock)["statement"] for one in (user, other))
    assert "version 2, accessed on" in here and "version 2." in there
    assert here.partition("Rows")[2] == there.partition("Rows")[2] != ""
    assert "does not name" in user.run("cite", "pubmedqa", "--lock", lock, status=2).err
    user.run("cite", status=2)


def test_a_doi_is_cited_for_its_own_version_and_a_parents_copy_is_stated(user, physionet):
    doi = "10.13026/1n74-ne17"
    user.accept("ehrnoteqa")
    user.accept("mimic-iv-note")
    physionet.publish("mimic-iv-note", "2.3", datasets.mimic_iv_note())
    user.run("add", "mimic-iv-note@2.3", "physionet://mimic-iv-note/2.3", "--terms", "confidential")
    user.run("add", "notes", "physionet://mimic-iv-note/2.3", "--terms", "confidential")
    user.run("add", "same@7", "physionet://mimic-iv-note/2.2", "--terms", "confidential")
    for name in ("mimic-iv-note", "notes"):
        cited = user.json("cite", name)
        assert doi not in cited["bibtex"] and "PhysioBank" in cited["bibtex"]
        assert "version 2.2 is left out" in cited["warnings"][0]
    assert doi in user.json("cite", "same")["bibtex"]
    child = user.json("cite", "ehrnoteqa")
    assert doi in child["bibtex"] and "version 2.2" in child["statement"].split("\n\n")[1]


def test_a_parent_is_stated_in_the_version_that_the_child_came_with(user, publish, server, files):
    publish("cases@2")
    server.files["labels.csv"] = b"id,label\n1,x\n"
    source = {"kind": "url", "files": [{"url": server.url_of("labels.csv")}]}
    recipe = {"name": "labels", "terms": "MIT", "parents": [{"name": "cases"}], "sources": [source]}
    user.write("recipes/labels.toml", recipe)
    user.run("fetch", "cases", "labels")
    publish("cases@10", NEWER)
    user.run("fetch", "cases")
    _, parent = user.json("cite", "labels")["statement"].split("\n\n")
    assert "cases, version 2," in parent and hashlib.sha256(files["train.csv"]).hexdigest() in parent


@pytest.mark.parametrize(
    ("versions", "told"),
    [
        ("2.9 2.10 1.0-beta", True),
        ("2 2.1", True),
        ("v9 v10", True),
        ("20240101 20231231", True),
        ("0a1b2c3", True),
        ("0a1b2c3 9f8e7d6", False),
        ("1234567 9f8e7d6", False),
        ("git-1a2b3c4 git-9f8e7d6", False),
        ("2.0 2.0rc1", False),
        ("draft final", False),
    ],
)
def test_only_numbers_order_versions(versions, told):
    assert (unordered(matching("x", [f"x@{version}" for version in versions.split()])) is None) == told


def test_among_commits_the_choice_stays_and_is_warned_of_once(user, publish):
    publish("cases@9f8e7d6")
    publish("cases@0a1b2c3d", NEWER)
    assert user.run("fetch", "cases", "cases@0a1b2c3d").err.count("cannot be told") == 1
    with pytest.warns(UserWarning, match="cases@9f8e7d6 is taken"):
        assert rows() == 3
    for command in ("show", "path", "cite"):
        assert user.run(command, "cases").err.count("cannot be told") == 1
    assert not user.run("show", "cases@9f8e7d6").err


def test_advice_names_the_version_once_two_are_known(user, server, agreement):
    def add(name):
        return user.run("add", name, server.url_of("a.csv"), "--terms", "dua").out

    assert add("cases@10").endswith("datamgr fetch cases\n")
    assert add("cases@2").endswith("datamgr fetch cases@2\n")
    assert "datamgr accept cases@2" in user.run("check", "cases@2", "--use", "train").out
    assert "datamgr lock cases@2" in user.run("export", "cases@2", "out", status=3).err


def test_a_run_tells_which_version_it_takes_for_read(user, lock):
    assert "means cases@2 here" in user.run("run", "--reads", "cases", "--", sys.executable, "-c", "").err

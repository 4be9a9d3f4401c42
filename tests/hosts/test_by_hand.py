"""Data that a person applies for, and copies of hosted data that they already have."""

import hashlib

import pytest

from datamgr.catalog.terms import CREDENTIALED
from standins.github import REPO

DATA = b"id,note\n1,Made up\n"


@pytest.fixture
def copy(tmp_path):
    (tmp_path / "copy/data").mkdir(parents=True)
    (tmp_path / "copy/data/a.csv").write_bytes(DATA)
    return tmp_path / "copy"


def write(user, source, terms="MIT"):
    user.write("recipes/theirs.toml", {"name": "theirs", "terms": terms, "sources": [source]})


def test_fetch_says_where_to_apply_and_adopt_records_it_under_its_terms(user, other, copy, tmp_path):
    write(user, {"kind": "manual", "url": "https://portal.example/apply", "files": ["a.zip"]}, CREDENTIALED)
    text = user.run("fetch", "theirs", status=4).err
    assert all(words in text for words in ("https://portal.example/apply", "a.zip", "datamgr adopt theirs"))
    user.run("adopt", "theirs", copy, status=3)
    user.accept("theirs")
    user.run("adopt", "theirs", copy)
    user.run("fetch", "theirs")
    user.run("export", "theirs", tmp_path / "out", status=3)

    user.run("lock", "theirs", "-o", lock := tmp_path / "datamgr.lock")
    other.run("rebuild", "--lock", lock, status=None)
    other.accept("theirs")
    assert "https://portal.example/apply" in other.run("rebuild", "--lock", lock, status=1).text
    other.run("adopt", "theirs", copy)
    other.run("rebuild", "--lock", lock)


def test_a_clone_is_adopted_for_a_link_to_its_folder(user, copy):
    write(user, {"kind": "github", "repo": REPO, "files": ["data"]})
    user.run("adopt", "theirs", copy.parent)
    assert [file["path"] for file in user.json("show", "theirs")["files"]] == ["data/a.csv"]


@pytest.mark.parametrize(("content", "status"), [(DATA, 0), (b"other", 1)])
def test_an_adopted_file_is_held_to_its_authors_md5(user, copy, content, status):
    md5 = {"a.csv": hashlib.md5(content).hexdigest()}
    write(user, {"kind": "zenodo", "record": 7, "files": ["a.csv"], "md5": md5})
    user.run("adopt", "theirs", copy, status=status)

"""Upgrading a released home never changes its log, and survives a kill and a read-only home."""

import os
import subprocess
import sys

import pytest

from compatibility.released import Release
from datamgr.store.migrations import MIGRATIONS

DIE_IN_THE_LAST_MIGRATION = """
import os
from datamgr.store import migrations
from datamgr.workspace import Workspace

def die(db):
    db.execute("PRAGMA cache_size = 1")  # so that pages reach the file before any commit
    db.executescript("DELETE FROM records; INSERT INTO secrets VALUES ('x', zeroblob(99999));")
    os._exit(9)

migrations.MIGRATIONS.append(die)
Workspace().held()
"""


@pytest.fixture(params=["0.1.0", "0.2.0"])
def release(request, tmp_path):
    return Release(request.param, tmp_path)


def test_an_upgrade_leaves_the_log_as_it_was(release):
    log = release.sql("SELECT * FROM events"), release.sql("SELECT * FROM log_head")
    release.owner.run("list")
    assert release.sql("PRAGMA user_version") == [(len(MIGRATIONS),)]
    assert (release.sql("SELECT * FROM events"), release.sql("SELECT * FROM log_head")) == log


def test_a_read_only_home_gives_the_upgraded_answers_and_is_not_written(release):
    file = release.owner.home / "manifest.db"
    before = file.read_bytes()
    listed = release.owner.json("list", env={"DATAMGR_READONLY": "1"})
    assert file.read_bytes() == before
    assert listed == release.owner.json("list")


def test_a_kill_during_an_upgrade_leaves_the_old_home_whole(release):
    before = release.sql("PRAGMA user_version"), release.sql("SELECT * FROM records")
    file = release.owner.home / "manifest.db"
    content = file.read_bytes()
    command = [sys.executable, "-c", DIE_IN_THE_LAST_MIGRATION]
    assert subprocess.run(command, env=os.environ | release.owner.env).returncode == 9
    assert file.read_bytes() != content
    assert (release.sql("PRAGMA user_version"), release.sql("SELECT * FROM records")) == before
    assert release.owner.json("show", "open")["held"]


@pytest.mark.parametrize("read_only", ["", "1"])
def test_a_login_that_only_the_log_recorded_is_known_to_be_in_the_keyring(tmp_path, monkeypatch, read_only):
    release = Release("0.1.0", tmp_path)
    for seq, summary in ((901, "physionet in the keyring."), (902, "github in the store.")):
        row = (seq, f"Kept a credential for {summary}")
        release.sql("INSERT INTO events VALUES (?, '', '', 'login', NULL, 'ok', ?, '{}', '')", row)
    monkeypatch.setenv("DATAMGR_KEY_FILE", release.owner.env["DATAMGR_KEY_FILE"])
    monkeypatch.setenv("DATAMGR_READONLY", read_only)
    with release.owner.workspace() as workspace:
        assert workspace.store.secret("keyring-physionet") == b"kept"
        assert workspace.store.secret("keyring-github") is None


def test_a_removal_by_0_1_0_gets_its_terms_from_their_ids(tmp_path, monkeypatch):
    release = Release("0.1.0", tmp_path)
    monkeypatch.setenv("DATAMGR_KEY_FILE", release.owner.env["DATAMGR_KEY_FILE"])

    def removal():
        with release.owner.workspace() as workspace:
            (deletion,) = workspace.deletions()
        return [link.terms.id for link in deletion.lineage], deletion.restricted

    assert removal() == (["MIT"], False)
    release.sql("UPDATE records SET json = replace(json, 'MIT', 'lost') WHERE kind = 'deletion'")
    assert removal() == ([], True)

"""A synced folder, a spool that nobody collects, and a key on a container's own disk."""

from pathlib import Path

import pytest

from datamgr.store import folders
from support import User


@pytest.mark.parametrize("terms", ["confidential", "MIT"])
def test_restricted_data_is_not_downloaded_into_a_synced_folder(user, server, tmp_path, terms):
    (synced := tmp_path / "OneDrive - Hospital").mkdir()
    user.configure(storage={"data": str(synced / "data")})
    server.files["a.csv"] = b"id,text\n1,made up\n"
    user.run("add", "mine", server.url_of("a.csv"), "--terms", terms)
    if terms == "confidential":
        assert "approved_sync" in user.run("fetch", "mine", status=3).text
        assert not any(path.is_file() for path in synced.rglob("*"))
        user.configure(storage={"approved_sync": [str(synced)]})
    user.run("fetch", "mine")


@pytest.mark.parametrize("known_by", ["the variable", "storage", "nothing"])
def test_a_spool_that_only_the_job_names_loses_nothing_in_silence(user, tmp_path, known_by):
    spool = {"DATAMGR_SPOOL": str(tmp_path / "spool")}
    if known_by == "storage":
        (tmp_path / "data").mkdir()
        user.configure(storage={"data": str(tmp_path / "data")})
    user.run(
        "accept",
        "cmexam",
        "--by",
        "Me",
        "--purpose",
        "Tests",
        env=spool if known_by == "the variable" else {},
    )
    said = user.run("check", "cmexam", "--use", "train", env=spool | {"DATAMGR_READONLY": "1"}).err
    assert ("no other command is known to look" in said) == (known_by == "nothing")
    assert len(user.events("--action", "check")) == (known_by != "nothing")
    assert len(user.json("log", "--action", "check", env=spool)["events"]) == 1


def test_no_key_is_made_on_a_containers_own_disk_for_a_home_that_lasts(tmp_path, monkeypatch):
    earlier, user = User(tmp_path / "earlier"), User(tmp_path / "home")
    earlier.accept("cmexam")
    (mounts := tmp_path / "mounts").write_text(f"overlay / overlay rw 0 0\n/dev/sdb {tmp_path} ext4 rw 0 0\n")
    monkeypatch.setattr(folders, "_MOUNTS", mounts)
    assert "only key" in earlier.run("log").err
    accept = ("accept", "cmexam", "--by", "Me", "--purpose", "Tests")
    assert "would be lost" in user.run(*accept, status=6).err
    assert len(list(Path.home().rglob("*.key"))) == 1
    user.run(*accept, env={"DATAMGR_KEY_FILE": str(tmp_path / "key")})

"""What an earlier release stored must open, whole. The fixtures are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

from compatibility.released import RELEASES, Release, holds
from support import User

VERSIONS = sorted(folder.name for folder in RELEASES.iterdir() if folder.is_dir())
PASSPHRASE = "fixture passphrase"
# What was recorded, as against what today's catalog makes of it.
STORED = (
    "held",
    "files",
    "tables",
    "acceptances",
    "bases",
    "repins",
    "documents",
    "obtained_at",
    "recipe_sha256",
)


@pytest.fixture(params=VERSIONS)
def release(request, tmp_path):
    return Release(request.param, tmp_path).folder


@pytest.fixture
def owner(release):
    person = User(release / "home")
    person.env["DATAMGR_KEY_FILE"] = str(release / "store.key")
    return person


def test_the_store_opens_whole(release, owner):
    expected = json.loads((release / "expected.json").read_text(encoding="utf-8"))
    assert holds(owner.events(), expected["events"])
    for name, then in expected["show"].items():
        now = owner.json("show", name)
        assert [key for key in STORED if not holds(now[key], then[key])] == []
    assert owner.run("key", "public").out == (release / "signer.pem").read_text()


def test_its_data_verifies_and_its_log_goes_on_from_the_bundle(release, owner):
    report = owner.json("verify", "--bundle", release / "bundle")
    shown = json.loads((release / "expected.json").read_text(encoding="utf-8"))["show"]
    assert sorted(one["name"] for one in report["datasets"]) == sorted(shown.keys() - {"removed"})


def test_its_passphrase_and_its_backup_open_it(release):
    person = User(release / "home")
    person.run("list", status=6)
    person.run("list", env={"DATAMGR_PASSPHRASE": PASSPHRASE})
    (release / "home" / "keys.json").unlink()
    person.run("key", "restore", release / "keys.backup", env={"DATAMGR_BACKUP_PASSPHRASE": PASSPHRASE})
    assert person.json("show", "open")["held"]


def test_the_lock_file_verifies_and_rebuilds(release, user, server):
    lock, data = release / "datamgr.lock", release / "home" / "data"
    assert len(user.json("verify", "--lock", lock, "--data", data)["datasets"]) == 2
    server.files |= {file.name: file for file in (data / "open" / "1").iterdir() if file.is_file()}
    user.rewrite("https://data.example.org/", f"{server.url}/")
    user.run("rebuild", "--lock", lock, "open")
    built = "open/1/built/joined.jsonl"
    assert (user.home / "data" / built).read_bytes() == (data / built).read_bytes()


def test_the_bundle_verifies_and_merges(release, user, tmp_path):
    signed = [release / "bundle", "--key", release / "signer.pem"]
    user.run("audit", "verify", *signed)
    user.run("audit", "merge", *signed, "--output", tmp_path / "lab.html")
    assert "伦理批件 1" in (tmp_path / "lab.html").read_text(encoding="utf-8")


def test_a_spool_of_format_1_is_taken_in(tmp_path):
    """A read-only job wrote it for the first release's home, which has no spool key."""
    here = Path(__file__).parent
    release = shutil.copytree(here / "releases" / "0.1.0", tmp_path / "release")
    spool = shutil.copytree(here / "spool-1", tmp_path / "spool")
    env = {"DATAMGR_KEY_FILE": str(release / "store.key"), "DATAMGR_SPOOL": str(spool)}
    last = User(release / "home").json("log", env=env)["events"][-1]
    assert (last["actor"], last["action"], last["detail"]["use"]) == ("job", "check", "commercial")

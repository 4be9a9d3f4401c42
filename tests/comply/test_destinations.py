import os
import subprocess

import pytest

from standins.locking import QA

WRITERS = {
    "junit": lambda path, lock: ["verify", "--junit", path],
    "junit against a lock": lambda path, lock: ["verify", "--lock", lock, "--junit", path],
    "lock": lambda path, lock: ["lock", "--output", path],
    "export": lambda path, lock: ["export", "ours", path],
    "audit": lambda path, lock: ["audit", "export", path],
    "merge": lambda path, lock: ["audit", "merge", lock.parent / "bundle", "--output", path],
    "backup": lambda path, lock: ["key", "backup", path],
    "key file": lambda path, lock: ["key", "add", "key-file", path],
}
BACKUP = {"DATAMGR_BACKUP_PASSPHRASE": "a long passphrase"}


@pytest.fixture
def lock(user, server, tmp_path):
    """One dataset in datamgr's folder, and one in place that links to a file and a folder elsewhere."""
    for folder in ("ours", "elsewhere", "linked"):
        (tmp_path / folder).mkdir()
    for number, file in enumerate(("ours/a.csv", "elsewhere/b.csv", "linked/c.csv")):
        (tmp_path / file).write_text(f"id\n{number}\n")
    (tmp_path / "ours/b.csv").symlink_to(tmp_path / "elsewhere/b.csv")
    (tmp_path / "ours/more").symlink_to(tmp_path / "linked")
    (tmp_path / "shortcut").symlink_to(tmp_path / "ours")
    server.files["qa.csv"] = QA
    user.run("add", "ours", tmp_path / "ours", "--terms", "MIT")
    user.run("add", "qa", server.url_of("qa.csv"), "--terms", "MIT")
    user.run("fetch", "ours", "qa")
    user.run("lock", "qa", "--output", tmp_path / "datamgr.lock")
    return tmp_path / "datamgr.lock"


@pytest.mark.parametrize("writer", WRITERS)
def test_nothing_new_lands_in_the_store_or_a_recorded_folder(user, lock, tmp_path, writer):
    (tmp_path / "dangling").symlink_to(tmp_path / "ours/new")
    mine = ["ours/new", "ours/deep/er/new", "shortcut/new", "ours/more/new", "linked/new", "dangling"]
    stores = ["data/qa/1/new", "data/new", "catalog/recipes/new.toml", "partial/new", "manifest.db-wal"]
    for path in [*(tmp_path / name for name in mine), *(user.home / name for name in stores)]:
        assert "Nothing was written" in user.run(*WRITERS[writer](path, lock), status=2, env=BACKUP).err
        assert not path.exists()
    user.run("verify")


@pytest.mark.parametrize("writer", ["junit", "junit against a lock", "lock"])
def test_no_recorded_file_or_key_is_overwritten(user, lock, tmp_path, writer):
    (tmp_path / "soft").symlink_to(user.home / "keys.json")
    (tmp_path / "hard").hardlink_to(tmp_path / "ours/a.csv")
    key_file = user.json("key", "list")["slots"][0]["path"]
    stores = ["keys.json", "manifest.db", "config.toml", "data/qa/1/qa.csv", "catalog/../keys.json"]
    mine = ["ours/a.csv", "elsewhere/b.csv", "linked/c.csv", "soft", "hard", key_file]
    for path in [*(tmp_path / name for name in mine), *(user.home / name for name in stores)]:
        before = path.read_bytes()
        user.run(*WRITERS[writer](path, lock), status=2)
        assert path.read_bytes() == before
    user.run("verify")


def test_a_report_never_lands_on_what_it_checks(other, lock, user, tmp_path):
    check = ["verify", "--lock", lock, "--data", user.home / "data", "--junit"]
    assert "is the lock file" in other.run(*check, lock, status=2).err
    assert "folder of qa" in other.run(*check, user.home / "data/qa/1/qa.csv", status=2).err
    other.run(*check, tmp_path / "report.xml")
    assert not (other.home / "manifest.db").exists()


def test_with_the_store_locked_only_an_earlier_report_is_replaced(user, lock, tmp_path):
    check, locked = ["verify", "--lock", lock, "--junit"], {"DATAMGR_KEY_FILE": str(lock)}
    assert "cannot be opened" in user.run(*check, tmp_path / "ours/a.csv", status=2, env=locked).err
    for _ in range(2):
        user.run(*check, tmp_path / "report.xml", env=locked)


def test_places_beside_the_store_and_the_data_stay_free(user, lock, tmp_path):
    (tmp_path / "lone").mkdir()
    (tmp_path / "lone/d.csv").write_text("id\n9\n")
    user.run("add", "lone", tmp_path / "lone/d.csv", "--terms", "MIT")
    user.run("fetch", "lone")
    (tmp_path / "old.xml").write_text("<testsuites/>")
    for name in (
        "lone/report.xml",
        "elsewhere/report.xml",
        "ours-2/report.xml",
        "old.xml",
        user.home / "r.xml",
    ):
        user.run("verify", "--junit", tmp_path / name)
        assert b"datamgr.verify" in (tmp_path / name).read_bytes()
    user.run("verify", "--junit", tmp_path / "lone/d.csv", status=2)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
class TestAFullDisk:
    @pytest.mark.parametrize("arguments", [["list", "--json"], ["list"], ["--help"], ["key", "public"]])
    def test_output_ends_with_a_sentence(self, user, arguments):
        with open("/dev/full", "w") as full:
            process = user.start(*arguments, stdout=full)
        said = process.communicate()[1]
        assert (process.returncode, "No space left" in said) == (5, True)
        assert "Traceback" not in said and "Exception" not in said

    def test_a_failure_keeps_its_status_when_it_cannot_be_told(self, user):
        with open("/dev/full", "w") as full:
            assert user.start("show", "nothing", "--json", stdout=full, stderr=subprocess.STDOUT).wait() == 2

    def test_a_report_is_named(self, user, lock):
        assert "/dev/full: No space" in user.run("verify", "--junit", "/dev/full", status=5).err


def test_a_report_never_replaces_a_lock_file(user, lock):
    before = lock.read_bytes()
    assert "is a lock file" in user.run("verify", "--junit", lock, status=2).err
    assert lock.read_bytes() == before

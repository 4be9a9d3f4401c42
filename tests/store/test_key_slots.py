import json
import os
from pathlib import Path

import pytest

from datamgr.store.database import Database
from datamgr.store.slots import Keys, Slot
from support import User

PASSPHRASE = "correct hörse"
BACKUP = {"DATAMGR_BACKUP_PASSPHRASE": "kept in the safe"}
SECURE = "keyring.backends.SecretService"


def slots(user):
    return user.json("key", "list")["slots"]


def kinds(user):
    return [slot["kind"] for slot in slots(user)]


def key_file(user):
    return Path(next(slot["path"] for slot in slots(user) if slot["kind"] == "key-file"))


def store_bytes(user):
    return {file.name: file.read_bytes() for file in user.home.iterdir() if file.is_file()}


@pytest.fixture
def backup(user, record, tmp_path):
    record()
    user.run("key", "backup", tmp_path / "keys.backup", env=BACKUP)
    return tmp_path / "keys.backup"


def test_the_first_run_makes_a_key_file_outside_the_store_and_says_so_once(user, record, opens):
    told, file = record().err, key_file(user)
    assert told.count(str(file)) == 1
    assert not file.is_relative_to(user.home)
    assert os.name != "posix" or file.stat().st_mode & 0o777 == 0o600
    assert str(file) not in record().err
    assert opens()


def test_a_passphrase_comes_before_the_keyring(user, record, opens, install_keyring):
    secrets = install_keyring(SECURE)
    record(env={"DATAMGR_PASSPHRASE": PASSPHRASE})
    assert (kinds(user), secrets) == (["passphrase"], {})
    assert opens(DATAMGR_PASSPHRASE=PASSPHRASE.replace("ö", "o\u0308"))


def test_a_secure_keyring_comes_before_a_key_file(user, record, opens, install_keyring):
    secrets = install_keyring(SECURE)
    record()
    assert (kinds(user), opens()) == (["keyring"], True)
    secrets.clear()
    assert "unlock the system keyring" in record(status=6).err


def test_an_insecure_keyring_is_never_given_a_secret(user, record, install_keyring):
    secrets = install_keyring("keyrings.alt.file")
    record()
    assert "no secure keyring" in user.run("key", "add", "keyring", status=2).err
    assert (kinds(user), secrets) == (["key-file"], {})


def test_a_config_can_rule_out_key_files(user, record):
    user.configure(policy={"allow_key_file": False})
    assert "DATAMGR_PASSPHRASE" in record(status=6).err
    assert not (user.home / "manifest.db").exists()


@pytest.mark.parametrize("given", [None, "incorrect horse"])
def test_a_missing_or_wrong_passphrase_is_exit_6_and_starts_nothing(user, record, given):
    record(env={"DATAMGR_PASSPHRASE": PASSPHRASE})
    before, env = store_bytes(user), {"DATAMGR_PASSPHRASE": given}
    assert "DATAMGR_PASSPHRASE" in record(status=6, env=env).err
    for command in (["list"], ["verify"], ["key", "rotate"]):
        assert user.json(*command, status=6, env=env)["ok"] is False
    assert store_bytes(user) == before


def test_a_key_file_that_moved_is_named_by_the_variable(user, record, opens, tmp_path):
    record()
    moved = key_file(user).rename(tmp_path / "moved.key")
    (tmp_path / "wrong.key").write_text("x" * 64)
    assert "DATAMGR_KEY_FILE" in record(status=6).err
    assert not key_file(user).exists()
    assert not opens(DATAMGR_KEY_FILE=str(tmp_path / "wrong.key"))
    assert not opens(DATAMGR_KEY_FILE="~nobody-at-all/a.key")
    moved.write_bytes(moved.read_bytes().replace(b"\n", b"\r\n"))
    assert opens(DATAMGR_KEY_FILE=str(moved))


@pytest.mark.parametrize("name", ["manifest.db", "keys.json"])
@pytest.mark.parametrize("content", [None, b"", b"[]", b"x" * 8192], ids=["gone", "empty", "list", "junk"])
def test_a_lost_or_ruined_half_of_the_store_is_never_started_anew(user, record, name, content):
    record()
    (user.home / name).unlink() if content is None else (user.home / name).write_bytes(content)
    before = store_bytes(user)
    assert name in record(status=6).err
    assert store_bytes(user) == before


def test_newer_key_formats_are_refused(user, record):
    record()
    file = key_file(user)
    file.write_bytes(file.read_bytes().replace(b"key-1:", b"key-2:"))
    assert "Upgrade datamgr" in record(status=6).err
    (user.home / "keys.json").write_text(json.dumps({"format_version": 2}))
    assert "Upgrade datamgr" in record(status=6).err


def test_slots_are_added_and_removed_but_never_the_last(user, record, opens, install_keyring):
    record()
    secrets = install_keyring(SECURE)
    assert "only way" in user.run("key", "remove", "key-file", status=2).err
    assert "DATAMGR_NEW_PASSPHRASE" in user.run("key", "add", "passphrase", status=2).err
    user.run("key", "add", "passphrase", status=2, env={"DATAMGR_NEW_PASSPHRASE": "short"})
    user.run("key", "add", "passphrase", env={"DATAMGR_NEW_PASSPHRASE": PASSPHRASE})
    user.run("key", "add", "keyring")
    user.run("key", "remove", slots(user)[0]["id"])
    assert opens()
    user.run("key", "remove", "keyring")
    assert (secrets, opens(), opens(DATAMGR_PASSPHRASE=PASSPHRASE)) == ({}, False, True)


def test_rotation_retires_the_master_key_and_keeps_every_slot(user, record, opens):
    record()
    user.run("key", "add", "passphrase", env={"DATAMGR_NEW_PASSPHRASE": PASSPHRASE})
    public, old_slots = user.run("key", "public").out, (user.home / "keys.json").read_bytes()
    with user.workspace() as already_open:
        entries = already_open.store.log.check().length
        user.run("key", "rotate")
        assert already_open.store.log.check().length == entries + 1
    assert opens()
    assert opens(DATAMGR_PASSPHRASE=PASSPHRASE)
    assert user.run("key", "public").out == public
    (user.home / "keys.json").write_bytes(old_slots)
    assert not opens()


@pytest.mark.parametrize("rewritten", [False, True])
def test_a_rotation_that_is_cut_short_locks_nobody_out(user, record, opens, monkeypatch, rewritten):
    record()
    rekey = Database.rekey

    def interrupted(self, master):
        if rewritten:
            rekey(self, master)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Database, "rekey", interrupted)
        user.run("key", "rotate", status=130)
    assert opens()
    user.run("key", "rotate")
    assert opens()


def test_rotation_does_not_let_in_a_slot_that_was_made_without_the_key(user, record):
    record()
    keys, stranger = Keys.read(user.home / "keys.json"), Slot.create("keyring", "secret", bytes(32))
    keys.with_slots([*keys.slots, stranger]).write(user.home / "keys.json")
    assert stranger.id in user.run("key", "rotate", status=6).err


def test_a_backup_restores_access_when_every_key_is_lost(user, backup, opens):
    user.run("key", "backup", backup, status=2, env=BACKUP)
    key_file(user).unlink()
    (user.home / "keys.json").unlink()
    user.run("key", "restore", backup, status=6, env={"DATAMGR_BACKUP_PASSPHRASE": "a wrong guess"})
    assert not opens()
    user.run("key", "restore", backup, env=BACKUP)
    assert opens()
    user.run("log")


def test_a_backup_outlives_a_rotation_only_beside_the_slots_and_says_so(user, backup, opens):
    assert "Make a new backup" in user.run("key", "rotate").out
    key_file(user).unlink()
    user.run("key", "restore", backup, env=BACKUP)
    assert opens()
    (user.home / "keys.json").unlink()
    assert "rotated since" in user.run("key", "restore", backup, status=6, env=BACKUP).err


def test_another_stores_backup_changes_nothing(backup, tmp_path):
    other = User(tmp_path / "other")
    other.accept("cmexam")
    before = store_bytes(other)
    assert "another store" in other.run("key", "restore", backup, status=6, env=BACKUP).err
    assert store_bytes(other) == before

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw
import pytest

from datamgr.store import migrations
from support import flip_byte


def test_no_name_address_or_signatory_is_in_the_bytes_of_the_store(user, server):
    server.files["wards/oncology.csv"] = b"id\n1\n"
    user.run("add", "tumour-board", server.url_of("wards/oncology.csv"), "--terms", "confidential")
    user.run("accept", "tumour-board", "--by", "Principal investigator", "--purpose", "Staging study")
    user.run("fetch", "tumour-board")
    with user.workspace() as workspace, workspace.store.db.transaction():
        workspace.store.forget("tumour-board@1")  # the journal now holds the pages as they were
        workspace.store.log.append("remove", "tumour-board@1", "ok", "Removed.")
        files = {file.name: file.read_bytes() for file in user.home.iterdir() if file.is_file()}
    assert len(files["manifest.db-journal"]) > 4096
    for word in ("tumour-board", "oncology", "127.0.0.1", "Principal", "Staging", "SQLite format", "CREATE"):
        for encoding in ("utf-8", "utf-16-le"):
            assert [name for name, content in files.items() if word.encode(encoding) in content] == []


def test_another_implementation_reads_it_with_the_key_and_plain_sqlite_cannot(user, record):
    record()
    with user.workspace() as workspace:
        master = workspace.store.db.master_key
    file = str(user.home / "manifest.db")
    with closing(apsw.Connection(file, apsw.SQLITE_OPEN_READONLY)) as reader:
        reader.pragma("cipher", "sqlcipher")
        reader.pragma("legacy", 4)
        reader.pragma("key", f"x'{master.hex()}'")
        assert list(reader.execute("SELECT action, dataset FROM events")) == [("accept", "cmexam@fadb22c")]
        assert reader.pragma("user_version") == len(migrations.MIGRATIONS)
    with closing(sqlite3.connect(file)) as plain, pytest.raises(sqlite3.DatabaseError):
        plain.execute("SELECT * FROM events")


def test_an_older_schema_is_migrated_and_a_newer_one_refused(user, record, opens, monkeypatch):
    record()
    with monkeypatch.context() as newer:
        newer.setattr(
            migrations,
            "MIGRATIONS",
            [
                *migrations.MIGRATIONS,
                lambda db: db.executescript("CREATE TABLE later (a); DELETE FROM later;"),
            ],
        )
        assert opens()
        with user.workspace() as workspace:
            assert workspace.store.db.query("SELECT count(*) FROM later") == [(0,)]
    before = (user.home / "manifest.db").read_bytes()
    assert "Upgrade datamgr" in record(status=6).err
    assert (user.home / "manifest.db").read_bytes() == before


def test_a_migration_that_fails_leaves_the_old_schema_whole(user, record, opens, monkeypatch):
    record()
    with monkeypatch.context() as newer:
        newer.setattr(
            migrations,
            "MIGRATIONS",
            [
                *migrations.MIGRATIONS,
                lambda db: db.executescript("DELETE FROM records; SELECT * FROM absent;"),
            ],
        )
        assert not opens()
    assert opens()


def test_a_flipped_byte_in_any_page_fails_verify_with_exit_6(user, record):
    record()
    file = user.home / "manifest.db"
    for at in range(2000, file.stat().st_size, 4096):
        flip_byte(file, at)
        assert "damaged" in user.run("verify", status=6).err
        flip_byte(file, at)


def test_a_store_that_was_cut_short_is_damaged(user, record):
    record()
    file = user.home / "manifest.db"
    file.write_bytes(file.read_bytes()[:-5000])
    assert "damaged" in user.run("verify", status=6).err


def test_looking_makes_no_store(user):
    for command in (["list"], ["show", "cmexam"], ["log"], ["key", "list"]):
        user.run(*command)
    assert [file.name for file in user.home.iterdir()] == ["config.toml"]


def test_writers_at_once_keep_one_chain(user, record):
    record()

    def write(number):
        with user.workspace() as workspace:
            for _ in range(5):
                workspace.store.log.append("verify", None, "ok", f"Writer {number}.")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    chain = user.json("log")["chain"]
    assert (chain["length"], chain["broken_at"]) == (21, None)

"""One keyed SQLCipher connection."""

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path, PurePath
from urllib.parse import quote

import sqlcipher3

from datamgr.errors import StoreError
from datamgr.store.migrations import TABLES, migrate, schema_version

BUSY_SECONDS = 120
NOT_A_DATABASE = 26


class WrongKeyError(StoreError):
    """SQLCipher cannot tell a wrong key from a damaged first page."""


def connect(
    file: Path, masters: Iterable[bytes], copy: Path | None = None
) -> tuple[sqlcipher3.Connection, bytes]:
    """Open a store, or a private `copy` of it, with the first key that fits, and update its schema."""
    for master in masters:
        try:
            db = _keyed(copy or file, master, private=bool(copy))
        except sqlcipher3.DatabaseError as error:
            if error.sqlite_errorcode == NOT_A_DATABASE:
                continue
            raise
        try:
            if schema_version(db) == 0:
                raise damaged(file, "it is empty")
            migrate(db, file)
            if not TABLES.issubset(name for (name,) in db.execute("SELECT name FROM sqlite_master")):
                raise damaged(file, "a table is missing")
        except BaseException:
            db.close()
            raise
        return db, master
    cause = "its key does not open it, so either it or its key slots were altered or replaced"
    raise WrongKeyError(str(damaged(file, cause)))


def create(file: Path, master: bytes) -> None:
    # SQLite would create it readable by everyone. Its journal copies this mode.
    os.close(os.open(file, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600))
    with closing(_keyed(file, master)) as db:
        migrate(db, file)


def damaged(file: Path, cause: str) -> StoreError:
    return StoreError(
        f"The manifest DB ({file}) is damaged: {cause}. Nothing was changed, and the data files are "
        "untouched. Put back a good copy, or start a new DATAMGR_HOME and `datamgr adopt` the data."
    )


def key_literal(master: bytes) -> str:
    return f"\"x'{master.hex()}'\""


def uri_of(file: PurePath) -> str:
    """`as_uri` makes a UNC path's server the URI's host, which SQLite refuses."""
    return "file://" + quote(os.fsencode("/" + file.as_posix().removeprefix("/")), safe="/:")


def _keyed(file: Path, master: bytes, private: bool = False) -> sqlcipher3.Connection:
    connection = sqlcipher3.connect(
        f"{uri_of(file)}?mode=rw&nolock={private:d}",
        uri=True,
        timeout=BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )
    try:
        connection.execute("PRAGMA cipher_log_level = NONE")
        # Before anything else: without a key, SQLCipher silently writes plain text.
        connection.execute(f"PRAGMA key = {key_literal(master)}")
        connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
        # The default rollback journal stays, since WAL does not work on network file systems.
        connection.execute("PRAGMA temp_store = MEMORY")
        connection.execute("PRAGMA cache_size = -65536")
        connection.execute("PRAGMA recursive_triggers = ON")
        return connection
    except BaseException:
        connection.close()
        raise

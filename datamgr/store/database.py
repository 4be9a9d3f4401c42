"""The manifest DB: opened when first needed, made by the first write, and safe to share between threads."""

import os
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, TypeVar

import sqlcipher3
from sqlcipher3 import Connection

from datamgr.errors import DatamgrError, StoreError, TransferError, disk_failure
from datamgr.store import connection
from datamgr.store.locking import locked, require_locks
from datamgr.store.private_files import delete_unfinished_copies, sync_folder
from datamgr.store.snapshot import Snapshot
from datamgr.store.vault import Vault
from datamgr.words import counted

_Value = TypeVar("_Value")
_RETRIES = 3
_BUSY = (5, 6)
_DISK_FAILED = (3, 8, 10, 13, 14)  # permission, read-only, I/O, full, cannot open


def where(filters: Mapping[str, Any]) -> tuple[str, list[Any]]:
    """`filters` maps SQL with one `?` to its value. A filter whose value is None is ignored."""
    given = {clause: value for clause, value in filters.items() if value is not None}
    return " AND ".join(["1", *given]), list(given.values())


class Database:
    def __init__(self, vault: Vault) -> None:
        self.vault = vault
        self.home = vault.home
        self._db: Connection | None = None
        self._master = b""
        self._mutex = threading.RLock()
        self._snapshot: Snapshot | None = None  # what is read, where the home is read-only
        self._snapshots = 0

    @property
    def exists(self) -> bool:
        return self._db is not None or self.home.database.exists() or self.home.keys.exists()

    @property
    def master_key(self) -> bytes:
        with self._without_other_writers():
            return self._master

    @property
    def in_transaction(self) -> bool:
        with self._mutex:
            return self._db is not None and self._db.in_transaction

    def open(self, masters: Sequence[bytes] = ()) -> None:
        """Unlock now, with these keys or else the vault's, rather than at the first query."""
        with self._mutex, self._translating_errors():
            if masters:
                self._db, self._master = connection.connect(self.home.database, masters)
            self._connected()

    def close(self) -> None:
        with self._mutex:
            if self._db is not None:
                self._db.close()
                self._db = None
            if self._snapshot:
                self._snapshot.delete()

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Reading makes no store: one that does not exist yet has no rows."""
        if not self.exists:
            return []
        with self._mutex, self._translating_errors():
            return self._retry_after_rotation(lambda: list(self._open_once().execute(sql, parameters)))

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        self.execute_many(sql, [parameters])

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.transaction():
            self._connected().executemany(sql, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep it short: it holds off every other writer. One inside another joins the outer."""
        try:
            self.home.require_writable()
        except OSError as error:
            raise disk_failure(error) from None
        with self._mutex, self._translating_errors():
            if self._connected().in_transaction:
                yield
                return
            # Taking the write lock at once lets SQLite queue writers, where a later upgrade could only fail.
            self._retry_after_rotation(lambda: self._open_once().execute("BEGIN IMMEDIATE"))
            db = self._connected()
            try:
                yield
                db.commit()
            except BaseException:
                db.rollback()
                raise

    def changes_elsewhere(self) -> int:
        """A number that differs once another process has written."""
        if self.home.read_only and self.exists:
            with self._mutex:
                if self._snapshot and self._snapshot.is_outdated:
                    self.close()
                self.open()
                return self._snapshots
        rows = self.query("PRAGMA data_version")
        return int(rows[0][0]) if rows else 0

    def damaged_pages(self) -> int:
        """Checks the MAC of every page, including those that no query has read."""
        with self._without_other_writers():
            return len(self.query("PRAGMA cipher_integrity_check"))

    def require_sound(self) -> None:
        if self.exists and (pages := self.damaged_pages()):
            problem = f"{counted(pages, 'page')} failed the integrity check"
            raise connection.damaged(self.home.database, problem)

    def rekey(self, master: bytes) -> None:
        with self._mutex, self._translating_errors():
            self.query("SELECT count(*) FROM sqlite_master")
            with suppress(sqlcipher3.DatabaseError):
                self._connected().execute(f"PRAGMA rekey = {connection.key_literal(master)}")
            # On a full disk the pragma reports success, or a bad key, so only opening afresh tells.
            self.close()
            self._db, self._master = connection.connect(self.home.database, [master, self._master])
            if self._master != master:
                raise TransferError(
                    "The manifest DB could not be rewritten. It still opens with its old key. Free some "
                    "space or mend the folder's permissions, and run this command again."
                )

    @contextmanager
    def _without_other_writers(self) -> Iterator[None]:
        with self._mutex, nullcontext() if self.home.read_only else self.transaction():
            self.open()
            yield

    def _connected(self) -> Connection:
        return self._retry_after_rotation(self._open_once)

    def _retry_after_rotation(self, attempt: Callable[[], _Value]) -> _Value:
        """Outside a transaction, another process may rotate the master key between any two statements."""
        if self._db is not None and self._db.in_transaction:
            return attempt()
        for _ in range(_RETRIES):
            try:
                return attempt()
            except (sqlcipher3.DatabaseError, MemoryError) as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF in _BUSY:
                    raise
            self.close()
        return attempt()

    def _open_once(self) -> Connection:
        if self._db is None and not self.home.database.exists():
            self._create()
        while self._db is None:
            keys = self.vault.read_keys()
            try:
                self._db, self._master = self._connect(self.vault.master_keys())
            except StoreError:
                # A rotation may have come between reading the slots and opening the file.
                if self.vault.read_keys() == keys:
                    raise
        return self._db

    def _connect(self, masters: list[bytes]) -> tuple[Connection, bytes]:
        if not self.home.read_only:
            require_locks(self.home.keys)
            return connection.connect(self.home.database, masters)
        self._snapshot = snapshot = Snapshot(self.home.database)
        self._snapshots += 1
        try:
            return connection.connect(self.home.database, masters, snapshot.file)
        finally:
            snapshot.delete()  # now, so that a killed job leaves nothing

    def _create(self) -> None:
        file = self.home.database
        unfinished = file.with_name(file.name + ".new")
        with locked(self.home.lock_file("create")):
            if file.exists():
                return
            master = None
            if not self.home.keys.exists():
                master = secrets.token_bytes(32)
                keys = self.vault.first_keys(master)
                with suppress(FileNotFoundError):
                    os.remove(f"{unfinished}-journal")
                connection.create(unfinished, master)
                delete_unfinished_copies(self.home.keys)
                keys.write(self.home.keys)
            elif not unfinished.exists():
                raise StoreError(
                    f"The manifest DB ({file}) is missing, though its key slots are there. No new one was "
                    f"started. Put it back or, to begin again with no history, delete {self.home.keys}."
                )
            os.replace(unfinished, file)
            sync_folder(file.parent)
        if master:
            self._db, self._master = connection.connect(file, [master])

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        # SQLCipher reports a page that fails its MAC as a lack of memory.
        except (sqlcipher3.DatabaseError, MemoryError) as error:
            raise self._as_datamgr_error(error) from None

    def _as_datamgr_error(self, error: Exception) -> DatamgrError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _BUSY:
            return StoreError(
                f"The manifest DB is locked: another command has held it for {connection.BUSY_SECONDS} s. "
                "Nothing was changed. Run this command again when that one ends."
            )
        if code in _DISK_FAILED:
            return TransferError(
                f"The manifest DB ({self.home.database}) could not be written or read: {error}. It is as it "
                "was. Free some space or mend the folder's permissions, and run this command again."
            )
        return connection.damaged(self.home.database, str(error) or "a page failed its integrity check")

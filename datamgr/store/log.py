"""The history: each event's hash covers the one before, so none can be edited or dropped unnoticed."""

import getpass
import hashlib
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

from datamgr.catalog.base import Result
from datamgr.store.database import Database, where
from datamgr.store.events import Entry, Event, Outcome, SpoolRefused
from datamgr.store.spool import NoSpoolError, Spool, UnreadableEntryError

_FIRST_HASH = "0" * 64
_PAGE = 5000


class Chain(Result):
    length: int
    head: str
    broken_at: int | None = None


def now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def timestamp(moment: datetime | None = None) -> str:
    return _as_text(moment or now())


@lru_cache(maxsize=1)  # thousands of files are recorded in one second
def _as_text(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def _entry_hash(previous: str, fields: Sequence[Any]) -> str:
    return hashlib.sha256(json.dumps([previous, *fields], separators=(",", ":")).encode()).hexdigest()


def _entry(row: Any) -> Entry:
    seq, at, actor, action, dataset, outcome, summary, detail, digest = row
    return Entry(seq, at, actor, action, dataset, outcome, summary, json.loads(detail), digest)


def account() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # a container's user often has no name
        return "unknown"


class Log:
    def __init__(self, db: Database, spool: Spool) -> None:
        self._db, self._spool = db, spool
        self._warned: set[str] = set()

    def record(
        self, event: Event, dataset: str | None = None, sensitive: bool = False, *, needed: bool = False
    ) -> None:
        """With a read-only home and no spool, a `needed` entry is an error, and any other a warning."""
        try:
            self.append(event.action, dataset, event.outcome, event.sentence, event.detail(sensitive))
        except NoSpoolError as error:
            if needed:
                raise error.amend("Restricted data is not read unless that can be logged. ") from None
            self._warn(f"This is not logged. {error}")

    def append(
        self,
        action: str,
        dataset: str | None,
        outcome: Outcome,
        summary: str,
        detail: Mapping[str, Any] | None = None,
    ) -> None:
        text = json.dumps(detail or {}, sort_keys=True, default=str)
        fields = (account(), action, dataset, outcome, summary, text)
        if not self._db.home.read_only:
            self.take_in_spool()
            with self._db.transaction():
                self._write_entry(timestamp(), *fields)
        elif self._db.exists and (warning := self._spool.put(json.dumps([timestamp(), *fields]).encode())):
            self._warn(warning)

    def take_in_spool(self) -> None:
        """Log the entries that read-only jobs left. Each file's name is recorded, so none counts twice."""
        if self._db.home.read_only or not self._db.exists:
            return
        self._spool.remember()
        try:
            waiting = self._spool.waiting()
        except OSError as error:
            self._warn(f"The spool {error.filename} cannot be read, so the log may lack entries.")
            return
        if waiting:
            with self._db.transaction():
                taken = [file for file in waiting if self._take_in(file)]
            if not self._db.in_transaction:  # an outer one may yet be rolled back
                for file in taken:
                    with suppress(OSError):
                        file.unlink()

    def _take_in(self, file: Path) -> bool:
        name = ascii(file.name)[1:-1]
        try:
            fields = json.loads(self._spool.read(file))
        except FileNotFoundError:  # another command has just taken it
            return False
        except (UnreadableEntryError, OSError) as error:
            why = f"cannot be opened ({error.strerror})" if isinstance(error, OSError) else str(error)
            self._warn(f"The waiting log entry {file} {why}. It stays there, and is not in the log.")
            if self._mark_as_seen("spool-refused", name):
                summary = f"An entry from a read-only job was not taken into the log: it {why}."
                self._write_entry(timestamp(), account(), SpoolRefused.action, None, "finding", summary, "{}")
            return False
        if self._mark_as_seen("spooled", name):
            self._write_entry(*fields)
        return True

    def _mark_as_seen(self, kind: str, name: str) -> bool:
        """False if it was marked already."""
        self._db.execute("INSERT OR IGNORE INTO records VALUES (?, '', ?, '{}')", (kind, name))
        return bool(self._db.query("SELECT changes()")[0][0])

    def _write_entry(self, *entry: str | None) -> None:
        seq, previous = self.head()
        fields = (seq + 1, *entry)
        digest = _entry_hash(previous, fields)
        self._db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (*fields, digest))
        self._db.execute("INSERT OR REPLACE INTO log_head VALUES (1, ?, ?)", (seq + 1, digest))

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._db.vault.notify(f"Warning: {text}")

    def head(self) -> tuple[int, str]:
        rows = self._db.query("SELECT seq, hash FROM log_head")
        return rows[0] if rows else (0, _FIRST_HASH)

    def datasets(self) -> list[str]:
        rows = self._db.query("SELECT DISTINCT dataset FROM events WHERE dataset NOT NULL")
        return [ref for (ref,) in rows]

    def hash_at(self, seq: int) -> str | None:
        rows = self._db.query("SELECT hash FROM events WHERE seq = ?", (seq,))
        return rows[0][0] if rows else (_FIRST_HASH if seq == 0 else None)

    def events(
        self,
        *,
        datasets: Sequence[str] | None = None,
        action: str | None = None,
        outcome: str | None = None,
        since: date | None = None,
        until: date | None = None,
        last: int | None = None,
        actions: Sequence[str] | None = None,
    ) -> Iterator[Entry]:
        """Oldest first. Both dates are included."""
        self.take_in_spool()
        filters: dict[str, Any] = {
            "dataset IN (SELECT value FROM json_each(?))": None if datasets is None else json.dumps(datasets),
            "action = ?": action,
            "action IN (SELECT value FROM json_each(?))": actions and json.dumps(actions),
            "outcome = ?": outcome,
            "at >= ?": since and str(since),
            "at < ?": str(until + timedelta(days=1)) if until and until < date.max else None,
        }
        if last is None:
            return map(_entry, self._rows(filters))
        return map(_entry, self._page(filters, "DESC", min(last, sys.maxsize))[::-1])

    def check(self) -> Chain:
        self.take_in_spool()
        if missing := self._spool.missing_storage:
            self._warn(f"{missing}, where jobs' entries wait, is not there, so the log may lack entries.")
        # Other commands may append meanwhile, so the walk stops at the head as it was.
        length, head = self.head()
        seq, previous = 0, _FIRST_HASH
        for *fields, recorded in self._rows({"seq <= ?": length}):
            seq, previous = seq + 1, _entry_hash(previous, fields)
            if fields[0] != seq or previous != recorded:
                return Chain(length=length, head=head, broken_at=seq)
        beyond = "SELECT 1 FROM events WHERE seq > coalesce((SELECT seq FROM log_head), 0) LIMIT 1"
        whole = (seq, previous) == (length, head) and not self._db.query(beyond)
        return Chain(length=length, head=head, broken_at=None if whole else seq + 1)

    def _rows(self, filters: Mapping[str, Any]) -> Iterator[Any]:
        after = 0
        while page := self._page({"seq > ?": after, **filters}, "ASC", _PAGE):
            yield from page
            after = page[-1][0]

    def _page(self, filters: Mapping[str, Any], order: str, limit: int) -> list[Any]:
        condition, values = where(filters)
        sql = f"SELECT * FROM events WHERE {condition} ORDER BY seq {order} LIMIT ?"
        return self._db.query(sql, [*values, limit])

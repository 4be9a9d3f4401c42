"""Everything that the manifest DB holds, by kind."""

import hmac
import secrets
from collections.abc import Iterable

from datamgr.catalog.attestations import Acceptance, Account, Basis, Incident
from datamgr.store import holdings
from datamgr.store.copies import Copies
from datamgr.store.database import Database
from datamgr.store.files import Files
from datamgr.store.log import Log
from datamgr.store.records import Records
from datamgr.store.spool import Spool
from datamgr.store.vault import Vault

# What stays when a dataset is removed. Records of any other kind go with it.
HISTORY_KINDS = ("acceptance", "basis", "document", "deletion", "retired", "standing", "trace")
# A read-only job may be the first to need one of these keys, and cannot store it. So they are derived from
# the master key, and stored before that is rotated.
_DERIVED_KEYS = ("index", "spool")


class Colleagues:
    """Acceptances recorded for other accounts. They are filed by account, so `remove` drops none."""

    def __init__(self, db: Database) -> None:
        self._records = Records(db, "account-acceptance", Acceptance)

    def all(self, dataset: str | None = None) -> list[Acceptance]:
        return [one for one in self._records.all() if dataset in (None, one.dataset)]

    def of(self, account: Account) -> list[Acceptance]:
        return [one for one in self._records.all(_account_key(account.name)) if one.uid == account.uid]

    def datasets(self) -> list[str]:
        return sorted({one.dataset for one in self.all()})

    def append(self, acceptance: Acceptance) -> None:
        self._records.append(_account_key(acceptance.account), acceptance)

    def replace(self, old: Acceptance, new: Acceptance) -> None:
        self._records.replace(_account_key(old.account), old, new)


def _account_key(account: str | None) -> str:
    return f"account:{account}"


class Store:
    def __init__(self, vault: Vault) -> None:
        self.db = db = Database(vault)
        spools = Records(db, "spool", holdings.SpoolPlace)  # of no dataset, and keyed by folder
        self.places = Records(db, "storage", holdings.StoragePlace)  # likewise
        spool = Spool(vault, lambda: self.key_for("spool"), self.places, spools)
        self.log = Log(db, spool)
        self.copies = Copies(db, spool)
        self.files = Files(db)
        self.holdings = Records(db, "holding", holdings.Holding)
        self.tables = Records(db, "table", holdings.TableRecord)  # keyed by name
        self.repins = Records(db, "repin", holdings.Repin)  # keyed by SOURCE:PATH
        self.documents = Records(db, "document", holdings.Document)  # keyed by NAME:SHA-256
        self.standings = Records(db, "standing", holdings.AccountStanding)
        self.evidence = Records(db, "evidence", holdings.Evidence)  # keyed by the terms' id
        self.examined = Records(db, "examined", holdings.Examined)
        self.traces = Records(db, "trace", holdings.Trace)  # keyed by the other dataset's digest, or "folder"
        self.compared = Records(db, "compared", holdings.Compared)
        self.false_alarms = Records(db, "false-alarm", holdings.FalseAlarm)  # of no dataset; by USE:SHA-256
        self.kept_indexes = Records(db, "kept-index", holdings.KeptIndex)
        self.provenance = Records(db, "provenance", holdings.Provenance)
        self.bystanders = Records(db, "bystanders", holdings.Bystanders)
        self.upstream = Records(db, "upstream", holdings.Upstream)
        self.acceptances = Records(db, "acceptance", Acceptance)  # the owner's alone
        self.colleagues = Colleagues(db)
        self.bases = Records(db, "basis", Basis)
        self.incidents = Records(db, "incident", Incident)  # of no dataset, so `remove` drops none
        self.retired = Records(db, "retired", holdings.Retired)
        self.deletions = Records(db, "deletion", holdings.Deletion)

    def forget(self, dataset: str, keep: tuple[str, ...] = ()) -> None:
        """Drop a holding, and keep its history."""
        kept = (*HISTORY_KINDS, *keep)
        sql = f"DELETE FROM records WHERE dataset = ? AND kind NOT IN ({', '.join('?' * len(kept))})"
        with self.db.transaction():
            self.files.delete(dataset)
            self.db.execute(sql, (dataset, *kept))

    def replace_tables(self, ref: str, dropped: Iterable[str], new: Iterable[holdings.TableRecord]) -> None:
        with self.db.transaction():
            for name in dropped:
                self.tables.delete(ref, name)
            self.tables.put_many(ref, ((table.name, table) for table in new))

    def has_earlier_counts(self, dataset: str) -> bool:
        """Whether an earlier release's readers counted or built any of its tables."""
        return self._has_table(dataset, f"coalesce(json ->> 'reader', 1) < {holdings.READER}")

    def lacks_schemas(self, dataset: str) -> bool:
        return self._has_table(dataset, "json ->> 'schema' IS NULL AND json ->> 'rows' IS NOT NULL")

    def _has_table(self, dataset: str, condition: str) -> bool:
        query = f"SELECT 1 FROM records WHERE kind = 'table' AND dataset = ? AND {condition} LIMIT 1"
        return bool(self.db.query(query, (dataset,)))

    def revision(self) -> int:
        """Grows whenever a record changes, in this process or another. The log is no record."""
        if self.db.home.read_only:
            self.db.changes_elsewhere()  # renews the private copy
        return sum(changes for (changes,) in self.db.query("SELECT changes FROM revisions"))

    def secret(self, name: str) -> bytes | None:
        rows = self.db.query("SELECT value FROM secrets WHERE name = ?", [name])
        return rows[0][0] if rows else None

    def set_secret(self, name: str, value: bytes | None) -> None:
        if value is None:
            self.db.execute("DELETE FROM secrets WHERE name = ?", [name])
        else:
            self.db.execute("REPLACE INTO secrets VALUES (?, ?)", [name, value])

    def key_for(self, purpose: str) -> bytes:
        """32 secret bytes, made once. They outlive a rotation of the master key."""
        if key := self.secret(f"key:{purpose}"):
            return key
        derived = purpose in _DERIVED_KEYS
        if derived and self.db.home.read_only:
            return self._derived(purpose)
        with self.db.transaction():
            key = self._derived(purpose) if derived else secrets.token_bytes(32)
            self.db.execute("INSERT OR IGNORE INTO secrets VALUES (?, ?)", [f"key:{purpose}", key])
        return self.key_for(purpose)

    def keep_derived_keys(self) -> None:
        """Before the master key changes."""
        for purpose in _DERIVED_KEYS:
            self.key_for(purpose)

    def _derived(self, purpose: str) -> bytes:
        return hmac.digest(self.db.master_key, f"datamgr {purpose} key".encode(), "sha256")

"""Everything that the manifest DB holds, by kind."""

import secrets

from datamgr.catalog.attestations import Acceptance, Basis
from datamgr.store.database import Database
from datamgr.store.files import Files
from datamgr.store.holdings import Bystanders, Document, Holding, Repin, TableRecord
from datamgr.store.log import Log
from datamgr.store.records import Records
from datamgr.store.vault import Vault

# What stays when a dataset is removed. Records of any other kind go with it.
HISTORY_KINDS = ("acceptance", "basis", "document", "deletion", "retired")


class Store:
    def __init__(self, vault: Vault) -> None:
        self.db = db = Database(vault)
        self.log = Log(db)
        self.files = Files(db)
        self.holdings = Records(db, "holding", Holding)
        self.tables = Records(db, "table", TableRecord)  # keyed by name
        self.repins = Records(db, "repin", Repin)  # keyed by SOURCE:PATH
        self.documents = Records(db, "document", Document)  # keyed by NAME:SHA-256
        self.bystanders = Records(db, "bystanders", Bystanders)
        self.acceptances = Records(db, "acceptance", Acceptance)
        self.bases = Records(db, "basis", Basis)

    def forget(self, dataset: str, keep: tuple[str, ...] = ()) -> None:
        """Drop a holding, and keep its history."""
        with self.db.transaction():
            self.files.delete(dataset)
            kept = ", ".join("?" * len(HISTORY_KINDS + keep))
            self.db.execute(
                f"DELETE FROM records WHERE dataset = ? AND kind NOT IN ({kept})",
                (dataset, *HISTORY_KINDS, *keep),
            )

    def secret(self, name: str) -> bytes | None:
        rows = self.db.query("SELECT value FROM secrets WHERE name = ?", (name,))
        return bytes(rows[0][0]) if rows else None

    def set_secret(self, name: str, value: bytes | None) -> None:
        if value is None:
            self.db.execute("DELETE FROM secrets WHERE name = ?", (name,))
        else:
            self.db.execute("INSERT OR REPLACE INTO secrets VALUES (?, ?)", (name, value))

    def key_for(self, purpose: str) -> bytes:
        """32 random bytes, made once. They outlive a rotation of the master key."""
        if key := self.secret(f"key:{purpose}"):
            return key
        self.db.execute(
            "INSERT OR IGNORE INTO secrets VALUES (?, ?)", (f"key:{purpose}", secrets.token_bytes(32))
        )
        return self.key_for(purpose)

"""0.1.0 recorded only in its log that it had put a credential in the keyring. `logout` needs to know."""

import re

from sqlite_utils import Database

_KEPT_IN_KEYRING = re.compile(r"Kept a credential for (\S+) in the keyring\.")


def upgrade(db: Database) -> None:
    for (summary,) in db.execute("SELECT summary FROM events WHERE action = 'login'").fetchall():
        if kept := _KEPT_IN_KEYRING.match(summary):
            db.execute("INSERT OR IGNORE INTO secrets VALUES (?, ?)", (f"keyring-{kept[1]}", b"kept"))

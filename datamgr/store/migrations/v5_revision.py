"""A counter of changes to the records, by which a running guard tells them from mere log entries."""

from sqlite_utils import Database


def upgrade(db: Database) -> None:
    db.execute("CREATE TABLE revisions (kind TEXT PRIMARY KEY, changes INTEGER NOT NULL) WITHOUT ROWID")
    for change, row in (("INSERT", "new"), ("UPDATE", "new"), ("DELETE", "old")):
        db.execute(
            f"CREATE TRIGGER count_{change.lower()} AFTER {change} ON records BEGIN "
            f"INSERT INTO revisions VALUES ({row}.kind, 1) "
            "ON CONFLICT DO UPDATE SET changes = changes + 1; END"
        )

"""Small records of one kind, kept as JSON. A field added later needs a default, so old rows still read."""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from datamgr.store.database import Database

Record = TypeVar("Record")  # a pydantic model or dataclass


class Records(Generic[Record]):
    """Filed by dataset (NAME@VERSION) and key, and listed in the order first written."""

    def __init__(self, db: Database, kind: str, model: type[Record]) -> None:
        self._db, self._kind = db, kind
        self._model: Any = model

    def get(self, dataset: str, key: str = "") -> Record | None:
        rows = self._db.query(
            "SELECT json FROM records WHERE kind = ? AND dataset = ? AND key = ?", (self._kind, dataset, key)
        )
        return self._read(rows[0][0]) if rows else None

    def all(self, dataset: str | None = None, limit: int | None = None) -> list[Record]:
        where, values = self._where(dataset)
        # With a limit, the first by key: the index gives those without sorting the rest.
        order = "rowid" if limit is None else f"dataset, key LIMIT {limit:d}"
        rows = self._db.query(f"SELECT json FROM records WHERE {where} ORDER BY {order}", values)
        rows.reverse()  # so that each text is freed as soon as it is read
        return [self._read(rows.pop()[0]) for _ in range(len(rows))]

    def datasets(self) -> list[str]:
        rows = self._db.query("SELECT DISTINCT dataset FROM records WHERE kind = ? ORDER BY 1", (self._kind,))
        return [dataset for (dataset,) in rows]

    def put(self, dataset: str, record: Record, key: str = "") -> None:
        self.put_many(dataset, [(key, record)])

    def put_many(self, dataset: str, records: Iterable[tuple[str, Record]]) -> None:
        self._db.execute_many(
            "INSERT INTO records VALUES (?, ?, ?, ?) "
            "ON CONFLICT (kind, dataset, key) DO UPDATE SET json = excluded.json",
            ((self._kind, dataset, key, self._written(record)) for key, record in records),
        )

    def append(self, dataset: str, record: Record) -> None:
        """For kinds that keep their history."""
        with self._db.transaction():
            ((last,),) = self._db.query("SELECT coalesce(max(rowid), 0) FROM records")
            self.put(dataset, record, str(last + 1))

    def delete(self, dataset: str, key: str | None = None) -> None:
        """With no key, all of the dataset's records of this kind."""
        where, values = self._where(dataset)
        if key is not None:
            where, values = f"{where} AND key = ?", [*values, key]
        self._db.execute(f"DELETE FROM records WHERE {where}", values)

    def _read(self, text: str) -> Record:
        record: Record = self._model.__pydantic_validator__.validate_json(text)
        return record

    def _written(self, record: Record) -> str:
        return str(self._model.__pydantic_serializer__.to_json(record, by_alias=True), "utf-8")

    def _where(self, dataset: str | None) -> tuple[str, list[str]]:
        if dataset is None:
            return "kind = ?", [self._kind]
        return "kind = ? AND dataset = ?", [self._kind, dataset]

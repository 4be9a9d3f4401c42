"""Small records of one kind, kept as JSON. A field added later needs a default, so old rows still read."""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from datamgr.store.database import Database, where

Record = TypeVar("Record")  # a pydantic model or dataclass


class Records(Generic[Record]):
    """Filed by dataset (NAME@VERSION) and key, and listed in the order first written."""

    def __init__(self, db: Database, kind: str, model: type[Record]) -> None:
        self._db, self._kind = db, kind
        self._model: Any = model

    def get(self, dataset: str, key: str = "") -> Record | None:
        rows = self._select("json", dataset, key)
        return self._from_json(rows[0][0]) if rows else None

    def all(self, dataset: str | None = None, limit: int | None = None) -> list[Record]:
        # With a limit, the first by key: the index gives those without sorting the rest.
        order = "rowid" if limit is None else f"dataset, key LIMIT {limit:d}"
        rows = self._select("json", dataset, order=order)
        rows.reverse()  # so that each text is freed as soon as it is read
        return [self._from_json(rows.pop()[0]) for _ in range(len(rows))]

    def count(self, dataset: str) -> int:
        return int(self._select("count(*)", dataset)[0][0])

    def datasets(self) -> list[str]:
        rows = self._db.query("SELECT DISTINCT dataset FROM records WHERE kind = ? ORDER BY 1", (self._kind,))
        return [dataset for (dataset,) in rows]

    def put(self, dataset: str, record: Record, key: str = "") -> None:
        self.put_many(dataset, [(key, record)])

    def put_many(self, dataset: str, records: Iterable[tuple[str, Record]]) -> None:
        self._db.execute_many(
            "INSERT INTO records VALUES (?, ?, ?, ?) "
            "ON CONFLICT (kind, dataset, key) DO UPDATE SET json = excluded.json",
            ((self._kind, dataset, key, self._to_json(record)) for key, record in records),
        )

    def append(self, dataset: str, record: Record) -> None:
        """For kinds that keep their history."""
        with self._db.transaction():
            ((last,),) = self._db.query("SELECT coalesce(max(rowid), 0) FROM records")
            self.put(dataset, record, str(last + 1))

    def replace(self, dataset: str, old: Record, new: Record) -> None:
        """The last that equals `old`, which keeps its place in the order."""
        with self._db.transaction():
            rows = self._select("key, json", dataset, order="rowid DESC")
            self.put(dataset, new, next(key for key, text in rows if self._from_json(text) == old))

    def delete(self, dataset: str, key: str | None = None) -> None:
        """With no key, all of the dataset's records of this kind."""
        condition, values = self._where(dataset, key)
        self._db.execute(f"DELETE FROM records WHERE {condition}", values)

    def _from_json(self, text: str) -> Record:
        record: Record = self._model.__pydantic_validator__.validate_json(text)
        return record

    def _to_json(self, record: Record) -> str:
        return str(self._model.__pydantic_serializer__.to_json(record, by_alias=True), "utf-8")

    def _select(self, what: str, dataset: str | None, key: str | None = None, order: str = "rowid") -> Any:
        condition, values = self._where(dataset, key)
        return self._db.query(f"SELECT {what} FROM records WHERE {condition} ORDER BY {order}", values)

    def _where(self, dataset: str | None, key: str | None) -> tuple[str, list[Any]]:
        return where({"kind = ?": self._kind, "dataset = ?": dataset, "key = ?": key})

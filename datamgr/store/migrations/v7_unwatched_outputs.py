"""0.2.0 did not see native code open files, so an output that it recorded may lack a restricted parent.

Where restricted data was held then, an open output becomes unstated, until the user states its parents.
"""

import json
from typing import Any

from sqlite_utils import Database

from datamgr.catalog.catalog import shipped_catalog
from datamgr.catalog.terms import Link
from datamgr.catalog.verdicts import is_restricted


def upgrade(db: Database) -> None:
    def records(kind: str) -> list[Any]:
        return [json.loads(text) for (text,) in db.execute("SELECT json FROM records WHERE kind = ?", [kind])]

    holdings = records("holding")
    if not (outputs := [holding for holding in holdings if holding.get("made")]):
        return
    since = dict(db.execute("SELECT dataset, min(at) FROM events GROUP BY dataset").fetchall())
    until = {one["dataset"]: one["at"] for one in records("deletion") if one.get("restricted")}
    for holding in holdings:
        if is_restricted([Link.model_validate(link) for link in holding["lineage"]]):
            until[holding["dataset"]] = "9999"  # it is still held
    for output in outputs:
        ref, at = output["dataset"], output["obtained_at"]
        if ref not in until and any(since.get(other, "") <= at <= end for other, end in until.items()):
            link = Link(dataset=ref, terms=shipped_catalog().terms_for("unstated"), via="recorded")
            output["lineage"].append(link.model_dump(mode="json", by_alias=True))
            sql = "UPDATE records SET json = ? WHERE kind = 'holding' AND dataset = ?"
            db.execute(sql, [json.dumps(output), ref])

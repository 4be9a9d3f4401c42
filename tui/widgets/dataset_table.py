"""The catalog as a table that can be searched and sorted."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any, get_args

from rich.text import Text
from textual.widgets import DataTable

from datamgr.catalog.terms import USES, VERDICTS, Use
from datamgr.display.blocks import ago, coloured, figure, line, styled
from datamgr.display.terms import HEADINGS, answer
from datamgr.operations.overview import DatasetSummary, State, searched
from datamgr.words import size

from .grid import Column, Grid

_SHORT_ACCESS = {"credentialed": "cred.", "subscription": "subscr."}
_ROOMY = 100  # the width from which nothing is abbreviated
_TITLED = 124  # the width from which titles are shown


def _by_verdict(use: Use) -> Callable[[DatasetSummary], int]:
    return lambda one: VERDICTS.index(one.verdicts[use])


# In the order of the columns. Each first gives what one would look for: the largest, the worst, the oldest.
ORDERS: dict[str, Callable[[DatasetSummary], Any]] = {
    "name": lambda one: one.name.lower(),
    "state": lambda one: (not one.attention, get_args(State).index(one.state)),
    "access": lambda one: one.access,
    "rows": lambda one: -(one.distinct_rows or 0),
    "size": lambda one: -(one.bytes or 0),
    "last verified": lambda one: (one.state == "not held", str(one.verified_at or "")),
    **{use: _by_verdict(use) for use in USES},
}


class DatasetTable(Grid[DatasetSummary]):
    def __init__(self, today: Callable[[], date]) -> None:
        super().__init__(self._columns, lambda one: one.ref)
        self.everything: Sequence[DatasetSummary] = ()
        self.search = ""
        self.order: str | None = None  # None for held ones first
        self.backwards = False
        self._today = today

    def set_datasets(self, datasets: Sequence[DatasetSummary]) -> None:
        self.everything = datasets
        self.apply_search(from_top=False)

    def sort_by(self, order: str | None, *, backwards: bool = False) -> None:
        self.order, self.backwards = order, backwards
        self.apply_search()

    def apply_search(self, *, from_top: bool = True) -> None:
        found = searched(self.everything, self.search)
        if self.order:
            found.sort(key=ORDERS[self.order])
        self.show(found[::-1] if self.backwards else found, from_top=from_top)

    def on_data_table_header_selected(self, event: DataTable.HeaderSelected) -> None:
        order = [*ORDERS, "name"][event.column_index]
        self.sort_by(order, backwards=order == self.order and not self.backwards)

    def _columns(self, room: int) -> list[Column[DatasetSummary]]:
        roomy, titled = room >= _ROOMY, room >= _TITLED
        uses: dict[Use, str] = HEADINGS if roomy else {**HEADINGS, "online-service": "API"}
        columns: list[Column[DatasetSummary]] = [
            Column("Dataset", 26 if titled else 16, self._named, grows=0 if titled else 1),
            Column("State", 10 if roomy else 9, lambda one: coloured(one.state)),
            Column("Access", 13 if roomy else 8, lambda one: _access(one, roomy)),
            Column("Rows", 12 if roomy else 6, lambda one: _rows(one.distinct_rows, roomy), right=True),
            Column("Size", 10 if roomy else 9, lambda one: size(one.bytes) if one.bytes else "", right=True),
            Column(" Verified" if roomy else "Verified", 13 if roomy else 9, partial(self._verified, roomy)),
            *(Column(name, len(name) + 1, partial(_answer, use)) for use, name in uses.items()),
        ]
        if self.order:
            place, arrow = list(ORDERS).index(self.order), "▴" if self.backwards else "▾"
            heading = columns[place].heading[: columns[place].width - 2] + arrow
            columns[place] = replace(columns[place], heading=heading)
        if titled:
            columns.append(Column(" Title", 10, lambda one: styled(f" {one.title}", "dim"), grows=1))
        return columns

    def _named(self, one: DatasetSummary) -> Text:
        mark = styled("! ", "bold yellow") if one.attention else None
        return line(mark, one.unambiguous_name)

    def _verified(self, roomy: bool, one: DatasetSummary) -> Text:
        if one.verified_at:
            return line(" " if roomy else "", ago(one.verified_at, self._today()))
        # Checked as it came in, and not since.
        return styled((" on arrival" if roomy else "arrival") if one.state == "verified" else "", "dim")


def _access(one: DatasetSummary, roomy: bool) -> Text:
    return styled(one.access if roomy else _SHORT_ACCESS.get(one.access, one.access))


def _rows(count: int | None, roomy: bool) -> str:
    if roomy or count is None or count < 10_000:
        return figure(count)
    amount, unit = size(count).split()
    return f"{float(amount):.{0 if float(amount) >= 100 else 1}f}{unit[0]}"


def _answer(use: Use, one: DatasetSummary) -> Text:
    return answer(one.verdicts[use])

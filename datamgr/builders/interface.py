"""What a builder is given, and what it gives back."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datamgr.catalog.tables import Layout, Setting
from datamgr.errors import UsageError
from datamgr.progress import Progress

if TYPE_CHECKING:
    from datamgr.formats import Location

Row = dict[str, Any]


@dataclass(frozen=True)
class Input:
    file: "Location"
    layout: Layout

    @property
    def name(self) -> str:
        """For a message."""
        return self.file.name if isinstance(self.file, Path) else self.file[0].name


@dataclass
class BuildContext:
    """One run of a builder: its inputs and settings, and the rows that it has flagged."""

    inputs: Mapping[str, Input]
    settings: Mapping[str, Setting]
    progress: Progress = field(default_factory=Progress)
    oddities: dict[str, list[int]] = field(default_factory=dict)

    def flag(self, kind: str, row: int) -> None:
        """Record a row, numbered from 1, as odd. It is still written."""
        self.oddities.setdefault(kind, []).append(row)

    def column(self, setting: str, default: str) -> str:
        value = self.settings.get(setting, default)
        if not isinstance(value, str):
            raise UsageError(f"`settings.{setting}` must name one column, not a list or a number.")
        return value


@dataclass(frozen=True)
class Builder:
    name: str
    version: int  # raise it whenever the same inputs would give other bytes
    needs: tuple[str, ...]  # inputs that it cannot do without
    rows: Callable[[BuildContext], Iterator[Row]]
    takes: tuple[str, ...] = ()  # optional inputs
    settings: tuple[str, ...] = ()  # the names that it knows

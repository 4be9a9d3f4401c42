"""Tables: where a set of rows lies, and how it is read."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from datamgr.catalog import globs
from datamgr.catalog.base import AnyCase, Name, RelativePath, Strict

Format = Annotated[
    Literal[
        "csv", "tsv", "json", "json-array", "json-keyed", "json-columns", "json-object", "jsonl",
        "xml", "xlsx", "xls", "parquet", "arrow", "xpt", "sas7bdat", "dta", "sav", "rdata", "lines", "files",
    ],
    AnyCase,
]  # fmt: skip
Quoting = Literal["none", "double", "backslash"]
FilterValue = str | bool | int | float
NonEmpty = Annotated[str, Field(min_length=1)]


class Layout(Strict):
    """How to read rows from a file. Whatever is not set follows from the file's name."""

    format: Format | None = None
    member: str | None = None  # in an archive: its path, the end of its path, or a glob
    sheet: Annotated[int, Field(ge=1)] | str | None = None  # a position from 1, or a name
    header: bool = True
    columns: list[str] = []  # expected; with no header, the names to give
    row_element: str | Annotated[list[NonEmpty], Field(min_length=1)] | None = None
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    encoding: str = "utf-8-sig"
    quoting: Annotated[Quoting, AnyCase] | None = None
    header_row: Annotated[int, Field(ge=1)] | None = None  # where the file leaves that in doubt
    row_names: bool | None = None  # the header has no name for the first column, as R writes it
    skip_rows: Annotated[int, Field(ge=0)] | None = None  # below the header
    comment: str | None = None  # what begins a line that is no row
    missing: list[str] | None = None  # cells that `datamgr.table` makes null
    decimal: Literal[".", ","] | None = None
    rows_at: NonEmpty | None = None  # keys, joined by dots
    where: dict[str, FilterValue | Annotated[list[FilterValue], Field(min_length=1)]] = {}
    aligned: dict[str, NonEmpty] = {}  # column = the file that has a line for each row
    path_column: NonEmpty | None = None  # a column to add, with the path that each row comes from

    @model_validator(mode="after")
    def _check_keys_agree(self) -> Self:
        if self.aligned and self.format not in (None, "lines"):
            raise ValueError('`aligned` joins files by line, so `format` can only be "lines"')
        if self.header_row and not self.header:
            raise ValueError("`header_row` contradicts `header = false`")
        if self.rows_at and self.format not in (None, "json", "json-array", "jsonl"):
            raise ValueError('`rows_at` says where the rows are, so `format` can only be "json" or "jsonl"')
        return self


# Most files are read this way, and a dataset can have hundreds of thousands, so they share it.
PLAIN_LAYOUT = Layout()


class Marks(Strict):
    """What a table is for, what `scan` looks for in it, and how `datamgr.table` types it."""

    evaluation_only: bool = False
    id_column: str | list[str] | None = None  # with several, the first tells rows apart
    text_columns: list[str] = []  # none means all
    types: dict[str, NonEmpty] = {}  # column = Arrow's name for a type

    @property
    def id_columns(self) -> list[str]:
        return [self.id_column] if isinstance(self.id_column, str) else self.id_column or []


class Table(Marks, Layout):
    name: str
    file: RelativePath  # its path, the end of its path, or a glob
    optional: bool = False  # the release is not known to have it


class MirrorTable(Table):
    """A table of the official copy, as a mirror lays it out."""

    fields: dict[str, str] = {}  # official column = mirror column
    option_fields: list[str] = []  # official columns that hold lettered options


Setting = str | int | bool | list[str]


class Build(Marks):
    """A table that a builder derives from others."""

    name: Name
    builder: Name
    inputs: dict[str, str]  # the builder's name for an input = "TABLE", or "PARENT:TABLE"
    settings: dict[str, Setting] = {}
    settings_at: dict[str, dict[str, Setting]] = {}  # what differs, by source id
    file: RelativePath | None = None

    @property
    def path(self) -> str:
        return f"built/{self.file or self.name + '.jsonl'}"

    @property
    def drawn_from(self) -> set[str]:
        """The inputs whose rows it holds, so not one that only lists rows to leave out."""
        return {name for role, name in self.inputs.items() if role != "without" or not self.left_out}

    @property
    def left_out(self) -> str | None:
        """The input whose rows this table is made without."""
        return self.inputs.get("without") if self.builder == "exclude" else None

    def at(self, source_id: str) -> "Build":
        differing = self.settings_at.get(source_id)
        return self.model_copy(update={"settings": self.settings | differing}) if differing else self


def find_path(wanted: str, paths: list[str]) -> list[str]:
    """The paths that `wanted` names: itself, else all that end with it in any letter case, else as a glob."""
    if wanted in paths:
        return [wanted]
    return _ending_with(wanted, paths) or (globs.matches(wanted, paths) if globs.is_glob(wanted) else [])


def spans(wanted: str, found: Iterable[str]) -> bool:
    """Whether `find_path` took it as a glob, whose matches are one table. A real name may have brackets."""
    return globs.is_glob(wanted) and not _ending_with(wanted, found)


def _ending_with(wanted: str, paths: Iterable[str]) -> list[str]:
    ending = "/" + wanted.lower()
    return [path for path in paths if f"/{path.lower()}".endswith(ending)]

"""Tables: where a set of rows lies, and how it is read."""

from typing import Annotated, Literal

from pydantic import Field

from datamgr.catalog.base import AnyCase, Name, RelativePath, Strict

Format = Annotated[
    Literal[
        "csv", "tsv", "json", "json-array", "json-keyed", "json-columns", "jsonl", "xml", "xlsx", "parquet"
    ],
    AnyCase,
]


class Layout(Strict):
    """How to read rows from a file. What is left unsaid follows from the file's name."""

    format: Format | None = None
    member: str | None = None  # in a zip: its path, or the end of its path
    sheet: Annotated[int, Field(ge=1)] | str | None = None  # a position from 1, or a name
    header: bool = True
    columns: list[str] = Field(default_factory=list)  # expected; with no header, the names to give
    row_element: str | None = None
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    encoding: str = "utf-8-sig"


# Most files are read this way, and a dataset can have hundreds of thousands, so they share it.
PLAIN_LAYOUT = Layout()


class Marks(Strict):
    """What a table is for, and what `scan` looks for in it."""

    evaluation_only: bool = False
    id_column: str | list[str] | None = None  # with several, the first tells rows apart
    text_columns: list[str] = Field(default_factory=list)  # none means all

    @property
    def id_columns(self) -> list[str]:
        return [self.id_column] if isinstance(self.id_column, str) else self.id_column or []


class Table(Marks, Layout):
    name: str
    file: RelativePath  # its path, or the end of its path
    optional: bool = False  # the release is not known to have it


class MirrorTable(Table):
    """A table of the official copy, as a mirror lays it out."""

    fields: dict[str, str] = Field(default_factory=dict)  # official column = mirror column
    option_fields: list[str] = Field(default_factory=list)  # official columns that hold lettered options


class Build(Marks):
    """A table that a builder derives from others."""

    name: Name
    builder: Name
    inputs: dict[str, str]  # the builder's name for an input = "TABLE", or "PARENT:TABLE"
    settings: dict[str, str | list[str]] = Field(default_factory=dict)
    file: RelativePath | None = None

    @property
    def path(self) -> str:
        return f"built/{self.file or self.name + '.jsonl'}"


def find_path(wanted: str, paths: list[str]) -> list[str]:
    """The paths that `wanted` names: itself if present, else all that end with it, in any letter case."""
    if wanted in paths:
        return [wanted]
    ending = "/" + wanted.lower()
    return [path for path in paths if f"/{path.lower()}".endswith(ending)]

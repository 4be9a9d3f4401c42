"""A recipe: how to get one version of one dataset. It is data, and never runs code."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from datamgr.catalog.base import Name, Strict
from datamgr.catalog.jama import Journal
from datamgr.catalog.origins import SourceSpec
from datamgr.catalog.step import Step
from datamgr.catalog.tables import Build, Table


class Citation(Strict):
    key: Name
    kind: Literal["article", "inproceedings", "misc"] = "misc"
    authors: list[str]  # end with "others" where the list is cut
    title: str
    year: int | None = None
    venue: str | None = None
    volume: str | None = None
    number: str | None = None
    pages: str | None = None
    version: str | None = None
    doi: str | None = None
    arxiv: str | None = None


class Parent(Strict):
    """A dataset that this one derives from. It passes on its terms and citations."""

    name: Name
    version: Name | None = None
    needs: list[str] = []  # its files that must be held as well

    @property
    def ref(self) -> str:
        return f"{self.name}@{self.version}" if self.version else self.name


class Stated(Strict):
    """What the source said when `add` asked it. The recipe's terms and parents were read from this."""

    by: str
    on: Annotated[date, Field(strict=False)]
    licence: str | None = None
    version: str | None = None
    access: str | None = None
    parents: list[str] = []


class Recipe(Strict):
    format_version: Literal[1] = 1
    name: Name
    version: Name = "1"
    title: str = ""
    description: str = ""
    homepage: str | None = None
    terms: Name
    notes: list[str] = []
    evaluation_only: bool = False
    parents: list[Parent] = []
    origin: list[str] = []  # what it was drawn from, whose terms do not pass to it
    stated: Stated | None = None
    default_include: list[str] = []  # the part that comes when none is named
    sources: Annotated[list[SourceSpec], Field(min_length=1)]
    tables: list[Table] = []
    journal: Journal | None = None
    builds: list[Build] = []
    citations: list[Citation] = []
    step: Step | None = None  # of a rebuildable output: `lock` passes it on, and nothing runs it from here

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        refuse_repeats("sources", (source.id for source in self.sources))
        refuse_repeats("tables and builds", (table.name for table in self.all_tables))
        if sum(source.role == "official" for source in self.sources) != 1:
            raise ValueError('sources: exactly one must have role = "official"; give each mirror its role')
        for build in self.builds:
            if unknown := build.settings_at.keys() - {source.id for source in self.sources}:
                raise ValueError(f"builds: `settings_at` names {min(unknown)!r}, which is no source's id")
        for source in self.sources:
            names = [file.stored_as for file in source.named_files]
            refuse_repeats("files (set `path` to tell them apart)", names)
            paths = {name.lower() for name in names}
            if both := paths & {path[: slash.start()] for path in paths for slash in re.finditer("/", path)}:
                raise ValueError(f"files: {min(both)!r} is both a file and a folder")
        return self

    @property
    def ref(self) -> str:
        return f"{self.name}@{self.version}"

    @property
    def official(self) -> SourceSpec:
        return next(source for source in self.sources if source.role == "official")

    @property
    def sha256(self) -> str:
        """Of the meaning, so that comments and layout do not count."""
        meaning = self.model_dump(mode="json", exclude_defaults=True)
        return hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()

    @property
    def may_be_made(self) -> bool:
        """Whether a run's output may take its name. One from a lock file names no folder."""
        return bool(self.step) or (self.official.kind == "local" and not self.official.local_folder)

    @property
    def all_tables(self) -> list[Table | Build]:
        return [*self.tables, *self.builds]

    @property
    def licence_files(self) -> set[str]:
        return {file.stored_as for source in self.sources for file in source.named_files if file.licence}

    @property
    def partly_evaluation(self) -> dict[str, str]:
        """For each table that has test rows among its others, the built table that leaves them out."""
        tested = self.with_derived(table.name for table in self.all_tables if table.evaluation_only)
        cleaning = [build for build in self.builds if build.left_out in tested]
        return {table: build.name for build in cleaning for table in build.drawn_from}

    def with_derived(self, tables: Iterable[str]) -> list[str]:
        """These tables, once each, and every table that is built from them."""
        derived = list(dict.fromkeys(tables))
        for build in self.builds:
            if build.name not in derived and build.drawn_from & set(derived):
                derived.append(build.name)
        return derived

    def without_secrets(self) -> Self:
        return self.model_copy(update={"sources": [source.without_secrets() for source in self.sources]})

    def tables_at(self, source: SourceSpec) -> list[Table]:
        return list(source.tables or self.tables)


def refuse_repeats(what: str, names: Iterable[str], fold: Callable[[str], str] = str.lower) -> None:
    # Letter case does not tell two files apart on macOS or Windows.
    for name, count in Counter(map(fold, names)).items():
        if count > 1:
            raise ValueError(f"{what}: {name!r} is used more than once")


_TEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_TEX |= {"{": r"\textbraceleft{}", "}": r"\textbraceright{}"} | {mark: f"\\{mark}" for mark in "&%$#_"}
_VENUE_FIELD = {"article": "journal", "inproceedings": "booktitle", "misc": "howpublished"}


def as_bibtex(work: Citation) -> str:
    fields = {
        "author": " and ".join(map(_escaped, work.authors)),
        "title": f"{{{_escaped(work.title)}}}",  # the inner braces keep its capitals
        _VENUE_FIELD[work.kind]: _escaped(work.venue),
        "year": _escaped(work.year),
        "volume": _escaped(work.volume),
        "number": _escaped(work.number),
        "pages": re.sub("-+", "--", _escaped(work.pages)),
        "note": work.version and f"Version {_escaped(work.version)}",
        "doi": work.doi and re.sub(r"[{}\\\s]", "", work.doi),
        "eprint": _escaped(work.arxiv),
        "archiveprefix": work.arxiv and "arXiv",
    }
    lines = [f"  {name} = {{{value}}}," for name, value in fields.items() if value]
    return "\n".join([f"@{work.kind}{{{work.key},", *lines, "}"])


def as_text(work: Citation) -> str:
    volume = work.volume and work.volume + (f"({work.number})" if work.number else "")
    parts = [
        ", ".join(work.authors).replace(", others", " et al"),
        work.title + (f" (version {work.version})" if work.version else ""),
        ", ".join(map(str, filter(None, [work.venue, volume, work.pages, work.year]))),
        work.arxiv and f"arXiv:{work.arxiv}",
    ]
    sentences = " ".join(f"{part.rstrip('.')}." for part in parts if part)
    return sentences + (f" https://doi.org/{work.doi}" if work.doi else "")


def _escaped(value: object) -> str:
    return "".join(_TEX.get(character, character) for character in " ".join(str(value or "").split()))

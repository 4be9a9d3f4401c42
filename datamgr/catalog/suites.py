"""Suites: named lists of shipped datasets, such as the members of one benchmark."""

from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import Literal

from pydantic import computed_field

from datamgr.catalog.base import Name, Result, Strict
from datamgr.catalog.catalog import shipped_catalog
from datamgr.catalog.reading import read_model
from datamgr.catalog.suggestions import suggest
from datamgr.errors import UsageError


class MissingMember(Strict):
    name: str
    reason: str


class Suite(Strict):
    format_version: Literal[1] = 1
    id: Name
    title: str
    members: list[str]  # NAME or NAME@VERSION
    notes: list[str] = []
    lacks: list[MissingMember] = []  # members that have no recipe

    @property
    def refs(self) -> list[str]:
        """With their versions, so that a user's own dataset of the same name is never taken for one."""
        return [shipped_catalog().recipe(member).ref for member in self.members]


def suite_files() -> dict[str, Path]:
    folder = Path(import_module("datamgr.recipes").__path__[0], "suites")
    return {file.stem: file for file in sorted(folder.glob("*.toml"))}


def read_suite(suite_id: str) -> Suite:
    files = suite_files()
    if file := files.get(suite_id.strip().lower()):
        return read_model(Suite, file)
    raise UsageError(f"There is no suite called {suite_id!r}.{suggest(suite_id, files)}")


class SuiteStanding(Result):
    id: str
    title: str
    members: list[str]  # NAME@VERSION of those that have a recipe
    held: list[str]
    lacks: list[MissingMember]  # every other member, with or without a recipe
    notes: list[str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def complete(self) -> bool:
        return not self.lacks


def suite_standing(suite: Suite, whole: Collection[str]) -> SuiteStanding:
    """`whole` are the refs that are held, sound, and with all that a plain fetch takes."""
    refs = suite.refs
    names = [ref.partition("@")[0] for ref in refs if ref not in whole]
    absent = [MissingMember(name=name, reason="not held in full") for name in names]
    unshipped = [MissingMember(name=one.name, reason=f"no recipe: {one.reason}") for one in suite.lacks]
    return SuiteStanding(
        id=suite.id,
        title=suite.title,
        members=refs,
        held=[ref for ref in refs if ref in whole],
        lacks=absent + unshipped,
        notes=suite.notes,
    )

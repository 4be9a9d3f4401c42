"""The builders that a recipe can name. A recipe never brings code of its own."""

from importlib import import_module

from datamgr.builders.interface import Builder
from datamgr.catalog.suggestions import suggest
from datamgr.errors import UsageError

NAMES = ("archehr-qa", "ehrnoteqa", "exclude", "join", "lookup", "multiple-choice")


def get_builder(name: str) -> Builder:
    if name not in NAMES:
        raise UsageError(f"There is no builder called {name!r}.{suggest(name, NAMES)}")
    builder: Builder = import_module(f"datamgr.builders.{name.replace('-', '_')}").BUILDER
    return builder

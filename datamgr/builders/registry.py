"""The builders that a recipe can name. A recipe never brings code of its own."""

from pkgutil import resolve_name

from datamgr.builders.interface import Builder
from datamgr.catalog.suggestions import suggest
from datamgr.errors import UsageError

_BUILDERS = {  # named, because importing one loads the readers
    "archehr-qa": "archehr_qa:BUILDER",
    "ehrnoteqa": "ehrnoteqa:BUILDER",
    "exclude": "join:EXCLUDE",
    "join": "join:JOIN",
    "lookup": "join:LOOKUP",
    "multiple-choice": "multiple_choice:BUILDER",
}
NAMES = tuple(_BUILDERS)


def get_builder(name: str) -> Builder:
    if name not in NAMES:
        raise UsageError(f"There is no builder called {name!r}.{suggest(name, NAMES)}")
    builder: Builder = resolve_name(f"datamgr.builders.{_BUILDERS[name]}")
    return builder

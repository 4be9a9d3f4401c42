"""How much of a suite is held."""

from collections.abc import Collection

from pydantic import computed_field

from datamgr.catalog.base import Result
from datamgr.catalog.suites import Lack, Suite


class SuiteStanding(Result):
    id: str
    title: str
    members: list[str]  # NAME@VERSION of those that have a recipe
    held: list[str]
    lacks: list[Lack]  # every other member, with or without a recipe
    notes: list[str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def complete(self) -> bool:
        return not self.lacks


def suite_standing(suite: Suite, whole: Collection[str]) -> SuiteStanding:
    """`whole` are the refs that are held, sound, and with all that a plain fetch takes."""
    refs = suite.refs
    absent = [Lack(name=ref.partition("@")[0], reason="not held in full") for ref in refs if ref not in whole]
    unshipped = [Lack(name=one.name, reason=f"no recipe: {one.reason}") for one in suite.lacks]
    return SuiteStanding(
        id=suite.id,
        title=suite.title,
        members=refs,
        held=[ref for ref in refs if ref in whole],
        lacks=absent + unshipped,
        notes=suite.notes,
    )

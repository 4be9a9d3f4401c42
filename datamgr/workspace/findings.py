"""Something that a check found."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Self

from datamgr.catalog.base import Result
from datamgr.workspace.dataset import Dataset

_MOST_LOGGED = 20


class Finding(Result):
    dataset: str | None  # None where it concerns the store
    version: str | None = None
    kind: str
    path: str | None = None
    message: str

    @classmethod
    def about(cls, dataset: Dataset, kind: str, message: str, path: str | None = None) -> Self:
        return cls(
            dataset=dataset.name, version=dataset.recipe.version, kind=kind, path=path, message=message
        )

    @property
    def sentence(self) -> str:
        return ": ".join(filter(None, [self.dataset, self.path, self.message]))


def by_kind(findings: Iterable[Finding]) -> dict[str, int]:
    return dict(Counter(finding.kind for finding in findings))


def tally(findings: Iterable[Finding]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in by_kind(findings).items())


def for_the_log(dataset: Dataset, findings: Sequence[Finding]) -> list[dict[str, Any]]:
    fields = {"kind"} if dataset.names_are_sensitive else {"kind", "path"}
    return [finding.model_dump(include=fields) for finding in findings[:_MOST_LOGGED]]

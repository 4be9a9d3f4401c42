"""Something that a check found."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

from datamgr.catalog.base import Result
from datamgr.dataset import Dataset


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

"""Sources that datamgr does not download from."""

import os
from typing import Any, Literal, Self

from datamgr.catalog.addresses import Address, redact
from datamgr.catalog.base import RelativePath
from datamgr.catalog.origins.base import BaseSource


class LocalSource(BaseSource):
    kind: Literal["local"]
    folder: str = ""  # none where the recipe came from a lock file: `adopt` then names it

    downloads = False
    lists_files = False

    @classmethod
    def from_link(cls, text: str) -> dict[str, Any] | None:
        path = os.path.expanduser(text)
        return {"folder": os.path.abspath(path)} if "://" not in text and os.path.exists(path) else None

    @property
    def address(self) -> str:
        return self.folder or "a copy that you adopt"

    @property
    def local_folder(self) -> str:
        return self.folder


class ManualSource(BaseSource):
    """Data that each person applies for and downloads, and then adopts."""

    kind: Literal["manual"]
    url: Address  # where to apply
    instructions: str = ""
    files: list[RelativePath] = []  # what to download, as far as is known

    downloads = False
    lists_files = False

    @property
    def address(self) -> str:
        return redact(self.url)

    @property
    def public_address(self) -> str:
        return self.address

    @property
    def can_be_published(self) -> bool:
        return True

    @property
    def by_hand(self) -> str:
        steps, names = [f"Apply at {self.address}", self.instructions], ", ".join(self.files)
        return "\n".join(filter(None, [*steps, f"Download {names}." if names else ""]))

    def without_secrets(self) -> Self:
        return self.model_copy(update={"url": self.address})

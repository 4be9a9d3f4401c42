"""Files at web addresses, Google Drive's among them."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import Field

from datamgr.catalog.addresses import DRIVE_ID, Address, drive_id, is_signed, masked, redact
from datamgr.catalog.base import RelativePath, Sha256, Strict
from datamgr.catalog.origins.base import BaseSource, PicksFiles, UrlFile


class LinkedFile(Strict):
    url: Address
    path: RelativePath | None = None  # or else the name that its server gives
    licence: bool = False
    sha256: Sha256 | None = None  # a pin file goes by path, which is not yet known


class Addresses(BaseSource):
    if TYPE_CHECKING:

        @property
        def files(self) -> Sequence[UrlFile | LinkedFile]: ...

    @property
    def address(self) -> str:
        return redact(self.files[0].url)

    @property
    def link(self) -> str:
        return self.files[0].url if drive_id(self.files[0].url) else self.address

    def without_secrets(self) -> Self:
        files = [file.model_copy(update={"url": redact(file.url)}) for file in self.files]
        return self.model_copy(update={"files": files})

    @property
    def can_be_published(self) -> bool:
        return not any(is_signed(file.url) and not drive_id(file.url) for file in self.files)

    @property
    def grants_access(self) -> bool:
        return any(drive_id(file.url) for file in self.files)


class UrlSource(Addresses):
    kind: Literal["url"]
    files: Annotated[list[UrlFile], Field(min_length=1)]

    lists_files = False

    @property
    def named_files(self) -> list[UrlFile]:
        return self.files


class LinksSource(Addresses):
    """Addresses that do not end in a file's name, so that their servers must be asked for it."""

    kind: Literal["links"]
    files: Annotated[list[LinkedFile], Field(min_length=1)]

    def addresses(self) -> Iterator[tuple[str, str | None]]:
        return ((file.url, file.path) for file in self.files if not file.licence)

    @property
    def stated_hashes(self) -> list[str]:
        return [file.sha256 for file in self.files if file.sha256]


class DriveFolderSource(PicksFiles):
    kind: Literal["drive-folder"]
    folder: Annotated[str, Field(pattern=f"^{DRIVE_ID}$")]
    resource_key: Annotated[str, Field(pattern=r"^[\w-]+$")] | None = None
    files: list[str] = []

    @classmethod
    def from_link(cls, text: str) -> dict[str, Any] | None:
        folder = drive_id(text) if re.search(r"/folders/|folderview\?", text) else None
        if folder is None:
            return None
        key = dict(parse_qsl(urlsplit(text).query)).get("resourcekey")
        return {"folder": folder} | ({"resource_key": key} if key else {})

    @property
    def link(self) -> str:
        return f"https://drive.google.com/drive/folders/{self.folder}"

    @property
    def address(self) -> str:
        return redact(self.link)

    @property
    def place(self) -> str:
        return f"drive:{masked(self.folder)}"

    def without_secrets(self) -> Self:
        return self.model_copy(update={"folder": masked(self.folder), "resource_key": None})

    @property
    def grants_access(self) -> bool:
        return True

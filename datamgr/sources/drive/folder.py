"""A shared folder on Google Drive, read from its embeddable view. Drive lists no sizes and no hashes."""

from collections.abc import Iterator, Sequence
from urllib.parse import urlencode

from datamgr.catalog.addresses import drive_id, is_redacted
from datamgr.catalog.origins import DriveFolderSource
from datamgr.errors import TransferError, UsageError
from datamgr.sources.answers import get
from datamgr.sources.drive.auth import (
    CAPTIONS,
    EXPORTS,
    ORIGIN,
    DriveAccess,
    download_address,
    native_kind,
    refusal_on,
)
from datamgr.sources.interface import Listing, RemoteFile, Source
from datamgr.sources.names import chosen_files, safe_name

MOST_FOLDERS = 1000


class DriveFolder(Source):
    _spec: DriveFolderSource
    access = DriveAccess()

    def listing(self) -> Listing:
        if is_redacted(self._spec.link):
            raise UsageError("Its Drive link is kept only in a recipe. Give it one with `datamgr add`.")
        notes = ["Drive gives no count of a folder's files, so nothing proves that its list is whole."]
        files = sorted(self._walk(self._spec, "", set(), notes), key=lambda file: (file.path, file.url))
        where = f"The Drive folder {self._spec.address}"
        return Listing(chosen_files(files, self._spec.files, where), notes=notes)

    def sizes(self, files: Sequence[RemoteFile]) -> list[RemoteFile]:
        return list(files)  # each request counts against the files' quota

    def _walk(
        self, folder: DriveFolderSource, prefix: str, seen: set[str], notes: list[str]
    ) -> Iterator[RemoteFile]:
        from bs4 import BeautifulSoup

        seen.add(folder.folder)
        if len(seen) > MOST_FOLDERS:
            raise TransferError(f"{self._spec.address} has more than {MOST_FOLDERS:,} folders. Link to one.")
        query = {"id": folder.folder} | ({"resourcekey": folder.resource_key} if folder.resource_key else {})
        url = f"{ORIGIN}/embeddedfolderview?{urlencode(query)}"
        page = BeautifulSoup(get(self._client, url, self.access).text, "lxml")
        if page.select_one(CAPTIONS):  # or else it would pass for an empty folder
            raise refusal_on(page, url)
        for anchor in page.select("a[href]"):
            link, path = str(anchor["href"]), prefix + safe_name(anchor.get_text(strip=True))
            if keys := DriveFolderSource.from_link(link):
                child = folder.model_copy(update={"resource_key": None, **keys})
                yield from () if child.folder in seen else self._walk(child, f"{path}/", seen, notes)
            elif kind := native_kind(link):
                suffix = f".{EXPORTS[kind]}"
                yield RemoteFile(path.removesuffix(suffix) + suffix, download_address(link))
            elif "/file/" in link and drive_id(link):
                yield RemoteFile(path, download_address(link))
            elif drive_id(link):
                notes.append(f"{path} is a kind of Drive item that cannot be downloaded, and was left out.")

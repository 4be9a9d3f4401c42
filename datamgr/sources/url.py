"""Files at plain web addresses, and behind links that only their servers can name."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import urlsplit

from datamgr.catalog.addresses import base_name, drive_id, is_redacted
from datamgr.catalog.origins import BaseSource
from datamgr.catalog.origins.web import LinksSource
from datamgr.errors import GoneError, TransferError
from datamgr.sources.answers import ZENODO, RawAccess, ZenodoAccess
from datamgr.sources.drive import ORIGIN, DriveAccess, download_address
from datamgr.sources.generated import repack
from datamgr.sources.interface import SIZE_REQUESTS_AT_ONCE, Credential, Listing, News, RemoteFile, Source
from datamgr.sources.names import attachment_name, safe_name, with_unique_paths
from datamgr.store.files import FileRole
from datamgr.transfer import Access, Client
from datamgr.transfer.auth import Repacker
from datamgr.transfer.client import Peek, peek

_AT_A_COMMIT = re.compile(r"(?<=^https://raw\.githubusercontent\.com/)([^/]+/[^/]+)/[0-9a-f]{40}/")
# The site's own download button is for browsers; its API documents the other address.
_FIGSHARE_BUTTON = re.compile(r"^https://(?:[\w-]+\.)*figshare\.com/ndownloader/(?=files/)")
_OSF_PAGE = re.compile(r"(?<=^https://osf\.io/)([a-z0-9]{5})/?(?=\?|$)")
_DROPBOX_PAGE = re.compile(r"https://(www\.)?dropbox\.com/(s|sh|scl)/(?!.*[?&](dl|raw)=1)")


def direct(url: str) -> str:
    """Where the bytes are, for a link that opens a page."""
    if _DROPBOX_PAGE.match(url) and not is_redacted(url):
        parts = urlsplit(url)
        kept = [field for field in parts.query.split("&") if field not in ("", "dl=0")]
        return parts._replace(query="&".join([*kept, "dl=1"])).geturl()
    url = _OSF_PAGE.sub(r"\1/download", url)
    return download_address(_FIGSHARE_BUTTON.sub("https://ndownloader.figshare.com/", url))


def named_files(spec: BaseSource) -> list[RemoteFile]:
    return [
        RemoteFile(f.stored_as, direct(f.url), git_sha1=f.git_sha1, md5=f.md5, role=_role(f.licence))
        for f in spec.named_files
    ]


def _role(is_licence: bool) -> FileRole:
    return "licence" if is_licence else "data"


class _WebAccess(DriveAccess):
    def __init__(self, generated: set[str]) -> None:
        super().__init__(ORIGIN)
        self._generated = generated

    def repacker(self, url: str) -> Repacker | None:
        return repack if url in self._generated else None


class Urls(Source):
    def __init__(self, spec: BaseSource, client: Client, credential: Credential) -> None:
        super().__init__(spec, client, credential)
        self._generated = {file.url for file in spec.named_files if file.generated}
        if self._generated or spec.grants_access:
            self.access = _WebAccess(self._generated)
        self._hosts = (RawAccess(self), ZenodoAccess(ZENODO))

    def access_for(self, url: str) -> Access | None:
        hosts = (access for access in self._hosts if url.startswith(f"{access.origin}/"))
        return self.access if url in self._generated else next(hosts, self.access)

    def listing(self) -> Listing:
        return Listing(named_files(self._spec))

    def news(self, revision: str | None) -> News:
        listed = self.listing().files
        with ThreadPoolExecutor(SIZE_REQUESTS_AT_ONCE) as pool:
            files = list(pool.map(self._as_it_is_now, listed))
            pinned = [file for file in files if file.role == "data" and _AT_A_COMMIT.search(file.url)]
            newer = any(pool.map(self._differs_on_default_branch, pinned))
        if pinned and not newer:
            return News(files, unchecked=["a newer commit was looked for by the files' sizes alone"])
        return News(files, "HEAD" if newer else None, newer)

    def _as_it_is_now(self, file: RemoteFile) -> RemoteFile:
        if is_redacted(file.url):
            raise TransferError("Its address is signed, and only a recipe keeps that.")
        found = self._peek(file.url)
        if found.is_page and not found.disposition and not re.search(r"(?i)\.[sx]?html?$", file.path):
            raise TransferError(f"{self._client.describe(file.url)} now answers with a web page.")
        size = None if file.url in self._generated else found.size
        return RemoteFile(file.path, file.url, size, role=file.role)  # the recipe's hashes are no news

    def _differs_on_default_branch(self, file: RemoteFile) -> bool:
        try:
            size = self._peek(_AT_A_COMMIT.sub(r"\1/HEAD/", file.url)).size
        except GoneError:
            return False
        return None not in (size, file.bytes) and size != file.bytes

    def _peek(self, url: str) -> Peek:
        return peek(self._client, url, self.access_for(url), head=not drive_id(url))

    def _size(self, file: RemoteFile) -> tuple[str, int | None]:
        # Drive counts each request against the file's quota, and a repacked archive has another size.
        return (file.path, None) if drive_id(file.url) or file.url in self._generated else super()._size(file)


class Links(Urls):
    _spec: LinksSource

    def listing(self) -> Listing:
        files = []
        for file in self._spec.files:
            listed = RemoteFile(
                file.path or "", direct(file.url), None, file.sha256, role=_role(file.licence)
            )
            files.append(listed if file.path else self._named_by_its_server(listed))
        return Listing(with_unique_paths(files))

    def _named_by_its_server(self, file: RemoteFile) -> RemoteFile:
        if is_redacted(file.url):
            return replace(file, path="a file")
        found = peek(self._client, file.url, self.access_for(file.url), head=False)
        # Without the header, a redirect often ends at the file's own name.
        names = [name for url in (found.url, file.url) if "." in (name := base_name(url))]
        name = attachment_name(found.disposition) or safe_name(next(iter(names), base_name(file.url)))
        return replace(file, path=name, bytes=found.size)

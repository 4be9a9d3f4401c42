"""Files and folders on Google Drive, and the pages that Drive sends in their place."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlencode, urlsplit

from datamgr.catalog.addresses import drive_id, is_redacted, redact
from datamgr.catalog.origins.web import DriveFolderSource
from datamgr.errors import AccessDeniedError, DatamgrError, Requirement, TransferError, UsageError
from datamgr.sources.answers import get
from datamgr.sources.interface import Listing, RemoteFile, Source
from datamgr.sources.names import chosen_files, safe_name
from datamgr.transfer import Access

if TYPE_CHECKING:
    import httpx
    from bs4 import BeautifulSoup

ORIGIN = "https://drive.google.com"
EXPORTS = {"document": "docx", "spreadsheets": "xlsx", "presentation": "pptx"}
MOST_CONFIRMATIONS = 2
# Elements, since every page's stylesheet names these classes.
CAPTIONS = "p.uc-error-caption, p.uc-error-subcaption"
MOST_FOLDERS = 1000


def native_kind(link: str) -> str | None:
    """A Google Doc, Sheet or Slides has no bytes of its own, and is exported."""
    match = re.match(rf"https?://docs\.google\.com/({'|'.join(EXPORTS)})/", link)
    return match[1] if match else None


def download_address(link: str) -> str:
    file, query = drive_id(link), dict(parse_qsl(urlsplit(link).query))
    if file is None or "/d/e/" in link:  # the latter is published to the web, and takes no export
        return link
    kept: dict[str, str] = {key: query[key] for key in ("resourcekey", "gid") if key in query}
    if kind := native_kind(link):
        kept["format"] = query.get("format", EXPORTS[kind])
        return f"https://docs.google.com/{kind}/d/{file}/export?{urlencode(kept)}"
    # `confirm` answers the notice that a file is too large for the virus scan. `/uc` would drop it.
    fields = {"id": file, "export": "download", "confirm": "t", **kept}
    return f"https://drive.usercontent.google.com/download?{urlencode(fields)}"


class DriveAccess(Access):
    """Leaves any other address alone, since one source may have both."""

    def is_interstitial(self, url: str, response: httpx.Response) -> bool:
        is_page = response.headers.get("content-type", "").lower().startswith("text/html")
        is_file = "content-disposition" in response.headers or "folderview" in url
        return response.is_success and is_page and not is_file and bool(drive_id(url))

    def next_address(self, url: str, response: httpx.Response) -> str | None:
        if drive_id(url) and response.headers.get("location", "").startswith("https://accounts.google.com/"):
            raise AccessDeniedError(
                f"Google Drive asks for a sign-in at {redact(url)}: it is private. Ask its owner to share "
                "it, or download it in a browser and use `datamgr adopt`.",
                [Requirement("private", "It is not shared with anyone who has the link")],
            )
        if not self.is_interstitial(url, response):
            return None
        from bs4 import BeautifulSoup

        page = BeautifulSoup(response.text, "lxml")
        form = page.select_one("form#download-form[action]")
        if form is None or sum(earlier.is_success for earlier in response.history) >= MOST_CONFIRMATIONS:
            raise refusal_on(page, url)
        fields = {key: value for key, value in parse_qsl(urlsplit(url).query) if key == "resourcekey"}
        fields |= {str(i["name"]): str(i.get("value", "")) for i in form.select("input[type=hidden][name]")}
        action = str(form["action"])
        return f"{action}{'&' if '?' in action else '?'}{urlencode(fields)}"


def refusal_on(page: BeautifulSoup, url: str) -> DatamgrError:
    where, words = redact(url), " ".join(one.get_text() for one in page.select(f"title, {CAPTIONS}")).lower()
    if "quota" in words or "too many users" in words:
        return TransferError(
            f"Google Drive's download quota for {where} is exceeded: too many people have fetched it lately. "
            "The block can last a day. What had arrived is kept; run this command again later."
        )
    if re.search(r"can.t download", words):
        return AccessDeniedError(
            f"The owner of {where} has disabled downloads on Google Drive. Ask them for a copy.",
            [Requirement("downloads_disabled", "Its owner has disabled downloads")],
        )
    return TransferError(
        f"Google Drive sent a web page in place of {where}. Open the link in a browser to see why."
    )


class DriveFolder(Source):
    _spec: DriveFolderSource
    access = DriveAccess(ORIGIN)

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
                if child.folder not in seen:
                    yield from self._walk(child, f"{path}/", seen, notes)
            elif kind := native_kind(link):
                suffix = f".{EXPORTS[kind]}"
                yield RemoteFile(path.removesuffix(suffix) + suffix, download_address(link))
            elif "/file/" in link and drive_id(link):
                yield RemoteFile(path, download_address(link))
            elif drive_id(link):
                notes.append(f"{path} is a kind of Drive item that cannot be downloaded, and was left out.")

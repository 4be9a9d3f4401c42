"""One version of a PhysioNet project."""

import hashlib
import posixpath
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal
from urllib.parse import quote

from datamgr.cached import cached_property
from datamgr.catalog.origins.projects import PhysioNetSource
from datamgr.errors import AccessDeniedError, GoneError, LoginNeededError, TransferError
from datamgr.sources.answers import get, get_optional
from datamgr.sources.checksums import CHECKSUMS, MOST_BYTES, ChecksumsError, parse_checksums
from datamgr.sources.interface import (
    Agreement,
    Credential,
    Listing,
    News,
    RemoteFile,
    Shortcut,
    Source,
    Statement,
    with_sizes,
)
from datamgr.sources.physionet import cloud, pages
from datamgr.sources.physionet.auth import PhysioNetAccess, check, from_environment, standing
from datamgr.sources.physionet.refusals import ORIGIN, Project, embargo
from datamgr.transfer import Client
from datamgr.transfer.client import peek

LICENCE = "LICENSE.txt"
MOST_INDEXES = 16
# An index line is about 110 bytes, and a connection gives about 45 KB/s.
LARGEST_INDEXED_FOLDER = 10_000
LARGEST_QUICK_LIST = 2**18

_STILL_WRITING = "PhysioNet writes it some time after publication; try again later."


class PhysioNet(Source):
    from_environment = staticmethod(from_environment)
    check_credential = staticmethod(check)
    account_standing = staticmethod(standing)
    access: PhysioNetAccess

    def __init__(self, spec: PhysioNetSource, client: Client, credential: Credential) -> None:
        self._project, self._client = Project(spec.slug, spec.version), client
        self._credential, self._folder_sizes = credential, Counter[str]()
        self.access = PhysioNetAccess(self._project, credential, client)

    def declared(self) -> str | None:
        name, tier = pages.licence_name(self._page, self._project.slug), pages.tier(self._page)
        if tier is None or tier == pages.OPEN or tier.removesuffix(" Access") in (name or ""):
            return name or tier
        return f"{name} ({tier.capitalize()})" if name else tier.capitalize()

    def listing(self) -> Listing:
        # The server gives the files to whoever has signed, embargo or not.
        if refusal := embargo(self._project, pages.files_section(self._page)):
            raise refusal
        files, notes = self._files()
        if not self._page:
            notes.append(f"{self._project.page} could not be read, so its tier of access is not known.")
        self._folder_sizes = Counter(posixpath.dirname(file.path) for file in files)
        if not any(file.role == "licence" for file in files):
            if self._licence:
                files.append(RemoteFile(LICENCE, self._url(LICENCE), len(self._licence), role="licence"))
            else:
                notes.append(f"{self._project} serves no {LICENCE}, so none is recorded.")
        # Public pages are read anonymously, so that nothing of the account gets into the record.
        page = get_optional(self._client, self._project.agreement)
        if not page:
            notes.append(
                f"The agreement at {self._project.agreement} could not be read, and is not recorded."
            )
        text = pages.agreement_text(page) if page else None
        return Listing(
            files,
            declared_licence=self.declared() or self._licence_title(),
            agreement=Agreement(self._project.agreement, text) if text else None,
            notes=notes,
            standing=standing(self._credential, self._client, self._project, pages.title(self._page)),
        )

    def shortcut(self, mode: Literal["auto", "pay"]) -> Shortcut:
        logged_in = bool(self.access.login.session)
        commands = pages.shell_commands(self.access.project_page() if logged_in else self._page)
        is_open = pages.tier(self._page) == pages.OPEN or not (logged_in or self._credential.token)
        return cloud.shortcut(self._client, self._project, commands, mode, is_open)

    @staticmethod
    def completed(keys: dict[str, Any], client: Client) -> dict[str, Any]:
        return {**keys, "version": keys.get("version") or _latest_version(client, keys["slug"])}

    def statement(self) -> Statement:
        return pages.statement(self._project, self._required_page())

    def news(self, revision: str | None) -> News:
        project = self._project
        latest = _latest_version(self._client, project.slug)
        newer = [*map(int, latest.split("."))] > [*map(int, project.version.split("."))]
        if "no longer available" in pages.files_section(self._required_page()):
            instead = f"Its latest version is {latest}." if newer else "It has no newer version."
            return News(None, latest, gone=f"PhysioNet has withdrawn the files of {project}. {instead}")
        try:
            size = peek(self._client, self._url(CHECKSUMS), self.access).size
        except AccessDeniedError as error:
            if isinstance(error, LoginNeededError) and self._credential != Credential() and not newer:
                raise  # a login that was refused is a failure, where having none is only a limit
            return News(None, latest, newer, ["its files are listed only to an approved account"])
        if size is None or size > LARGEST_QUICK_LIST:
            return News(None, latest, newer, ["its list of files is too long to read quickly"])
        return News(self._files()[0], latest, newer)

    def sizes(self, files: Sequence[RemoteFile]) -> list[RemoteFile]:
        wanted = Counter(posixpath.dirname(file.path) for file in files if file.bytes is None)
        indexed = [
            folder
            for folder, count in wanted.most_common()
            if count > 1 and self._folder_sizes[folder] <= LARGEST_INDEXED_FOLDER
        ]
        sizes: dict[str, int | None] = {}
        for folder in indexed[:MOST_INDEXES]:
            prefix = posixpath.join(folder, "")
            index = get_optional(self._client, self._url(prefix), self.access)
            sizes |= {prefix + name: size for name, size in pages.index_sizes(index).items()}
        return super().sizes(with_sizes(files, sizes))

    def _files(self) -> tuple[list[RemoteFile], list[str]]:
        url = self._url(CHECKSUMS)
        response = self._client.request("GET", url, access=self.access, limit=MOST_BYTES)
        data = response.content
        if response.status_code == 404 and not pages.is_site_page(data):
            raise TransferError(f"{self._project} has no {CHECKSUMS} to list its files. {_STILL_WRITING}")
        if response.status_code != 200:
            raise self._client.error_for(response, url, self.access)
        try:
            files = files_in_checksums(data, self._project.files)
        except ChecksumsError as error:
            is_page = data[:200].lstrip().startswith(b"<")
            why = "A web page arrived in its place, perhaps from a proxy." if is_page else _STILL_WRITING
            raise TransferError(f"{self._project}: {error} {why}") from None
        files.append(
            RemoteFile(CHECKSUMS, url, len(data), hashlib.sha256(data).hexdigest(), role="checksums")
        )
        cut = f"{CHECKSUMS} ends in mid-line, so its list of files may be incomplete."
        return files, [] if data.endswith(b"\n") else [cut]

    @cached_property
    def _page(self) -> bytes:
        return get_optional(self._client, self._project.page)

    def _required_page(self) -> bytes:
        gone = f"PhysioNet has no {self._project}. See {self._project.latest}"
        return get(self._client, self._project.page, gone=gone).content

    @cached_property
    def _licence(self) -> bytes:
        return get_optional(self._client, self._url(LICENCE), self.access)

    def _licence_title(self) -> str | None:
        return self._licence.decode("utf-8-sig", "replace").strip().partition("\n")[0].strip()[:200] or None

    def _url(self, path: str) -> str:
        return self._project.files + quote(path)


def _latest_version(client: Client, slug: str) -> str:
    url = f"{ORIGIN}/content/{slug}/"
    response = client.request("GET", url, follow_redirects=False)
    if response.status_code == 404:
        raise GoneError(f"PhysioNet has no project {slug}. Check the name at {url}")
    if not response.has_redirect_location:
        raise client.error_for(response, url)
    if match := pages.PROJECT_LINK.search(response.headers["location"]):
        return match[2]
    raise TransferError(f"PhysioNet did not name the latest version of {slug}. See {url}")


def files_in_checksums(data: bytes, folder: str) -> list[RemoteFile]:
    """A project's files at the address `folder`, apart from the list itself."""
    return [
        RemoteFile(path, folder + quote(path), sha256=sha256, role="licence" if path == LICENCE else "data")
        for path, sha256 in parse_checksums(data).items()
        if path != CHECKSUMS
    ]

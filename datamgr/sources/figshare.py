"""One version of a figshare article."""

import re
from collections.abc import Iterator

from pydantic import BaseModel, Field, RootModel

from datamgr.cached import cached_property
from datamgr.catalog.origins.projects import FigshareSource
from datamgr.errors import AccessDeniedError, Requirement, TransferError
from datamgr.sources.answers import Answer, at, citation, get, one_line, parse, spdx_id
from datamgr.sources.interface import Listing, News, RemoteFile, Source, Statement
from datamgr.sources.names import chosen_files, safe_path
from datamgr.sources.url import direct
from datamgr.transfer import Access

API = "https://api.figshare.com/v2"
PAGE_SIZE = 1000
MOST_PAGES = 100


class _Author(BaseModel):
    full_name: str


class _Article(BaseModel):
    version: int = Field(ge=1, lt=10**12)
    title: str = ""
    doi: str | None = None
    published_date: str | None = None
    authors: list[_Author] = Field(default_factory=list)
    licence_url: str | None = at("license.url")
    licence_name: str | None = at("license.name")
    is_embargoed: bool = False
    embargo_date: str | None = None
    download_disabled: bool = False
    folder_structure: dict[int, str] | None = None

    @property
    def licence(self) -> str | None:
        return spdx_id(self.licence_url, self.licence_name)


class _File(BaseModel):
    id: int
    name: str
    size: int | None = Field(None, ge=0)
    is_link_only: bool = False
    download_url: str = ""
    computed_md5: str | None = None
    supplied_md5: str | None = None

    @property
    def md5(self) -> str | None:
        given = (text.lower() for text in (self.computed_md5, self.supplied_md5) if text)
        return next((text for text in given if re.fullmatch(r"[0-9a-f]{32}", text)), None)


class Figshare(Source):
    _spec: FigshareSource
    access = Access(API)
    access.redirects_to_cdn = True  # by addresses that last ten seconds

    def listing(self) -> Listing:
        return self._listing(self._article)

    def statement(self) -> Statement:
        article, version = self._article, str(self._article.version)
        authors, date = [author.full_name for author in article.authors], article.published_date or ""
        return Statement(
            keys={"version": article.version},
            licence=article.licence,
            version=version,
            title=article.title,
            citation=citation("figshare", authors, article.title, date, article.doi, version),
        )

    def news(self, revision: str | None) -> News:
        latest, version = self._get(_Article, ""), revision or self._spec.version
        held = self._get(_Article, f"/versions/{version}") if version else latest
        return News(self._listing(held).files, str(latest.version), latest.version > held.version)

    @cached_property
    def _article(self) -> _Article:
        return self._get(_Article, f"/versions/{self._spec.version}" if self._spec.version else "")

    def _listing(self, article: _Article) -> Listing:
        where, listed = f"figshare's article {self._spec.article}", list(self._files(article.version))
        if article.download_disabled or (article.is_embargoed and not listed):
            until = f" until {one_line(article.embargo_date)[:10]}" if article.embargo_date else ""
            code = "downloads_disabled" if article.download_disabled else "embargo"
            text = "closed to downloads" if article.download_disabled else f"under embargo{until}"
            page = f"https://doi.org/{one_line(article.doi)}" if article.doi else self._spec.address
            raise AccessDeniedError(
                f"{where} is {text}. See {page}", [Requirement(code, f"The files are {text}", page)]
            )
        folders = article.folder_structure or {}
        files, notes = [], []
        for file in sorted(listed, key=lambda file: file.id):
            if file.is_link_only:
                notes.append(f"{one_line(file.name)} is only a link to another site, and was left out.")
            else:
                path = safe_path(f"{folders.get(file.id, '')}/{file.name}")
                files.append(RemoteFile(path, direct(file.download_url), file.size, md5=file.md5))
        chosen = chosen_files(files, self._spec.files, where)
        return Listing(chosen, revision=str(article.version), declared_licence=article.licence, notes=notes)

    def _files(self, version: int) -> Iterator[_File]:
        """The article's own `files` stops at ten."""
        for page in range(1, MOST_PAGES + 1):
            path = f"/versions/{version}/files?page={page}&page_size={PAGE_SIZE}"
            files = self._get(RootModel[list[_File]], path).root
            yield from files
            if len(files) < PAGE_SIZE:
                return
        raise TransferError(f"figshare's list of the files of article {self._spec.article} does not end.")

    def _get(self, model: type[Answer], path: str) -> Answer:
        answer = get(self._client, f"{API}/articles/{self._spec.article}{path}", self.access)
        return parse(model, answer.content, f"figshare did not describe {self._spec.article} as it should")

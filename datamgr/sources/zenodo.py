"""One version of a Zenodo record."""

from pydantic import BaseModel, Field, field_validator

from datamgr.cached import cached_property
from datamgr.catalog.origins.projects import ZenodoSource
from datamgr.errors import AccessDeniedError, Requirement
from datamgr.sources.answers import ZENODO, ZenodoAccess, at, citation, get, one_line, parse, spdx_id
from datamgr.sources.interface import Listing, News, RemoteFile, Source, Statement
from datamgr.sources.names import chosen_files, safe_path

# The default, older shape shows only the first of a record's licences. A proxy may send it all the same.
_INVENIO = "application/vnd.inveniordm.v1+json"


class _File(BaseModel):
    key: str = at("key", "filename", default=...)
    size: int | None = at("size", "filesize")
    checksum: str = Field(pattern=r"^(md5:)?[0-9a-f]{32}$")


class _Creator(BaseModel):
    name: str = at("person_or_org.name", "name", default="")


class _Right(BaseModel):
    id: str = at("id", "title.en", default="a licence of its own")


class _Relation(BaseModel):
    identifier: str = ""
    relation: str = at("relation_type.id", "relation", default="")


class _Record(BaseModel):
    id: int = Field(ge=1, lt=10**12)
    files: list[_File] = at("files.entries", "files", default=[])
    doi: str | None = at("pids.doi.identifier", "doi")
    title: str = at("metadata.title", default="")
    date: str = at("metadata.publication_date", default="")
    version: str | None = at("metadata.version")
    creators: list[_Creator] = at("metadata.creators", default=[])
    rights: list[_Right] = at("metadata.rights", default=[])
    first_right: _Right | None = at("metadata.license")
    related: list[_Relation] = at("metadata.related_identifiers", default=[])
    access: str = at("access.files", "metadata.access_right", default="open")
    embargo: str | None = at("access.embargo.until", "metadata.embargo_date")

    @field_validator("files", mode="before")
    @classmethod
    def _as_list(cls, files: object) -> object:
        if not isinstance(files, dict):
            return files
        return [{"key": key, **file} for key, file in files.items() if isinstance(file, dict)]

    @property
    def licence(self) -> str | None:
        rights = self.rights or filter(None, [self.first_right])
        return ", ".join(spdx_id(right.id) or "" for right in rights) or None

    @property
    def is_open(self) -> bool:
        return self.access in ("open", "public")


class Zenodo(Source):
    _spec: ZenodoSource
    access = ZenodoAccess(ZENODO)

    def listing(self) -> Listing:
        record, stated = self._record, self._spec.md5
        return Listing(self._files(record, stated), revision=str(record.id), declared_licence=record.licence)

    def statement(self) -> Statement:
        record = self._record
        authors = [creator.name for creator in record.creators if creator.name]
        return Statement(
            keys={} if record.id == self._spec.record else {"version_record": record.id},
            licence=record.licence,
            version=record.version,
            title=record.title,
            citation=citation("Zenodo", authors, record.title, record.date, record.doi, record.version),
            parents=[one.identifier for one in record.related if one.relation.lower() == "isderivedfrom"],
            # An embargo ends by itself, and leaves the licence as it is.
            access=None if record.is_open or record.embargo else "restricted",
        )

    def news(self, revision: str | None) -> News:
        record = self._get(revision) if revision else self._record
        latest = self._get(f"{record.id}/versions/latest")
        newer = latest.id != record.id
        name = latest.version if latest.version and not (newer and latest.version == record.version) else None
        if not record.is_open:
            return News(None, name or str(latest.id), newer, ["its files are restricted or under embargo"])
        files, stated = self._files(record, {}), self._spec.md5
        changed = [file.path for file in files if stated.get(file.path, file.md5) != file.md5]
        return News(files, name or str(latest.id), newer, changed=changed)

    @cached_property
    def _record(self) -> _Record:
        return self._get(str(self._spec.version_record or self._spec.record))

    def _get(self, path: str) -> _Record:
        answer = get(self._client, f"{ZENODO}/api/records/{path}", self.access, _INVENIO)
        return parse(_Record, answer.content, f"Zenodo did not describe record {path} as it should")

    def _files(self, record: _Record, stated: dict[str, str]) -> list[RemoteFile]:
        where, page = f"Zenodo's record {record.id}", f"{ZENODO}/records/{record.id}"
        if not record.files and not record.is_open:
            code = "embargo" if record.embargo else "restricted"
            text = f"under embargo until {one_line(record.embargo)}" if record.embargo else "restricted"
            raise AccessDeniedError(
                f"The files of {where} are {text}. Ask for access at {page}, then use `datamgr adopt`.",
                [Requirement(code, f"The files are {text}", page)],
            )
        files = []
        for file in record.files:
            # The authors' own word, which a file must meet even if Zenodo lists another.
            md5 = stated.get(file.key, file.checksum.removeprefix("md5:"))
            url = ZenodoSource.url_of(record.id, file.key)
            files.append(RemoteFile(safe_path(file.key), url, file.size, md5=md5))
        return chosen_files(files, self._spec.files, where)

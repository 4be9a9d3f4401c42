"""Archives that publish a dataset in numbered versions."""

from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import Field

from datamgr.catalog.origins.base import BaseSource, ChecksumList, Md5, PicksFiles, link_keys, without_empty

_DOI = r"(?:doi:\s*|(?:https?://)?(?:(?:dx\.|www\.)?doi\.org|zenodo\.org/doi)/)?"
Number = Annotated[int, Field(ge=1, lt=10**12)]


class PhysioNetSource(BaseSource):
    kind: Literal["physionet"]
    slug: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
    version: Annotated[str, Field(pattern=r"^[0-9]+(\.[0-9]+)*$")]

    names_subjects = True

    @classmethod
    def from_link(cls, text: str) -> dict[str, Any] | None:
        """A page of the project's latest version gives no `version`."""
        return link_keys(
            text,
            r"(?:physionet://|physionet\.org/files/)(?P<slug>[^/]+)/(?P<version>[^/]+)",
            r"physionet\.org/content/(?P<slug>[^/]+)(?:/(?:view-[\w-]+/)?(?P<version>[\d.]+)(?:/.*)?)?",
        )

    @property
    def address(self) -> str:
        return f"physionet://{self.slug}/{self.version}"

    @property
    def place(self) -> str:
        return f"physionet:{self.slug.lower()}"

    @property
    def checksum_list(self) -> ChecksumList:
        folder_url = f"https://physionet.org/files/{self.slug}/{self.version}/"
        return ChecksumList(self.slug, self.version, folder_url)


class ZenodoSource(PicksFiles):
    kind: Literal["zenodo"]
    record: Number  # one version, or the concept that stands for the newest
    version_record: Number | None = None  # which version of that concept
    files: list[str] = []
    md5: dict[str, Md5] = {}  # by file, where the authors give them elsewhere

    has_card = True

    @classmethod
    def from_link(cls, text: str) -> dict[str, Any] | None:
        keys = link_keys(
            text,
            r"zenodo\.org/(?:api/)?records?/(?P<record>\d{1,12})"
            r"(?:/latest|/files-archive|/files|/(?:files|preview)/(?P<file>.+?)(?:/content)?)?",
            rf"{_DOI}10\.5281/zenodo\.(?P<record>\d{{1,12}})",
        )
        return keys and without_empty(record=int(keys["record"]), files="file" in keys and [keys["file"]])

    @classmethod
    def file_address(cls, text: str) -> str | None:
        keys = cls.from_link(text) or {}
        if "files" not in keys:
            return None
        return text if "/preview/" not in text else cls.url_of(keys["record"], keys["files"][0])

    @staticmethod
    def url_of(record: int, name: str) -> str:
        # The API's own address for a file is reported to ignore ranges.
        return f"https://zenodo.org/records/{record}/files/{quote(name)}?download=1"

    @property
    def address(self) -> str:
        return f"https://zenodo.org/records/{self.record}"

    @property
    def place(self) -> str:
        return f"zenodo:{self.record}"

    @property
    def asked_revision(self) -> str:
        return str(self.version_record or "")

    def other_hashes(self, path: str) -> dict[str, Any]:
        return {"md5": self.md5.get(path)}

    def at_revision(self, revision: str) -> Self:
        return self.model_copy(update={"version_record": int(revision)}) if revision.isdecimal() else self


class FigshareSource(PicksFiles):
    kind: Literal["figshare"]
    article: Number
    version: Number | None = None  # or else the newest
    files: list[str] = []

    has_card = True

    @classmethod
    def from_link(cls, text: str) -> dict[str, Any] | None:
        site, version = r"(?:[\w-]+\.)*figshare\.com", r"(?P<version>\d{1,4})"
        keys = link_keys(
            text,
            rf"{site}(?:/ndownloader|/v2)?/articles/(?P<article>\d{{1,12}})(?:/versions/{version})?",
            rf"{site}/articles/[^/]+/[^/]+/(?P<article>\d{{5,12}})(?:/{version})?",
            rf"{site}/articles/[^/]+/(?:[^/]+/)??(?P<article>\d{{1,12}})(?:/{version})?",
            rf"{_DOI}10\.6084/m9\.figshare\.(?P<article>\d{{1,12}})(?:\.v{version})?",
        )
        return keys and {key: int(value) for key, value in keys.items()}

    @property
    def address(self) -> str:
        # Each portal has a DOI prefix and a site of its own. Only the API goes by the number alone.
        version = f"/versions/{self.version}" if self.version else ""
        return f"https://api.figshare.com/v2/articles/{self.article}{version}"

    def is_at(self, address: str) -> bool:
        return self.from_link(address) == self.from_link(self.address)  # earlier releases recorded a DOI

    @property
    def place(self) -> str:
        return f"figshare:{self.article}"

    @property
    def asked_revision(self) -> str:
        return str(self.version or "")

    def at_revision(self, revision: str) -> Self:
        return self.model_copy(update={"version": int(revision)}) if revision.isdecimal() else self

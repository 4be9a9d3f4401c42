"""Zenodo and figshare, each with the doi.org that leads to it."""

import hashlib
from dataclasses import dataclass, field
from urllib.parse import quote

from standins.sites import Site

AUTHOR = "Author, Made-up"


def md5(content):
    return hashlib.md5(content).hexdigest()


@dataclass
class Record:
    id: int
    concept: int
    files: dict
    licences: list = field(default_factory=lambda: ["cc-by-4.0"])
    version: str | None = None
    access: str = "open"  # or restricted, embargoed, removed
    derived_from: list = field(default_factory=list)

    @property
    def doi(self):
        return f"10.5281/zenodo.{self.id}"


class Zenodo(Site):
    hosts = ("zenodo.org", "doi.org")
    routes = (
        (r"doi\.org/10\.5281/zenodo\.(\d+)", "_doi"),
        (r"doi\.org/(.+)", "_other_doi"),
        (r"zenodo\.org/api/records/(\d+)", "_record"),
        (r"zenodo\.org/api/records/(\d+)/versions/latest", "_latest"),
        (r"zenodo\.org/(api/)?records/(\d+)/files/(.+?)(?:/content)?", "_file"),
        (r"zenodo\.org/records/\d+", "landing_page"),
    )

    def __init__(self, store):
        super().__init__(store)
        self.records = {}
        self.dois = {}  # of other registrants: where each leads
        self.heeds_accept = True
        self.blocks = None  # a User-Agent that the firewall turns away from files

    def publish(self, files, *, after=None, **traits):
        number = 7000001 + 2 * len(self.records)
        record = self.records[number] = Record(
            number, after.concept if after else number - 1, files, **traits
        )
        self.store.files |= {f"zenodo/{number}/{name}": content for name, content in files.items()}
        return record

    def _doi(self, request, number):
        self.redirect(request, f"https://zenodo.org/records/{number}")

    def _other_doi(self, request, doi):
        if doi in self.dois:
            self.redirect(request, self.dois[doi])

    def _latest(self, request, number):
        concept = self.records[int(number)].concept if int(number) in self.records else int(number)
        if versions := [record.id for record in self.records.values() if record.concept == concept]:
            status = 302 if concept == int(number) else 301
            self.redirect(request, f"https://zenodo.org/api/records/{versions[-1]}", status)

    def _record(self, request, number):
        record = self.records.get(int(number))
        if record is None:
            self._latest(request, number)
        elif record.access == "removed":
            self.json(request, {"status": 410, "tombstone": {}}, 410)
        else:
            invenio = self.heeds_accept and "inveniordm" in (request.headers["Accept"] or "")
            # Both accompany successes.
            headers = {"X-RateLimit-Reset": "4102444800", "Retry-After": "60"}
            self.json(request, (self._invenio if invenio else self._legacy)(record), 200, headers)

    def _listed(self, record):
        link = f"https://zenodo.org/api/records/{record.id}/files/{{}}/content"
        return [
            {"key": k, "size": len(v), "checksum": f"md5:{md5(v)}", "links": {"self": link.format(quote(k))}}
            for k, v in (record.files if record.access == "open" else {}).items()
        ]

    def _metadata(self, record):
        version = {"version": record.version} if record.version else {}
        return {"title": "Made-up questions", "publication_date": "2023-02-20", **version}

    def _legacy(self, record):
        respelled = {"cc0-1.0": "cc-zero", "mit": "mit-license", "cc-by-1.0": "cc-by"}
        metadata = self._metadata(record) | {
            "creators": [{"name": AUTHOR, "affiliation": None}],
            "license": next(({"id": respelled.get(name, name)} for name in record.licences), None),
            "access_right": record.access,
            "related_identifiers": [
                {"identifier": i, "relation": "isDerivedFrom"} for i in record.derived_from
            ],
            **({"embargo_date": "2031-03-03"} if record.access == "embargoed" else {}),
        }
        identity = {"id": record.id, "conceptrecid": str(record.concept), "doi": record.doi}
        return identity | {"metadata": metadata, "files": self._listed(record)}

    def _invenio(self, record):
        relation, embargoed = {"id": "isderivedfrom"}, record.access == "embargoed"
        metadata = self._metadata(record) | {
            "creators": [{"person_or_org": {"name": AUTHOR}}],
            "rights": [{"id": name} for name in record.licences],
            "related_identifiers": [
                {"identifier": i, "relation_type": relation} for i in record.derived_from
            ],
        }
        entries = {file["key"]: file for file in self._listed(record)}
        return {
            "id": str(record.id),
            "pids": {"doi": {"identifier": record.doi}},
            "parent": {"id": str(record.concept)},
            "metadata": metadata,
            "access": {
                "files": "public" if record.access == "open" else "restricted",
                "embargo": {"active": embargoed, "until": "2031-03-03" if embargoed else None},
            },
            "files": {"enabled": True, **({"entries": entries} if entries else {})},
        }

    def _file(self, request, by_api, number, name):
        if request.headers["User-Agent"] == self.blocks:
            page = "<html><head><title>403 Forbidden</title></head></html>"
            self.reply(request, 403, page, {"Content-Type": "application/octet-stream"})
        elif (record := self.records.get(int(number))) and record.access != "open":
            self.json(request, {"status": 403}, 403)
        else:
            headers = {"Content-Disposition": f'attachment; filename="{name}"'}
            self.store.serve_for(request, f"zenodo/{number}/{name}", headers, ranges=not by_api)


class Figshare(Site):
    hosts = ("figshare.com", "api.figshare.com", "ndownloader.figshare.com", "doi.org")
    routes = (
        (r"doi\.org/10\.6084/m9\.figshare\.(\d+)(?:\.v(\d+))?", "_doi"),
        (r"figshare\.com/.*", "_challenge"),
        (r"api\.figshare\.com/v2/articles", "_search"),
        (r"api\.figshare\.com/v2/articles/(\d+)(?:/versions/(\d+))?(/files)?", "_article"),
        (r"ndownloader\.figshare\.com/files/(\d+)", "_file"),
    )
    ARTICLE = 26000001
    PAGE = f"https://figshare.com/articles/dataset/Made-up_questions/{ARTICLE}"
    DOI = f"10.6084/m9.figshare.{ARTICLE}"

    def __init__(self, store):
        super().__init__(store)
        self.versions = []  # of the one article
        self._names = {}

    def publish(self, files, **traits):
        """A file whose content is None is only a link."""
        listed, folders = [], {}
        for path, content in files.items():
            number = 5000 + len(self._names)
            folder, _, name = path.rpartition("/")
            self._names[str(number)], self.store.files[f"pfigshare-u-files/{number}/{name}"] = name, content
            folders |= {str(number): folder} if folder else {}
            file = {"id": number, "name": name, "size": len(content or b""), "is_link_only": content is None}
            hashes = {"supplied_md5": "", "computed_md5": md5(content) if content else ""}
            listed.append(
                file | hashes | {"download_url": f"https://ndownloader.figshare.com/files/{number}"}
            )
        version = len(self.versions) + 1
        article = {
            "id": self.ARTICLE,
            "title": "Made-up questions",
            "doi": f"{self.DOI}.v{version}",
            "version": version,
            "published_date": "2024-07-01T10:00:00Z",
            "authors": [{"full_name": AUTHOR}],
            "license": {"value": 1, "name": "CC BY", "url": "https://creativecommons.org/licenses/by/4.0/"},
            "folder_structure": folders,
            "files": listed,
        }
        self.versions.append(article | traits)
        return self.versions[-1]

    def _doi(self, request, _, version):
        self.redirect(request, self.PAGE + (f"/{version}" if version else ""))

    def _challenge(self, request):
        self.reply(request, 202, "", {"x-amzn-waf-action": "challenge"})

    def _search(self, request):
        self.json(request, [{"id": self.ARTICLE}] * request.query["doi"].startswith(self.DOI))

    def _article(self, request, number, version, files):
        if int(number) != self.ARTICLE or not 0 < int(version or 1) <= len(self.versions):
            return
        article = self.versions[int(version or 0) - 1]
        size = min(int(request.query.get("page_size", 10)), 1000)
        page = article["files"][(int(request.query.get("page", 1)) - 1) * size :][:size]
        self.json(request, page if files else article | {"files": article["files"][:10]})

    def _file(self, request, number):
        path = f"pfigshare-u-files/{number}/{self._names[number]}"
        self.redirect(request, f"{self.store.url_of(path)}?X-Amz-Expires=10&X-Amz-Signature=s3cr3t")

from contextlib import ExitStack
from urllib.parse import unquote, urlsplit

import pytest

from datamgr.catalog.addresses import drive_id
from datamgr.catalog.catalog import shipped_catalog
from standins.archives import Figshare, Record, Zenodo
from standins.drive import Drive, Item
from standins.hub import Hub
from standins.layouts import LAYOUTS, zipped
from standins.physionet import PhysioNet


class World:
    """Puts a shipped recipe's files where the recipe looks for them, on the stand-in for that host."""

    def __init__(self, server, people, stack):
        self.server, self.people, self.stack, self.sites = server, people, stack, {}

    def serve(self, name, source_id="official", files=None):
        recipe = shipped_catalog().recipe(name)
        source = next(one for one in recipe.sources if one.id == source_id)
        files = files or LAYOUTS[recipe.name]()[source_id]
        getattr(self, "_" + source.kind.replace("-", "_"))(source, files, recipe)
        return files

    def _site(self, kind, *arguments):
        if kind not in self.sites:
            site = self.sites[kind] = self.stack.enter_context(kind(*arguments))
            for person in self.people:
                person.configure(
                    rewrite={"https://huggingface.co": site.url} if kind is Hub else site.rewrite
                )
                person.env |= site.environment if kind is PhysioNet else {}
        return self.sites[kind]

    def _at(self, url, content):
        host = urlsplit(url).netloc
        prefix = url.rpartition("/")[0] if host == "huggingface.co" else f"https://{host}"
        for person in self.people:
            person.rewrite(f"{prefix}/", f"{self.server.url}/{prefix.removeprefix('https://')}/")
        self.server.files[unquote(url).removeprefix("https://")] = content

    def _url(self, source, files, _):
        for file in source.files:
            if name := drive_id(file.url):
                self._site(Drive, self.server).items[name] = Item(name, "a name of its own", large=True)
                self.server.files[f"drive/{name}"] = files[file.stored_as]
            else:
                self._at(file.url, files[file.stored_as])

    def _github(self, source, files, _):
        members = {f"top/{path}": content for path, content in files.items()}
        self._at(f"https://github.com/{source.repo}/archive/{source.revision}.zip", zipped(members))

    def _huggingface(self, source, files, _):
        commit = source.revision if len(source.revision) == 40 else None
        large = [path for path in files if path.endswith((".parquet", ".zip"))]
        self._site(Hub, self.server).publish(source.repo, files, lfs=large, commit=commit)

    def _drive_folder(self, source, files, _):
        drive = self._site(Drive, self.server)
        drive.items[source.folder] = drive.share("folder", files)

    def _zenodo(self, source, files, _):
        self._site(Zenodo, self.server).records[source.record] = Record(source.record, 1, files, [])
        self.server.files |= {f"zenodo/{source.record}/{name}": data for name, data in files.items()}

    def _figshare(self, source, files, _):
        site = self._site(Figshare, self.server)
        site.ARTICLE = source.article
        site.publish(files)

    def _physionet(self, source, files, recipe):
        protected = recipe.terms.startswith("physionet")
        self._site(PhysioNet).publish(source.slug, source.version, files, credentialed=protected)


@pytest.fixture
def world(server, user, other):
    with ExitStack() as stack:
        yield World(server, (user, other), stack)

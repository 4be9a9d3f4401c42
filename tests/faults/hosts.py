"""A dataset on each host. All their bytes come through the world's file server, which can spoil them."""

import io
import json
import zipfile

from standins import github
from standins.archives import Figshare, Zenodo
from standins.drive import Drive
from standins.hub import Hub
from standins.journal import HTML, LIST_HOST, JournalSite
from standins.journal_pages import made_up_links

HOSTED = ("drive", "zenodo", "figshare", "github", "hub")
LINKS = made_up_links(3)
LINK_LIST = {"links.json": json.dumps(LINKS).encode()}


def repacked(files):
    """As the manual describes it."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path in sorted(files):
            entry = zipfile.ZipInfo(f"questions/{path}")
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, files[path])
    return {"questions.zip": packed.getvalue()}


class _Journal(JournalSite):
    def reply(self, request, status=200, body=b"", headers=()):
        if status == 200 and headers == HTML:
            self.store.files.setdefault(request.path, body)  # its adverts differ at each call
            self.store.serve_for(request, request.path, HTML)
        else:
            super().reply(request, status, body, headers)


def publish(stack, store, files):
    """Starts the hosts, and gives their rewrites and the keys of each one's recipe. `files` is by name."""
    kinds = (Drive, Zenodo, Figshare, github.GitHub)
    sites = drive, zenodo, figshare, repository = [stack.enter_context(kind(store)) for kind in kinds]
    hub, journal = stack.enter_context(Hub(cdn=store)), stack.enter_context(_Journal(LINKS))
    journal.store, repository.allowance = store, float("inf")
    rewrite = journal.rewrite | {"https://huggingface.co": hub.url}
    for site in sites:
        rewrite |= site.rewrite

    figshare.publish(files["figshare"])
    repository.push(files["github"])
    hub.publish("org/name", files["hub"], lfs=files["hub"])
    shared = [{"url": drive.share(p, c, large=True).link, "path": p} for p, c in files["drive"].items()]
    sources = {
        "drive": {"kind": "url", "files": shared},
        "zenodo": {"kind": "zenodo", "record": zenodo.publish(files["zenodo"]).concept},
        "figshare": {"kind": "figshare", "article": figshare.ARTICLE},
        "github": {"kind": "github", "repo": github.REPO},
        "archive": {"kind": "github", "repo": github.REPO, "archive": True},
        "hub": {"kind": "huggingface", "repo": "org/name"},
        "journal": {"kind": "url", "files": [{"url": f"{LIST_HOST}/links.json"}]},
    }
    recipes = {name: {"name": name, "terms": "CC-BY-4.0", "sources": [one]} for name, one in sources.items()}
    links = [{"name": "links", "file": "links.json"}]
    recipes["journal"] |= {"terms": "jama-network", "tables": links, "journal": {}}
    return rewrite, recipes

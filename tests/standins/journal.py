"""A journal with a made-up case for every link in a list, which it also serves.

with JournalSite(made_up_links(20)) as site:
    site.trouble[3] = "paywalled"  # by the list's id
    ...  # site.rewrite goes in the config's [rewrite]
"""

import json
import time
from dataclasses import replace

from standins.journal_pages import (
    CHALLENGE,
    SIGN_IN,
    SITE,
    abstract_page,
    article_page,
    made_up_case,
    relaid_page,
)
from standins.server import StandIn
from support import User

NAME = "newer-cases"
LIST_HOST = "https://lists.example"
HTML = {"Content-Type": "text/html; charset=utf-8"}


class JournalSite(StandIn):
    def __init__(self, links, *, list_bytes=None, **options):
        super().__init__(**options)
        self.links = links
        self.list_bytes = list_bytes or json.dumps(links).encode()
        self.robots = "User-agent: *\nDisallow: /searchresults\n"  # or a status
        self.session = None  # the value of the cookie that full text needs, if any
        self.trouble = {}  # by id: a name from `_article`, or a function that answers the request
        self.arrivals = []  # when each request for the journal came
        self._entries = {entry["link"].removeprefix(SITE): entry for entry in links}

    @property
    def rewrite(self):
        lists = f"{self.url}/lists/"
        return {
            f"{SITE}/": f"{self.url}/",
            f"{LIST_HOST}/": lists,
            "https://raw.githubusercontent.com/": lists,
        }

    @property
    def journal_requests(self):
        return [request for request in self.requests if not request.path.startswith("/lists/")]

    @property
    def asked_for(self):
        """The ids of the articles requested, in order."""
        return [self._entries[r.path]["id"] for r in self.requests if r.path in self._entries]

    def handle(self, request):
        if request.path.startswith("/lists/"):
            self.send_file(request, self.list_bytes)
            return
        self.arrivals.append(time.monotonic())
        entry = self._entries.get(request.path.replace("article-abstract", "fullarticle"))
        if request.path == "/robots.txt":
            self.reply(request, *((200, self.robots) if isinstance(self.robots, str) else (self.robots,)))
        elif request.path == "/login":
            self.reply(request, 200, SIGN_IN, HTML)
        elif entry is None:
            self.reply(request, 404, "Not found")
        elif "article-abstract" in request.path:
            self.reply(request, 200, abstract_page(made_up_case(entry)), HTML)
        else:
            signed_in = self.session is None or request.cookies.get("session") == self.session
            trouble = self.trouble.get(entry["id"]) if signed_in else "paywalled"
            if callable(trouble):
                trouble(request)
            if request.status is None:
                self.reply(request, *_article(made_up_case(entry), None if callable(trouble) else trouble))


def _article(case, trouble):
    abstract = case.link.removeprefix(SITE).replace("fullarticle", "article-abstract")
    refusals = {
        "paywalled": (302, "", {"Location": abstract}),
        "signed out": (302, "", {"Location": "/login"}),
        "challenged": (403, CHALLENGE, {**HTML, "cf-mitigated": "challenge"}),
        "removed": (404, "Not found", HTML),
        "broken": (500, "Something went wrong", HTML),
    }
    changes = {
        None: {},
        "wrong answer": {"options": case.options[1:] + case.options[:1]},
        "five options": {"options": [*case.options, "None of these"]},
        "unexplained": {"explanation": []},
        "edited": {
            "explanation": [*case.explanation, "This article was corrected after it was first put out."]
        },
    }
    if trouble in refusals:
        return refusals[trouble]
    page = relaid_page(case) if trouble == "relaid" else article_page(replace(case, **changes[trouble]))
    return 200, page, HTML


class Subscriber(User):
    """Somebody whose recipe, NAME, has the site's link list, and who has accepted its terms."""

    def __init__(self, home, site, *, accept=("--reference", "Site licence 42")):
        super().__init__(home)
        self.configure(rewrite=site.rewrite, network={"retries": 0})
        self.write_recipe()
        if accept:
            self.accept(NAME, *accept)

    def write_recipe(self, **changes):
        recipe = {
            "name": NAME,
            "terms": "jama-network",
            "sources": [{"kind": "url", "files": [{"url": f"{LIST_HOST}/links.json"}]}],
            "tables": [{"name": "links", "file": "links.json"}],
            "journal": {},
            "builds": [{"name": "cases-mcq", "builder": "multiple-choice", "inputs": {"rows": "cases"}}],
        }
        self.write(f"recipes/{NAME}.toml", recipe | changes)

    def fetch(self, *more, status=0, name=NAME):
        return self.run("fetch", name, "--delay", "0", *more, status=status)

    def built(self, name=NAME):
        return {file.name: file.read_bytes() for file in (self.folder(name) / "built").iterdir()}

    def cases(self, name=NAME):
        return [json.loads(line) for line in self.built(name)["cases.jsonl"].splitlines()]

    def problems(self, name=NAME):
        problems = self.json("show", name)["journal"]["problems"]
        return {problem["id"]: problem["flags"] or problem["state"] for problem in problems}

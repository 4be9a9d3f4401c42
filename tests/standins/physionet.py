"""PhysioNet, as its published server code behaves.

with PhysioNet() as server:
    server.publish("mimic-iv-note", "2.2", datasets.mimic_iv_note())
    server.account.credentialed = False  # approved for everything until told otherwise
    ...  # server.rewrite for config.toml, server.environment for the login
"""

import hashlib
import html
import json
import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from standins.server import StandIn

USERNAME = "made-up-account"
PASSWORD = ' pâté & crème: $@"#% '
TOKEN = "pnpat_madeUpToken0123456789"
CREDENTIALED_LICENCE = "PhysioNet Credentialed Health Data License 1.5.0"
OPEN_LICENCE = "Open Data Commons Attribution License v1.0"
COURSE = "CITI Data or Specimens Only Research"
NOTICES = {
    "region": "This project is not available in your region.",
    "embargo": "The files are under embargo until: March 3, 2031.",
    "withdrawn": "The files for this version are no longer available.",
    "downloads_disabled": "The files are only available via a research environment.",
}
NGINX_404 = "<html><head><title>404 Not Found</title></head><body><center>nginx</center></body></html>"


@dataclass
class Account:
    username: str = USERNAME
    password: str = PASSWORD
    token: str = TOKEN
    active: bool = True
    credentialed: bool = True
    trained: bool = True
    unsigned: set = field(default_factory=set)  # of (slug, version)
    unapproved: set = field(default_factory=set)  # likewise, for contributor review
    reports: dict = field(default_factory=lambda: {"Active": [COURSE]})  # of training, by state
    applied: bool = False  # for credentialing
    requests: tuple = ()  # the states of those to the authors


@dataclass
class Project:
    slug: str
    version: str
    files: dict  # path: bytes or Path; SHA256SUMS.txt is among them
    credentialed: bool
    licence: str | None
    clauses: list
    closed: str | None = None  # a key of NOTICES, or anything else for a refusal with no notice
    policy: str | None = None  # its badge, where that is not what `credentialed` implies
    cloud: str = ""  # the command that is shown to a visitor who has access
    parents: tuple = ()  # of (slug, version)


def checksums(files):
    def digest(content):
        return hashlib.sha256(content.read_bytes() if isinstance(content, Path) else content).hexdigest()

    return "".join(f"{digest(files[path])} {path}\n" for path in sorted(files)).encode()


class PhysioNet(StandIn):
    def __init__(self, **options):
        super().__init__(**options)
        self.account = Account()
        self.projects = {}
        self.sessions = set()
        self.takes_tokens = True  # the 2024 code does not
        self.keeps_sessions = True
        self.before = None  # called with each request first, and may answer or spoil it

    def publish(self, slug, version, files, *, credentialed=True):
        licence = CREDENTIALED_LICENCE if credentialed else OPEN_LICENCE
        files = {"LICENSE.txt": f"{licence}\r\n\r\nMade-up terms.\r\n".encode(), **files}
        clauses = ["A made-up first promise.", "A made-up second promise."] if credentialed else []
        project = Project(slug, version, files, credentialed, licence, clauses)
        files["SHA256SUMS.txt"] = checksums(files)
        self.projects[slug, version] = project
        return project

    @property
    def rewrite(self):
        return {"https://physionet.org": self.url}

    @property
    def environment(self):
        return {"PHYSIONET_USERNAME": self.account.username, "PHYSIONET_PASSWORD": self.account.password}

    @property
    def logins(self):
        return [request for request in self.requests if request.method == "POST"]

    @property
    def downloads(self):
        """The paths whose bytes were sent, each as slug/version/path."""
        sent = (r for r in self.requests if r.method == "GET" and r.status in (200, 206))
        return {r.path.removeprefix("/files/") for r in sent if re.fullmatch(r"/files/.*[^/]", r.path)}

    def handle(self, request):
        if self.before:
            self.before(request)
        if request.status is not None:
            return
        signed_in = request.cookies.get("sessionid") in self.sessions
        files = re.fullmatch(r"/files/([^/]+)/([0-9.]+)/(.*)", request.path)
        content = re.fullmatch(r"/content/([^/]+)/(view-dua/)?([0-9.]+)/", request.path)
        if request.path == "/login/":
            self._login(request)
        elif files and (project := self.projects.get((files[1], files[2]))):
            by_token = (
                self.takes_tokens and request.headers["Authorization"] == f"Bearer {self.account.token}"
            )
            self._file(request, project, files[3], signed_in or by_token)
        elif content and (project := self.projects.get((content[1], content[3]))):
            body = self._agreement(project) if content[2] else self._description(project, signed_in)
            self._page(request, 200, project.slug, body, signed_in)
        elif versions := [v for slug, v in self.projects if request.path == f"/content/{slug}/"]:
            self.reply(request, 302, "", {"Location": f"{request.path}{versions[-1]}/"})
        elif request.path.startswith(("/settings/", "/request-access-status/")):
            if signed_in:
                self._page(request, 200, "Settings", self._settings(request.path), True)
            else:
                self.reply(request, 302, "", {"Location": "/login/"})
        elif request.path.startswith("/api/"):
            self.reply(request, 429, "{}", {"Retry-After": "3600"})
        else:
            self._page(request, 404, "404: Not Found", "<h1>404: Not Found</h1>", signed_in)

    def _login(self, request):
        def form(problem=""):
            csrf = secrets.token_hex(16)
            body = f'<form method="post">{problem}<input type="hidden" name="csrfmiddlewaretoken" '
            body += f'value="masked{csrf}"><input name="username"><input name="password"></form>'
            self._page(
                request, 200, "Login", body, False, {"Set-Cookie": f"csrftoken={csrf}; Path=/; Secure"}
            )

        sent, account = request.form, self.account
        if request.method != "POST":
            form()
        elif (
            sent.get("csrfmiddlewaretoken") != f"masked{request.cookies.get('csrftoken')}"
            or request.headers["Referer"] != f"{self.url}/login/"
        ):
            self.reply(request, 403, "<title>403 Forbidden</title>CSRF verification failed.")
        elif (sent["username"].lower(), sent["password"]) != (account.username.lower(), account.password):
            form("Please enter a correct username/email and password.")
        elif not account.active:
            form("This account has not been activated.")
        else:
            session = f"session{secrets.token_hex(16)}"
            if self.keeps_sessions:
                self.sessions.add(session)
            cookies = (f"csrftoken={secrets.token_hex(16)}", f"sessionid={session}; HttpOnly; Path=/; Secure")
            self.reply(request, 302, "", [("Location", "/projects/"), *(("Set-Cookie", c) for c in cookies)])

    def _unmet(self, project, signed_in):
        key, account = (project.slug, project.version), self.account
        met = {
            "be a credentialed user": account.credentialed,
            f"complete required training: {COURSE}": account.trained,
            "sign the data use agreement for the project": key not in account.unsigned,
        }
        unmet = [words for words, done in met.items() if not (done and signed_in)]
        if key in account.unapproved:
            unmet.append("submit a request to the authors to use the data")
        return unmet if project.credentialed else []

    def _file(self, request, project, path, recognised):
        # The file view does not look at an embargo.
        if project.closed not in (None, "embargo") or self._unmet(project, recognised):
            self._page(request, 403, "403: Forbidden Access", "<h1>403: Forbidden Access</h1>", recognised)
        elif path in project.files:
            self.send_file(request, project.files[path], {"Last-Modified": "Fri, 06 Jan 2023 00:00:00 GMT"})
        elif path[-1:] in ("", "/") and any(name.startswith(path) for name in project.files):
            self.reply(request, 200, self._index(project, path), {"Content-Type": "text/html"})
        else:
            self.reply(request, 404, NGINX_404, {"Content-Type": "text/html"})

    def _index(self, project, folder):
        sizes = {}
        for path, content in project.files.items():
            name, slash, _ = path.removeprefix(folder).partition("/")
            if path.startswith(folder) and not name.startswith("."):
                size = content.stat().st_size if isinstance(content, Path) else len(content)
                sizes[name + slash] = "-" if slash else size
        lines = "".join(
            f'<a href="{quote(name)}">{html.escape(name[:50])}</a>   06-Jan-2023 00:00   {size:>12}\r\n'
            for name, size in sorted(sizes.items())
        )
        return f'<html><body><h1>Index of /protected/</h1><hr><pre><a href="../">../</a>\r\n{lines}</pre>'

    def _description(self, project, signed_in):
        if project.closed in NOTICES:
            files = f'<div class="alert">{NOTICES[project.closed]}</div>'
        elif unmet := self._unmet(project, signed_in):
            # The real page breaks these phrases with links and line ends.
            items = ("{} <a href='#'>{}\n   {}</a>".format(*words.split(" ", 2)) for words in unmet)
            files = '<div class="alert"><ul>' + "".join(f"<li>{item}</li>" for item in items) + "</ul></div>"
        else:
            files = f'<p>Total uncompressed size: 1.0 MB.</p><pre class="shell-command">{project.cloud}</pre>'
            files += (
                f'<a href="/projects/{project.slug}/{project.version}/request_access/2">Request access</a>'
            )
        link = f'<a href="/content/{project.slug}/view-license/{project.version}/">{project.licence}</a>'
        abstract = "<p>An older set is no longer available. Users sign the data use agreement.</p>"
        about = {
            "name": f"Made-up {project.slug}",
            "description": abstract,
            "datePublished": "Jan. 6, 2023",
            "identifier": "https://doi.org/10.13026/made-up0",
            "creator": [{"@type": "Person", "givenName": "Made-up", "familyName": "Author"}],
        }
        metadata = f'<script type="application/ld+json">{json.dumps(about)}</script>'
        policy = project.policy or ("Credentialed Access" if project.credentialed else "Open Access")
        top = f'<span class="badge">Database</span> <span class="badge"><i></i> {policy}</span>'
        parents = "".join(f'<a href="/content/{slug}/{v}/">{slug}</a>' for slug, v in project.parents)
        top += f'<div class="card"><h5 class="card-header">Parent Projects</h5>{parents}</div>' * bool(
            parents
        )
        return f'{top}{abstract}{link if project.licence else ""}<h2 id="files">Files</h2>{files}{metadata}'

    def _settings(self, path):
        account = self.account
        if path == "/settings/credentialing/":
            notice = "Your account is not credentialed."
            if account.credentialed:
                notice = '<i class="fas fa-check"></i> You were credentialed on Sept. 8, 2023, 3:14 p.m.'
            elif account.applied:
                notice = "Your credentialing application of March 26, 2026 is at the stage Identity."
            return f'<div class="alert alert-warning">{notice}</div>'
        if path == "/settings/certification/":
            groups = {
                state: account.reports.get(state, []) for state in ("Under review", "Active", "Expired")
            }
            item = '<li>{} <a href="/settings/training/1/">View</a></li>'.format
            group = '<div class="mb-3"><h4>{}</h4><ul>{}</ul></div>'.format
            return "".join(
                group(state, "".join(map(item, names)) or "N/A") for state, names in groups.items()
            )
        rows = [("A study of accepted care", "Dec. 1, 2026", state, "View") for state in account.requests]
        if path == "/settings/agreements/":
            signed = [
                key for key, one in self.projects.items() if one.clauses and key not in account.unsigned
            ]
            rows = [
                (f"Jan. {n}, 2024", "DUA", f"Made-up {s} (v{v})", "View")
                for n, (s, v) in enumerate(signed, 1)
            ]
        return (
            "<table>"
            + "".join("<tr><td>" + "</td><td>".join(row) + "</td></tr>" for row in rows)
            + "</table>"
        )

    def _agreement(self, project):
        name = "PhysioNet Credentialed Health Data Use Agreement 1.5.0" if project.clauses else ""
        clauses = "".join(f"<li>{clause}</li>" for clause in project.clauses)
        back = f'<a href="/content/{project.slug}/{project.version}/">Back to {project.slug}</a>'
        return f"<h1>{name}</h1><hr><ol>{clauses}</ol><hr><p>{back}</p>"

    def _page(self, request, status, title, body, signed_in, headers=()):
        user = f'{self.account.username} <a id="nav_logout">Logout</a>'
        menu = user if signed_in else '<a id="nav_login">Login</a>'
        page = (
            f"<!DOCTYPE html><html><head><title>{title}</title></head><body><nav>{menu}</nav>"
            f'<div class="container">{body}</div><div>Notice {len(self.requests)}</div><footer></footer>'
            f'<script>const token = "{secrets.token_hex(8)}";</script></body></html>'
        )
        self.reply(request, status, page, {"Content-Type": "text/html; charset=utf-8", **dict(headers)})

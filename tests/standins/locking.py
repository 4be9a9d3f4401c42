"""Labs that pass a lock file between them, with every site rewritten to one stand-in server."""

import hashlib
import tomllib

import tomli_w

from standins import datasets
from support import User

SITE = "https://data.example"
QA = b"id,question\n1,Why is the sky blue?\n2,How deep is the sea?\n"
REASON = "Made-up files"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def kinds(report):
    return [(finding["kind"], finding["path"]) for finding in report["findings"]]


def own_terms(terms_id, verdict="forbidden", **more):
    clause = {"verdict": verdict, "reason": "The agreement says so."}
    permissions = dict.fromkeys(("redistribute", "commercial", "train", "online-service"), clause)
    return {"id": terms_id, "title": "Agreement", "summary": "Ours.", "permissions": permissions, **more}


class Lab(User):
    def __init__(self, home, server, lock_file):
        super().__init__(home)
        self.server, self.lock_file = server, lock_file
        for site in (SITE, "https://raw.githubusercontent.com"):
            self.rewrite(f"{site}/", f"{server.url}/")

    def hold(self, name="qa", content=QA, *more, terms="MIT"):
        self.server.files[f"{name}.csv"] = content
        self.run("add", name, f"{SITE}/{name}.csv", "--terms", terms, *more)
        if self.workspace().dataset(name).lineage[-1].terms.needs_acceptance:
            self.accept(name)
        self.run("fetch", name)

    def hold_cmexam(self):
        """A shipped dataset with built tables. Made-up bytes match no pin, so it is repinned."""
        for url, content in datasets.by_address("cmexam", datasets.cmexam()).items():
            self.server.files[url.split("/", 3)[3]] = content
        self.accept("cmexam")
        self.run("fetch", "cmexam", "--repin", REASON)

    def lock(self, *names):
        self.run("lock", *names, "--output", self.lock_file)
        return self.lock_file.read_text(encoding="utf-8")

    def rebuild(self, *more, status=0):
        return self.json("rebuild", "--lock", self.lock_file, *more, status=status)

    def check(self, *more, data=None, status=0):
        data = data or self.home / "data"
        return self.json("verify", "--lock", self.lock_file, "--data", data, *more, status=status)

    def edit_lock(self, change):
        document = tomllib.loads(self.lock_file.read_text(encoding="utf-8"))
        change(document)
        self.lock_file.write_text(tomli_w.dumps(document), encoding="utf-8")

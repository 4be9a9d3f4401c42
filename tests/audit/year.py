"""A made-up lab of twelve, who share one copy. Their accounts are stand-ins, and the ACLs are real."""

import json
import os
import ssl
from contextlib import contextmanager
from datetime import UTC, date, datetime, time
from types import SimpleNamespace

import httpx

from datamgr.guarding.session import Guard, RunOptions
from datamgr.store.permissions import accounts
from standins.datasets import csv_bytes, prose
from support import User

MEMBERS = ["steward", *(f"postdoc{n}" for n in (1, 2, 3)), *(f"student{n}" for n in range(1, 9))]
UIDS = {"steward": os.geteuid()} | {name: 61000 + n for n, name in enumerate(MEMBERS[1:])}
NOTES = [{"id": n, "note": prose(("ward", n), 40)} for n in range(5)]
TERMS = """
id = "hospital"
version = "{version}"
title = "Hospital data use agreement"
summary = "For the protocol's personnel alone."
duties = ["Tell the privacy office of any disclosure."]
expires = {expires}
protocol = "IRB 25-114"
personnel = {personnel}
[permissions]
redistribute = {{ verdict = "forbidden", reason = "Clause 2." }}
commercial = {{ verdict = "forbidden", reason = "Clause 3." }}
train = {{ verdict = "allowed", reason = "Clause 4." }}
online-service = {{ verdict = "unclear", reason = "It does not say." }}
"""


class Member(User):
    def __init__(self, lab, name):
        super().__init__(lab.folder / name / "home")
        self.lab, self.name, self.bundle = lab, name, None
        self.configure(catalogs=[str(lab.catalog)])
        for host in ("service.test", "other.test"):
            self.rewrite(f"https://{host}/", f"{lab.api.url}/")

    def sit_down(self):
        self.lab.patch.setenv("LOGNAME", self.name)
        self.lab.patch.setattr(accounts, "me", lambda: accounts.numbered(UIDS[self.name]))

    def run(self, *arguments, **options):
        self.sit_down()
        return super().run(*arguments, **options)

    def sign(self, *more):
        self.run("accept", "ward", "--by", self.name.title(), "--purpose", "Sepsis study", *more)

    def hand_in(self):
        self.bundle = self.lab.folder / "audits" / f"{self.name}-{self.lab.today}"
        self.run("audit", "export", self.bundle, "--by", self.name.title())
        (self.lab.folder / "audits" / f"{self.name}.pem").write_text(self.run("key", "public").out)

    @contextmanager
    def running(self, **options):
        """A client behind a real guard, in this process."""
        self.sit_down()
        with self.workspace() as workspace:
            guard = Guard(workspace, RunOptions(reads=["ward"], **options), os.environ, lambda text: None)
            with guard.standing("python") as settings:
                trust = ssl.create_default_context(cafile=settings["SSL_CERT_FILE"])
                with httpx.Client(proxy=settings["HTTPS_PROXY"], verify=trust, trust_env=False) as client:
                    yield client
            guard.finish(0)


class Lab:
    def __init__(self, folder, patch, server, api):
        self.folder, self.patch, self.api, self.catalog = folder, patch, api, folder / "catalog"
        patch.setenv("SSL_CERT_FILE", str(api.ca_file))
        self._stand_in_for_accounts_and_clock()
        server.files["notes.csv"] = csv_bytes(NOTES)
        for name in ("catalog/licenses", "catalog/recipes", "audits", "storage"):
            (folder / name).mkdir(parents=True)
        (self.catalog / "policy.toml").write_text('[policy]\nonline_hosts = ["service.test"]\n')
        source = f'[[sources]]\nkind = "url"\nfiles = [{{ url = "{server.url_of("notes.csv")}" }}]\n'
        recipe = f'name = "ward"\ntitle = "Made-up ward notes"\nterms = "hospital"\n{source}'
        (self.catalog / "recipes" / "ward.toml").write_text(recipe)
        self.members = {name: Member(self, name) for name in MEMBERS}
        self.steward = self.members["steward"]
        self.steward.configure(storage={"data": str(folder / "storage")})

    def _stand_in_for_accounts_and_clock(self):
        entries = [SimpleNamespace(pw_name=name, pw_uid=uid, pw_gid=uid) for name, uid in UIDS.items()]
        by_name, by_uid = {one.pw_name: one for one in entries}, {one.pw_uid: one for one in entries}
        names = SimpleNamespace(
            getpwnam=by_name.__getitem__, getpwuid=by_uid.__getitem__, getpwall=entries.copy
        )
        self.patch.setattr(accounts, "pwd", names)
        lab = self

        class Clock(datetime):
            @classmethod
            def now(cls, zone=None):
                return datetime.combine(lab.today, time(12), UTC)

        self.patch.setattr("datamgr.store.log.datetime", Clock)

    def on(self, day):
        self.today = date.fromisoformat(day)

    def agree(self, version, expires, personnel):
        text = TERMS.format(version=version, expires=expires, personnel=json.dumps(personnel))
        (self.catalog / "licenses" / "hospital.toml").write_text(text)

    def admit(self, name, *more):
        options = ["--by", name.title(), "--purpose", "Sepsis study", "--reference", "Signed DUA", *more]
        self.steward.run("accept", "ward", "--account", name, *options)

    def sync(self):
        self.steward.run("access", "ward", "--sync")

    def adopt(self, name):
        self.members[name].sign()
        self.members[name].run("adopt", "ward", self.steward.folder("ward"))

    def report(self, *handing_in):
        """The lab's report from each member's latest audit, after these have handed in new ones."""
        for name in handing_in:
            self.members[name].hand_in()
        heard = [one for one in self.members.values() if one.bundle]
        keys = [part for one in heard for part in ("--key", self.folder / "audits" / f"{one.name}.pem")]
        output = self.folder / f"lab-{self.today}"
        merged = self.steward.json(
            "audit", "merge", *(one.bundle for one in heard), *keys, "--output", output
        )
        return Report(merged["lab"], output)


class Report:
    def __init__(self, lab, folder):
        self.lab, self.folder = lab, folder
        self.ward = next(one for one in lab["custody"] if one["dataset"] == "ward@1")
        self.access = {one["account"]: (one["since"], one["until"]) for one in self.ward["access"]}
        assert len(self.access) == len(self.ward["access"])

    def facts(self, kind):
        return [
            (one["holder"], one["subject"], list(one["days"]))
            for one in self.ward["facts"]
            if one["kind"] == kind
        ]

    def found(self, kind):
        return {one["holder"]: one["detail"] for one in self.lab["findings"] if one["kind"] == kind}

    @property
    def act_now(self):
        return [(one["kind"], one["holder"]) for one in self.lab["findings"] if one["severity"] == "high"]

    def text(self, file="report.html"):
        from lxml import html

        return " ".join(html.fromstring((self.folder / file).read_bytes()).body.text_content().split())

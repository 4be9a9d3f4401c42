import json
import shutil
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from datamgr.store.log import now
from standins.datasets import csv_bytes, prose
from support import User


class Holder(User):
    def __init__(self, folder, home=None):
        super().__init__(home or folder / "home")
        self.files, self.audits = folder, 0
        folder.mkdir(exist_ok=True)

    def hold(self, name, terms="MIT", *more, files=None):
        """A folder of made-up notes, recorded in place."""
        folder = self.files / "own" / name
        folder.mkdir(parents=True, mode=0o700)
        rows = [{"id": n, "note": prose(f"{name}{n}", 40)} for n in range(5)]
        for path, content in (files or {"notes.csv": csv_bytes(rows)}).items():
            (folder / path).write_bytes(content)
        self.run("add", name, folder, "--terms", terms, *more)
        self.run("fetch", name, status=None)
        return folder

    def bundle(self, *options):
        self.audits += 1
        dest = self.files / f"audit-{self.audits}"
        self.run("audit", "export", dest, *options)
        return dest

    def audit(self, *options):
        return json.loads((self.bundle(*options) / "data" / "audit.json").read_bytes())

    def findings(self, *options):
        return {(found["kind"], found["dataset"]): found for found in self.audit(*options)["findings"]}

    def page(self, *options):
        return (self.bundle(*options) / "data" / "report.html").read_text(encoding="utf-8")

    def merged(self, *arguments):
        self.audits += 1
        return self.json("audit", "merge", *arguments, "--output", self.files / f"lab-{self.audits}")["lab"]

    def leak(self, name="ward"):
        """Holds restricted notes, and has a scan find a copy of them."""
        copy = self.files / "project" / "copy.csv"
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(self.hold(name, "confidential") / "notes.csv", copy)
        self.run("scan", copy.parent, status=1)
        return copy

    def key(self):
        file = self.files / "signer.pem"
        file.write_text(self.run("key", "public").out)
        return file

    def basis(self, name, use, days, grantor="Rights holder"):
        letter = self.files / "letter.pdf"
        letter.write_bytes(b"permission")
        options = ["--document", letter, "--grantor", grantor, "--expires", self.in_days(days)]
        self.run("basis", name, "--use", use, *options)

    @staticmethod
    def in_days(days):
        return str(now().date() + timedelta(days=days))


@pytest.fixture
def holder(user, tmp_path):
    return Holder(tmp_path / "holder", user.home)


@pytest.fixture
def second(isolated, tmp_path):
    return Holder(tmp_path / "second")


@pytest.fixture
def days_ago(monkeypatch):
    """Sets the clock that datamgr reads."""

    def travel(days):
        class Then(datetime):
            @classmethod
            def now(cls, zone=None):
                return datetime.now(zone) - timedelta(days=days)

        monkeypatch.setattr("datamgr.store.log.datetime", Then)

    return travel


@pytest.fixture(scope="session")
def made_once():
    return {}


@pytest.fixture
def bundle(isolated, made_once, tmp_path_factory, tmp_path):
    """A copy of a small bundle, with its signer's key beside it as signer.pem."""
    if not made_once:
        signer = Holder(tmp_path_factory.mktemp("signer"))
        signer.hold("notes")
        signer.hold("ward", "confidential", "--parent", "notes")
        signer.accept("ward", "--expires", "2099-01-01", "--reference", "Approval 7")
        signer.accept("ehrnoteqa")
        made_once.update(bundle=signer.bundle(), key=signer.key())
    shutil.copy(made_once["key"], tmp_path)
    return Path(shutil.copytree(made_once["bundle"], tmp_path / "bundle"))


@pytest.fixture
def every_word():
    """All the text in a folder, with workbooks unpacked."""

    def read(folder):
        parts = []
        for file in filter(Path.is_file, folder.rglob("*")):
            if file.suffix == ".xlsx":
                with zipfile.ZipFile(file) as book:
                    parts += map(book.read, book.namelist())
            else:
                parts.append(file.read_bytes())
        return b"\n".join(parts).decode()

    return read

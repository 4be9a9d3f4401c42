"""Real Unix accounts, made for these tests and deleted after them."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

import datamgr
from standins import datasets
from support import Ran, User


@dataclass
class Account:
    name: str
    uid: int

    def call(self, *command, **options):
        import pwd

        gid = pwd.getpwuid(self.uid).pw_gid
        who = {"user": self.uid, "group": gid, "extra_groups": os.getgrouplist(self.name, gid)}
        return subprocess.run(list(map(str, command)), capture_output=True, cwd="/", **who, **options)

    def reads(self, file):
        """As the kernel decides it."""
        return self.call("cat", file).returncode == 0

    def readable(self, folder):
        return {file for file in folder.rglob("*") if file.is_file() and self.reads(file)}


class Colleague(User):
    """Runs datamgr under another account."""

    def __init__(self, account, folder):
        super().__init__(folder / "home")
        self.account, self.files = account, folder
        for path in (folder, *folder.rglob("*")):
            os.chown(path, account.uid, -1)
        # The tests' own Python often lies in root's home.
        pythons = (sys.executable, f"/usr/bin/python3.{sys.version_info.minor}")
        self.python = next((p for p in pythons if account.call("test", "-x", p).returncode == 0), None)
        places = [str(Path(package.__file__).parents[1]) for package in (datamgr, pytest)]
        self.env |= {"HOME": str(folder), "LOGNAME": account.name, "PYTHONPATH": os.pathsep.join(places)}
        if not self.python or any(account.call("test", "-r", place).returncode for place in places):
            pytest.skip("another account cannot read this installation of datamgr")

    def run(self, *arguments, status=0):
        command = [self.python, "-m", "datamgr", *arguments]
        done = self.account.call(*command, env=os.environ | self.env, text=True, stdin=subprocess.DEVNULL)
        assert status in (None, done.returncode), done.stdout + done.stderr
        return Ran(done.returncode, done.stdout, done.stderr)


@pytest.fixture(scope="session")
def new_account():
    if sys.platform != "linux" or os.geteuid() != 0 or not shutil.which("useradd"):
        pytest.skip("making Unix accounts needs root on Linux, and useradd")
    import pwd

    made = []

    def make(role, *options):
        made.append(name := f"dm{secrets.token_hex(3)}-{role}")
        subprocess.run(["useradd", "--no-create-home", "--user-group", *options, name], check=True)
        return Account(name, pwd.getpwnam(name).pw_uid)

    yield make
    for name in made:
        subprocess.run(["userdel", "--force", name], capture_output=True)


@pytest.fixture(scope="session")
def lab(new_account):
    """Two accounts in one group, and one outside it."""
    group = f"dm{secrets.token_hex(3)}-lab"
    subprocess.run(["groupadd", group], check=True)
    student, postdoc = (new_account(role, "--groups", group) for role in ("student", "postdoc"))
    yield SimpleNamespace(group=group, student=student, postdoc=postdoc, visitor=new_account("visitor"))
    subprocess.run(["groupdel", group], check=True)


@pytest.fixture
def scratch(lab):
    """A folder that every account can pass through, as pytest's own are not."""
    if not shutil.which("setfacl"):
        pytest.skip("setfacl is not installed")
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.run(["setfacl", "-m", f"u:{lab.visitor.uid}:x", folder]).returncode:
            pytest.skip("the temporary folder takes no POSIX ACLs")
        subprocess.run(["setfacl", "-b", folder], check=True)
        os.chmod(folder, 0o755)
        yield Path(folder)


class Keeper(User):
    def hold(self, name, terms="confidential", *more):
        rows = [{"id": n, "note": datasets.prose((name, n), 30)} for n in range(4)]
        self.server.files[f"{name}/notes.csv"] = datasets.csv_bytes(rows)
        self.run("add", name, self.server.url_of(f"{name}/notes.csv"), "--terms", terms, *more)
        self.accept(name)
        self.run("fetch", name)
        return self.folder(name) / "notes.csv"

    def admit(self, name, account, *more):
        return self.accept(name, "--account", account.name, "--reference", "DUA 7", *more)

    def access(self, name, *more, status=0):
        report = self.json("access", name, *more, status=status)
        assert report["ok"] == (status == 0)
        rows = (one for one in report["accounts"] if not one["own"])
        return {one["account"]: (one["can_read"], one["acceptance"]) for one in rows}

    def findings(self):
        self.bundle = Path(tempfile.mkdtemp(dir=self.scratch)) / "audit"
        found = self.json("audit", "export", self.bundle, "--by", "Lab manager")["findings"]
        return {one["kind"]: one["detail"] for one in found}


@pytest.fixture
def keeper(isolated, scratch, server):
    person = Keeper(scratch / "home")
    person.home.chmod(0o700)
    person.server, person.scratch, person.storage = server, scratch, scratch / "lab"
    person.storage.mkdir(mode=0o700)
    person.configure(storage={"data": str(person.storage)})
    return person


@pytest.fixture
def colleague(scratch):
    return lambda account: Colleague(account, scratch / account.name)

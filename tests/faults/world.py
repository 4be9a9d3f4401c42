"""A lab to do damage in: stand-ins, recipes, and a small disk with a home that can be put back as it was."""

import hashlib
import os
import random
import shutil
import subprocess
from contextlib import ExitStack, closing
from unittest import mock

from faults import hosts
from faults.launcher import Launcher

from standins.datasets import csv_bytes, jsonl_bytes, prose
from standins.files import FileServer
from standins.physionet import PhysioNet
from support import User

DISK_BYTES = 96 * 2**20
LARGE_BYTES = 17 * 2**20  # enough to be cut into ranges
NETWORK = {"backoff": 0.01, "retries": 2, "timeout": 30}


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def tables(label, count, rows=20):
    def table(n):
        return csv_bytes([{"id": row, "text": prose((label, n, row))} for row in range(rows)])

    return {f"part{n % 2}/t{n}.csv": table(n) for n in range(count)}


def records(field):
    return jsonl_bytes({"id": n, field: prose((field, n))} for n in range(400))


# By dataset, each whole edition of it that a source ever serves.
EDITIONS = {
    "kept": {"official": tables("kept", 2)},
    "own": {"official": tables("own", 3)},
    "cases": {"official": tables("cases", 4), "mirror": tables("copy", 3), "revised": tables("revised", 4)},
    "many": {"official": tables("many", 40, rows=3)},
    "large": {"official": {"large.bin": random.Random(0).randbytes(LARGE_BYTES)}},
    "project": {"official": tables("project", 5)},
    "questions": {"official": {"questions.jsonl": records("question")}},
    "answers": {"official": {"answers.jsonl": records("answer")}},
}
HOSTED = {name: tables(name, 3) for name in hosts.HOSTED}
HOSTED |= {"archive": hosts.repacked(HOSTED["github"]), "journal": hosts.LINK_LIST}
EDITIONS |= {name: {"official": files} for name, files in HOSTED.items()}
JOIN = {"name": "joined", "builder": "join", "inputs": {"left": "questions:questions", "right": "answers"}}
DERIVED = {"answers": {"parents": [{"name": "questions"}], "builds": [JOIN]}}


class World(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.disk = folder, folder / "disk"
        self.lab = self.disk / "lab"
        self.outbox, self.own = self.lab / "outbox", self.lab / "own"

    def __enter__(self):
        with ExitStack() as stack:
            self.disk.mkdir()
            mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", self.disk]
            self.mounted = subprocess.run(mount, capture_output=True, check=False).returncode == 0
            if self.mounted:
                stack.callback(subprocess.run, ["umount", "--lazy", self.disk], check=True)
            self.server, self.physionet = stack.enter_context(FileServer()), stack.enter_context(PhysioNet())
            stack.enter_context(mock.patch.dict(os.environ, self._environment(), clear=True))
            self.launcher = stack.enter_context(closing(Launcher()))
            self._furnish(*hosts.publish(stack, self.server, HOSTED))
            self.push(stack.pop_all())
        return self

    def run(self, arguments, fault=None):
        return self.launcher.run_together([(arguments, fault or {})], self.user.env)[0]

    def serve(self, name, edition, *, at=None):
        for path, content in EDITIONS[name][edition].items():
            self.server.files[f"{name}/{at or edition}/{path}"] = content

    def save(self, label):
        shutil.copytree(self.lab, self.folder / "saved" / label, dirs_exist_ok=True)

    def restore(self, label):
        self.mend()
        shutil.rmtree(self.lab)
        shutil.copytree(self.folder / "saved" / label, self.lab)
        self.serve("cases", "official")
        self.server.requests.clear()
        self.physionet.requests.clear()

    def mend(self):
        """Take away the cause of a fault, and none of its effects."""
        (self.disk / "ballast").unlink(missing_ok=True)
        for folder, _, _ in os.walk(self.lab):
            os.chmod(folder, 0o700)
        self.server.faults.clear()
        self.user.configure(network=NETWORK)

    def _environment(self):
        inherited = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "LANG") if name in os.environ}
        keyring = {"PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}
        return inherited | keyring | self.physionet.environment | {"HOME": str(self.lab / "user")}

    def _furnish(self, rewrite, hosted):
        self.user = user = User(self.lab / "home")
        user.configure(rewrite=self.physionet.rewrite | rewrite, network=NETWORK)
        self.outbox.mkdir()
        for path, content in EDITIONS["own"]["official"].items():
            (self.own / path).parent.mkdir(parents=True, exist_ok=True)
            (self.own / path).write_bytes(content)
        self.physionet.publish("project", "1.0", EDITIONS["project"]["official"], credentialed=False)
        project = {"kind": "physionet", "slug": "project", "version": "1.0"}
        user.write("recipes/project.toml", {"name": "project", "terms": "ODC-By-1.0", "sources": [project]})
        for name, recipe in hosted.items():
            user.write(f"recipes/{name}.toml", recipe)
        pins = [{"path": path, "sha256": sha256(content)} for path, content in HOSTED["drive"].items()]
        user.write("manifests/drive.toml", {"name": "drive", "files": pins})
        for name in sorted(EDITIONS.keys() - {"project", *hosted}):
            self._publish(name)
        # From a file, which the stand-in need not hash for each request.
        (self.folder / "large.bin").write_bytes(EDITIONS["large"]["official"]["large.bin"])
        self.server.files["large/official/large.bin"] = self.folder / "large.bin"
        self.catalog = user.workspace().catalog
        self.save("empty")
        user.run("fetch", "kept")
        user.run("verify")
        self.save("in use")

    def _publish(self, name):
        sources, pins = [], []
        for source, files in EDITIONS[name].items():
            if source == "revised":
                continue
            self.serve(name, source)
            role = "official" if source == "official" else "authors-mirror"
            listed = [{"url": self.server.url_of(f"{name}/{source}/{path}"), "path": path} for path in files]
            sources.append({"kind": "url", "id": source, "role": role, "files": listed})
            pins += [{"path": p, "sha256": sha256(content), "source": source} for p, content in files.items()]
        recipe = {"name": name, "terms": "MIT", "sources": sources, **DERIVED.get(name, {})}
        self.user.write(f"recipes/{name}.toml", recipe)
        self.user.write(f"manifests/{name}.toml", {"name": name, "version": "1", "files": pins})

import hashlib
import random
import subprocess
import sys
import threading
import time

import pytest

from datamgr.progress import Progress
from datamgr.transfer import Arrival, Client, Download, download_all
from standins.files import FileServer

# Fetches one file, and checks the arrival only once its standard input is closed.
CHILD = """
import hashlib, sys
from pathlib import Path
from datamgr.progress import Progress
from datamgr.transfer import Client, Download, Failure, download_all
{prelude}
with Client({{}}, backoff=0) as client:
    for outcome in download_all(client, [Download("file.bin", sys.argv[1])], Path(sys.argv[2]), Progress()):
        if isinstance(outcome, Failure):
            sys.exit(str(outcome.error))
        print(outcome.sha256, flush=True)
        sys.stdin.read()
        print(hashlib.sha256(outcome.file.read_bytes()).hexdigest())
"""


class Recorder(Progress):
    def __init__(self):
        super().__init__()
        self.totals, self.done, self.open, self.notes = {}, {}, set(), []
        self.lock = threading.Lock()

    def start(self, task, total, *, done=0, unit="bytes"):
        self.totals[task], self.done[task] = (total, unit), done
        self.open.add(task)

    def advance(self, task, amount):
        with self.lock:
            self.done[task] += amount

    def finish(self, task):
        self.open.remove(task)

    def note(self, text):
        self.notes.append(text)


class Bench:
    """A server, a partial folder, and a new client for each run."""

    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.progress = Recorder()
        self.children = []

    def serve(self, size, name="file.bin", seed=0):
        self.server.files[name] = content = random.Random(seed).randbytes(size)
        return content

    def download(self, name="file.bin", *, pinned=False, **hints):
        if pinned:
            content = self.server.files[name]
            hints = {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest(), **hints}
        return Download(name, self.server.url_of(name), **hints)

    def outcomes(self, downloads, **options):
        self.progress = Recorder()
        with Client({}, **{"backoff": 0, "progress": self.progress, **options}) as client:
            yield from download_all(client, downloads, self.folder, self.progress)

    def take(self, outcome):
        """Move an arrival away as a caller would, after holding it to its own word."""
        assert isinstance(outcome, Arrival), outcome.error
        content = outcome.file.read_bytes()
        assert (hashlib.sha256(content).hexdigest(), len(content)) == (outcome.sha256, outcome.bytes)
        outcome.file.unlink()
        return content

    def fetch(self, download=None, **options):
        for outcome in self.outcomes([download or self.download()], **options):
            self.arrival, content = outcome, self.take(outcome)
        return content

    def failure(self, download=None, **options):
        (outcome,) = self.outcomes([download or self.download()], **options)
        return outcome.error

    def interrupt(self, after, download=None):
        """A run that gets `after` bytes, and then loses the source."""
        self.server.cut(None, after)
        self.server.fail(None, 500, skip=1, times=None)
        self.failure(download, retries=0)
        self.server.faults.clear()
        self.server.requests.clear()

    def child(self, prelude=""):
        command = [sys.executable, "-c", CHILD.format(prelude=prelude), self.download().url, str(self.folder)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.children.append(subprocess.Popen(command, text=True, **pipes))
        return self.children[-1]

    def files(self):
        return sorted(self.folder.iterdir())

    def data_file(self):
        (file,) = (file for file in self.files() if file.suffix != ".log")
        return file

    def journal(self):
        (file,) = self.folder.glob("*.log")
        return file

    def journalled(self):
        lines = [
            line.split() for log in self.folder.glob("*.log") for line in log.read_text().splitlines()[1:]
        ]
        return sum(int(line[1]) - int(line[0]) for line in lines if len(line) == 3)

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.01)


@pytest.fixture
def server():
    with FileServer() as server:
        yield server


@pytest.fixture
def bench(server, tmp_path):
    bench = Bench(server, tmp_path / "partial")
    yield bench
    for child in bench.children:
        with child:
            child.kill()

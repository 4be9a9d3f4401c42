import random
import runpy
import subprocess
from pathlib import Path

import pytest

from datamgr.leaks.index.build import Content, Rows, build_index
from datamgr.leaks.index.columns import Columns
from datamgr.leaks.inputs import Bytes
from datamgr.leaks.match.probe import Search, Target
from datamgr.leaks.scanner import scan_inputs

KEY = bytes(range(32))
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


class Writer:
    """Made-up text, the same on every run."""

    def __init__(self):
        self.random = random.Random(7)

    def words(self, count):
        words = ("".join(self.random.choices(SYLLABLES, k=self.random.randint(1, 4))) for _ in range(count))
        return " ".join(words)

    def chinese(self, count):
        return "".join(chr(self.random.randrange(0x4E00, 0x6E00)) for _ in range(count))

    def notes(self, count, words=120):
        return [
            {"note_id": f"{10000000 + 37 * n}-DS-{n % 9}", "ward": self.words(3), "text": self.words(words)}
            for n in range(count)
        ]


class Engine:
    def __init__(self, folder):
        self.folder, self.targets, self.open_indexes = folder, [], []

    def index(self, *tables, jobs=1, size=1 << 16, id_columns=(), text_columns=(), patient=None):
        columns = Columns(id_columns, text_columns, patient)
        content = Content("notes", [Rows(rows, columns) for rows in tables], size)
        file = self.folder / f"index-{len(self.targets)}-{len(self.open_indexes)}"
        return build_index(file, KEY, "stamp", content, jobs)

    def hold(self, *tables, only_tables=None, **options):
        self.targets.append(Target("notes", self.index(*tables, **options), only_tables))
        return self.targets[-1].index

    def scan_all(self, inputs, jobs=1):
        return list(scan_inputs(Search(KEY, self.targets, self.open_indexes), inputs, jobs))

    def scan(self, data, name="file.txt"):
        (scanned,) = self.scan_all([Bytes(name, data.encode() if isinstance(data, str) else data)])
        return scanned

    def found(self, data, name="file.txt"):
        return next(iter(self.scan(data, name).found.values()), None)


@pytest.fixture
def write():
    return Writer()


@pytest.fixture
def engine(tmp_path):
    return Engine(tmp_path)


@pytest.fixture(scope="session")
def carriers():
    return runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "scan_carriers.py")["CARRIERS"]


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init", "-q", "-b", "main")
        self.git("config", "user.name", "Lab manager")
        self.git("config", "user.email", "lab@example.org")

    def git(self, *arguments, check=True):
        return subprocess.run(
            ["git", *arguments], cwd=self.folder, check=check, capture_output=True, text=True
        )

    def stage(self, path, text):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text, encoding="utf-8")
        self.git("add", path)

    def commit(self):
        self.git("commit", "-qm", "Change")
        return self.git("rev-parse", "HEAD").stdout.strip()


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "repository")


@pytest.fixture
def secret(user, write, tmp_path, repository, monkeypatch):
    text = write.words(60)
    (tmp_path / "ward").mkdir()
    (tmp_path / "ward" / "letter.txt").write_text(f"Dear colleague, {text}")
    user.run("add", "ward", tmp_path / "ward", "--terms", "confidential")
    user.run("fetch", "ward")
    monkeypatch.chdir(repository.folder)
    return text

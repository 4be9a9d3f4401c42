import pytest

from standins import datasets


@pytest.fixture
def local(user, tmp_path):
    """Adds and records a folder of the user's own, and gives that folder."""

    def record(name, files, terms, *more):
        folder = tmp_path / name
        folder.mkdir()
        for path, content in files.items():
            (folder / path).write_bytes(content)
        user.run("add", name, folder, "--terms", terms, *more)
        user.run("fetch", name)
        return folder

    return record


@pytest.fixture
def notes():
    return datasets.csv_bytes([{"id": f"N{n}", "text": datasets.prose(("note", n), 80)} for n in range(12)])


@pytest.fixture
def open_rows():
    return datasets.csv_bytes([{"id": n, "text": datasets.prose(("open", n), 40)} for n in range(5)])


@pytest.fixture
def ehrnoteqa(user, physionet):
    user.accept("ehrnoteqa")
    user.accept("mimic-iv-note")
    user.run("fetch", "ehrnoteqa", "--repin", "made-up files")

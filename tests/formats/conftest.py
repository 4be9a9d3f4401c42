import pytest

from datamgr import formats
from datamgr.catalog.tables import Layout
from datamgr.tables.counting import measure
from tests.formats.lab import Lab


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """A folder that the examples of a property test share."""
    return tmp_path_factory.mktemp("formats")


@pytest.fixture(scope="module")
def rows_of(scratch):
    """The rows of a file with this content, which `measure` must count alike."""

    def read(name, data, **layout):
        file = scratch / name
        file.write_bytes(data.encode() if isinstance(data, str) else data)
        rows = list(formats.read_rows(file, Layout(**layout)))
        assert measure(file, Layout(**layout)).rows == len(rows)
        return rows

    return read


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setenv("DATAMGR_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return Lab(tmp_path)

import pytest

from standins.locking import Lab


@pytest.fixture
def author(tmp_path, server):
    return Lab(tmp_path / "author", server, tmp_path / "datamgr.lock")


@pytest.fixture
def other(tmp_path, server):
    return Lab(tmp_path / "other", server, tmp_path / "datamgr.lock")

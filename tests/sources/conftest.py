import pytest

from standins.hub import Hub
from standins.physionet import PhysioNet


@pytest.fixture
def physionet():
    with PhysioNet() as server:
        yield server


@pytest.fixture
def hub(monkeypatch):
    with Hub() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server

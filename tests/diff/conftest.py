import pytest

from standins.hub import Hub


@pytest.fixture
def hub(user, server, monkeypatch):
    """The Hub, with every official site rewritten to `server`."""
    for site in ("data.example", "raw.githubusercontent.com", "static-content.springer.com"):
        user.rewrite(f"https://{site}/", f"{server.url}/")
    with Hub() as running:
        monkeypatch.setenv("HF_ENDPOINT", running.url)
        yield running

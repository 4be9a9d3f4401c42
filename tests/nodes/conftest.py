import pytest


@pytest.fixture
def fetch_notes(user, physionet):
    """Credentialed, so that every read must be logged."""

    def fetch():
        user.accept("mimic-iv-note", "--reference", "DUA-1")
        user.run("fetch", "mimic-iv-note", "--repin", "Made-up data")

    return fetch

import pytest

from standins.archives import Figshare, Zenodo
from standins.drive import Drive
from standins.github import GitHub
from standins.hub import Hub


def _fixture(kind):
    @pytest.fixture
    def site(server, user, other):
        with kind(server) as running:
            for person in (user, other):
                person.configure(rewrite=running.rewrite)
            yield running

    return site


drive, zenodo, figshare, github = map(_fixture, (Drive, Zenodo, Figshare, GitHub))


@pytest.fixture
def hub(server, user, other):
    with Hub(cdn=server) as running:
        for person in (user, other):
            person.rewrite("https://huggingface.co", running.url)
        yield running

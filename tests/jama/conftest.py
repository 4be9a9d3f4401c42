import pytest

from standins.journal import JournalSite, Subscriber
from standins.journal_pages import made_up_links


@pytest.fixture
def site():
    with JournalSite(made_up_links(20)) as site:
        yield site


@pytest.fixture
def reader(site, tmp_path):
    return Subscriber(tmp_path / "reader", site)


@pytest.fixture
def colleague(site, tmp_path):
    return Subscriber(tmp_path / "colleague", site)

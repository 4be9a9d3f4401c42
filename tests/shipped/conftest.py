from urllib.parse import unquote

import pytest

from standins import datasets
from standins.physionet import PhysioNet
from support import User

HOSTS = ("raw.githubusercontent.com", "static-content.springer.com")


@pytest.fixture
def other(tmp_path):
    """Somebody in another lab."""
    return User(tmp_path / "another lab")


@pytest.fixture
def publish(server, user, other):
    """Serves a shipped URL recipe's files, as HOST/PATH, to both users."""
    for person in (user, other):
        for host in HOSTS:
            person.rewrite(f"https://{host}/", f"{server.url}/{host}/")

    def serve(name, files):
        for url, content in datasets.by_address(name, files).items():
            server.files[unquote(url).removeprefix("https://")] = content

    return serve


@pytest.fixture
def physionet(user, other):
    with PhysioNet() as site:
        site.publish("mimic-iv-note", "2.2", datasets.mimic_iv_note())
        site.publish("ehr-notes-qa-llms", "1.0.1", datasets.ehrnoteqa())
        site.publish("archehr-qa-bionlp-task-2025", "1.4", datasets.archehr_qa())
        for person in (user, other):
            person.configure(rewrite=site.rewrite)
            person.env |= site.environment
        yield site

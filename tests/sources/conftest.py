import pytest

from standins import datasets
from standins.hub import Hub
from standins.physionet import PhysioNet


@pytest.fixture
def physionet(request):
    with PhysioNet(tls=getattr(request, "param", "http") == "https") as server:
        yield server


@pytest.fixture
def hub(monkeypatch):
    with Hub() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server


@pytest.fixture
def projects(physionet, user):
    """The four shipped projects by recipe name, for a user with a password who has accepted nothing yet."""
    user.configure(rewrite=physionet.rewrite)
    user.env |= physionet.environment
    if physionet.tls:
        user.env["SSL_CERT_FILE"] = str(physionet.ca_file)
    return {
        "mimic-iv-note": physionet.publish("mimic-iv-note", "2.2", datasets.mimic_iv_note()),
        "mimiciii": physionet.publish("mimiciii", "1.4", datasets.mimiciii()),
        "ehrnoteqa": physionet.publish("ehr-notes-qa-llms", "1.0.1", datasets.ehrnoteqa()),
        "archehr-qa": physionet.publish("archehr-qa-bionlp-task-2025", "1.4", datasets.archehr_qa()),
    }

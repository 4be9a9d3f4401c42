import ipaddress
import os
import signal
import socket
import sys
from urllib.parse import unquote

import pytest
from hypothesis import settings

from standins import datasets
from standins.files import FileServer
from standins.physionet import PhysioNet
from support import User

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Hundreds of tests start a process, and each would compile the package anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

HOSTS = ("raw.githubusercontent.com", "static-content.springer.com")
FOREIGN_SETTINGS = (
    "AWS_",
    "DATAMGR_",
    "PHYSIONET_",
    "HF_",
    "HUGGING_FACE_",
    "GITHUB_",
    "GH_",
    "XDG_",
    "GIT_",
)


def is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in ("localhost", b"localhost", "", None)


@pytest.fixture(autouse=True)
def isolated(tmp_path_factory, monkeypatch):
    """No test sees the user's settings, home or keyring, or reaches an address beyond loopback."""
    for name in list(os.environ):
        if name.startswith(FOREIGN_SETTINGS) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    user = tmp_path_factory.mktemp("user")
    for name in ("HOME", "USERPROFILE", "WIN_PD_OVERRIDE_LOCAL_APPDATA", "WIN_PD_OVERRIDE_APPDATA"):
        monkeypatch.setenv(name, str(user))
    monkeypatch.setenv("DATAMGR_HOME", str(user / "home"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(user))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")

    # Child processes are out of reach of the patches below, so they get a proxy that is not there.
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,127.0.0.2,localhost")

    real_connect, real_lookup = socket.socket.connect, socket.getaddrinfo

    def connect(self, address):
        if isinstance(address, tuple) and not is_loopback(address[0]):
            raise AssertionError(f"a test tried to reach {address[0]}")
        return real_connect(self, address)

    def lookup(host, *args, **kwargs):
        if not is_loopback(host):
            raise AssertionError(f"a test tried to look up {host}")
        return real_lookup(host, *args, **kwargs)

    monkeypatch.setattr(socket.socket, "connect", connect)
    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    yield
    # Handing over guarded data starts a guard for the rest of the process, which here has more tests to run.
    if guards := sys.modules.get("datamgr.guarding.in_process"):
        guards.end_guards()


@pytest.fixture
def user(isolated):
    """The user whose home is DATAMGR_HOME."""
    return User(os.environ["DATAMGR_HOME"])


@pytest.fixture
def server():
    with FileServer() as running:
        yield running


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

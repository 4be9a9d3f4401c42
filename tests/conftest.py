import ipaddress
import os
import socket

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

FOREIGN_SETTINGS = ("DATAMGR_", "PHYSIONET_", "HF_", "HUGGING_FACE_", "GITHUB_", "XDG_", "GIT_")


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


@pytest.fixture
def user(isolated):
    """The user whose home is DATAMGR_HOME."""
    from support import User

    return User(os.environ["DATAMGR_HOME"])


@pytest.fixture
def server():
    from standins.files import FileServer

    with FileServer() as running:
        yield running

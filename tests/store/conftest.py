import pytest

from datamgr.store import vault


@pytest.fixture
def record(user):
    """Write something to the store, making it if need be."""
    return lambda **options: user.run(
        "accept", "cmexam", "--by", "Signatory", "--purpose", "Tests", **options
    )


@pytest.fixture
def opens(user):
    def opens(**env):
        ran = user.run("show", "cmexam", "--json", status=None, env=env)
        assert ran.status in (0, 6), ran.text
        return ran.status == 0 and ran.json["acceptance"] == "accepted"

    return opens


@pytest.fixture
def install_keyring(monkeypatch):
    """A keyring in memory, which passes for the backend of the module named. Gives its secrets."""

    def install(module):
        secrets = {}

        class Keyring:
            __module__ = module

            def get_password(self, service, name):
                return secrets.get((service, name))

            def set_password(self, service, name, secret):
                secrets[service, name] = secret

            def delete_password(self, service, name):
                del secrets[service, name]

        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:")
        monkeypatch.setattr("keyring.get_keyring", Keyring)
        vault.secure_backend.cache_clear()
        return secrets

    yield install
    vault.secure_backend.cache_clear()

"""The system keyring, where it is one that protects what it keeps."""

import os
import sys
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from keyring.backend import KeyringBackend

SERVICE = "datamgr"
# Others, such as those of keyrings.alt, keep secrets in a readable file.
SECURE_BACKENDS = tuple(
    f"keyring.backends.{name}" for name in ("SecretService", "libsecret", "kwallet", "macOS", "Windows")
)


@cache
def secure_backend() -> "KeyringBackend | None":
    # Choosing a backend is slow, and on Linux every secure one needs a session bus.
    if sys.platform == "linux" and not os.environ.get("DBUS_SESSION_BUS_ADDRESS"):
        return None
    import keyring

    with suppress(Exception):
        chosen = keyring.get_keyring()
        for backend in getattr(chosen, "backends", [chosen]):
            if type(backend).__module__.startswith(SECURE_BACKENDS):
                secure: KeyringBackend = backend
                return secure
    return None


# Backends raise their own platforms' errors when locked or unreachable, so all are caught.


def read_secret(name: str) -> str | None:
    with suppress(Exception):
        if backend := secure_backend():
            return backend.get_password(SERVICE, name)
    return None


def lacks_secret(name: str) -> bool:
    """False too where the keyring cannot be asked."""
    with suppress(Exception):
        if backend := secure_backend():
            return backend.get_password(SERVICE, name) is None
    return False


def write_secret(name: str, secret: str) -> bool:
    """Whether the secret can now be read back."""
    with suppress(Exception):
        if backend := secure_backend():
            backend.set_password(SERVICE, name, secret)
            return backend.get_password(SERVICE, name) == secret
    return False


def delete_secret(name: str) -> bool:
    with suppress(Exception):
        if backend := secure_backend():
            backend.delete_password(SERVICE, name)
            return True
    return False

"""Where a service's credential comes from: the environment first, then what `datamgr login` kept."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from datamgr.errors import UsageError
from datamgr.sources.interface import Credential
from datamgr.words import as_typed

PHYSIONET = "physionet"
HUGGINGFACE = "huggingface"
SERVICES = (PHYSIONET, HUGGINGFACE)

CredentialFor = Callable[[str], Credential | None]


def find_credential(service: str, stored: CredentialFor) -> Credential:
    return from_environment(service) or stored(service) or Credential()


def from_environment(service: str) -> Credential | None:
    return _physionet() if service == PHYSIONET else _huggingface()


def bearer(token: str, service: str) -> dict[str, str]:
    # Checked here because the HTTP library's own complaint would quote the token.
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise UsageError(
            f"The {service} token holds a space, a line break or a character outside ASCII, so it was not "
            "sent. Copy it again, with nothing around it."
        )
    return {"Authorization": f"Bearer {token.strip()}"}


def is_switched_on(variable: str) -> bool:
    return _setting(variable).lower() in ("1", "on", "yes", "true")


def _setting(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _physionet() -> Credential | None:
    token, username = _setting("PHYSIONET_TOKEN"), _setting("PHYSIONET_USERNAME")
    # Spaces at its ends are part of a password; the line end of a file that it was read from is not.
    password = as_typed(os.environ.get("PHYSIONET_PASSWORD", "")).rstrip("\r\n")
    if username and password:
        return Credential(token or None, as_typed(username), password)
    return Credential(token) if token else None


def _huggingface() -> Credential | None:
    if is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"):
        return None
    token = _setting("HF_TOKEN") or _setting("HUGGING_FACE_HUB_TOKEN") or _hub_token_file()
    return Credential(token) if token else None


def _hub_token_file() -> str:
    home = _setting("HF_HOME") or Path(_setting("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    file = os.path.expandvars(os.path.expanduser(_setting("HF_TOKEN_PATH") or Path(home, "token")))
    try:
        return Path(file).read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError:
        # On a cluster HF_HOME is often shared, and the token in it is somebody else's.
        return ""

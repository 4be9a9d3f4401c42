"""What the services share in reading a credential and sending it."""

import os
import re

from datamgr.errors import UsageError


def bearer(token: str, service: str) -> dict[str, str]:
    # Checked here because the HTTP library's own complaint would quote the token.
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise UsageError(
            f"The {service} token holds a space, a line break or a character outside ASCII, so it was not "
            "sent. Copy it again, with nothing around it."
        )
    return {"Authorization": f"Bearer {token.strip()}"}


def setting(variable: str) -> str:
    return os.environ.get(variable, "").strip()

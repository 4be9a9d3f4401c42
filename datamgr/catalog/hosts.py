"""Hosts, as people write them in a config or a written basis."""

import ipaddress
import re
from contextlib import suppress
from urllib.parse import urlsplit

_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")


def check_host(text: str) -> str:
    """One host. A port, or the rest of a pasted address, is dropped."""
    text = text.strip()
    with suppress(ValueError):
        return str(ipaddress.ip_address(text))
    with suppress(ValueError):
        host = (urlsplit(text if "://" in text else f"//{text}").hostname or "").rstrip(".")
        if ":" in host:
            return str(ipaddress.ip_address(host))
        if _NAME.fullmatch(host := host.encode("idna").decode()):
            return host
    raise ValueError("is not the name or address of one host")


def check_hosts(text: str) -> str:
    """One host, a *.domain or a network."""
    text = text.strip()
    if text.startswith(("*.", ".")):
        return "*." + check_host(text.partition(".")[2])
    if re.fullmatch(r"[\d.]+/\d+|[0-9a-fA-F:]*:[0-9a-fA-F:]*/\d+", text):
        return str(ipaddress.ip_network(text, strict=False))
    return check_host(text)
